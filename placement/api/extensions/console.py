"""The console's static files. They hold no data: the page calls the API with its user's token."""

import functools
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import PurePath

import webob

from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.model.errors import NotFound

routes = Routes(extension=True)
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@routes.add("GET", "/ui", None, produces=None, answers={302: None})
def redirect_to_console(call: Call) -> webob.Response:
    """Redirect to the console."""
    _check_enabled(call)
    return call.located(call.empty(302), "/ui/")


@routes.add("GET", "/ui/", None, produces=None, answers={200: None})
def show_console(call: Call) -> webob.Response:
    """Show the console."""
    return show_console_file(call, "index.html")


@routes.add("GET", "/ui/{name}", None, produces=None, answers={200: None})
def show_console_file(call: Call, name: str) -> webob.Response:
    """Show one of the console's files."""
    _check_enabled(call)
    if name not in _files():
        raise NotFound("The console has no such file.")
    response = webob.Response(
        _files()[name], content_type=_MEDIA_TYPES[PurePath(name).suffix], conditional_response=True
    )
    response.headerlist.extend(_HEADERS.items())
    response.md5_etag()
    return response


@routes.add("GET", "/ui/{folder}/{name}", None, produces=None, answers={200: None})
def show_console_folder_file(call: Call, folder: str, name: str) -> webob.Response:
    """Show a file in one of the console's folders."""
    return show_console_file(call, f"{folder}/{name}")


def _check_enabled(call: Call) -> None:
    if not call.settings.console:
        raise NotFound("The console is switched off (enable_console).")


@functools.cache
def _files() -> dict[str, bytes]:
    """A request picks from this table, and so never names a path on disk."""
    return dict(_files_under(resources.files("placement") / "console"))


def _files_under(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _files_under(entry, f"{prefix}{entry.name}/")
        elif PurePath(entry.name).suffix in _MEDIA_TYPES:
            yield prefix + entry.name, entry.read_bytes()
