"""Who is calling. Each strategy turns a WSGI environment into an identity, or None."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from placement.model import schema
from placement.model.errors import Invalid, Unavailable

LOG = logging.getLogger(__name__)
Environ = dict[str, Any]


class Identity(NamedTuple):
    """The fields are those that policy rules can name."""

    user_id: str
    project_id: str | None
    roles: tuple[str, ...]
    system_scope: str | None = None
    domain_id: str | None = None
    user_domain_id: str | None = None
    project_domain_id: str | None = None
    is_admin_project: bool = True
    has_quota: bool = False
    """Whether the project has a quota. It is set only if the rule of the route would not admit the caller otherwise."""


Authenticator = Callable[[Environ], Identity | None]


def noauth(environ: Environ) -> Identity | None:
    """Believes the client: the token is `user` or `user:project`, and `X-Roles` lists the roles."""
    if "HTTP_X_AUTH_TOKEN" not in environ:
        return None
    user, _, project = environ["HTTP_X_AUTH_TOKEN"].partition(":")
    roles = tuple(role.strip() for role in environ.get("HTTP_X_ROLES", "admin" if user == "admin" else "").split(","))
    if system_scope := environ.get("HTTP_OPENSTACK_SYSTEM_SCOPE"):
        return Identity(user, None, roles, system_scope)
    return Identity(user, environ.get("HTTP_X_PROJECT_ID") or project or user, roles)


def keystone(environ: Environ) -> Identity | None:
    """Reads the token that keystonemiddleware has validated, and no header."""
    token = getattr(environ.get("keystone.token_auth"), "user", None)
    if token is None or environ.get("HTTP_X_IDENTITY_STATUS") != "Confirmed":
        return None
    return Identity(
        token.user_id,
        token.project_id,
        tuple(token.role_names),
        "all" if token.system_scoped else None,
        token.domain_id,
        token.user_domain_id,
        token.project_domain_id,
        token.is_admin_project,
    )


_TOKEN = schema.record(
    {
        "sha256": {"type": "string", "pattern": "^[0-9a-fA-F]{64}$"},
        "user": schema.EXTERNAL_ID,
        "project": schema.EXTERNAL_ID,
        "roles": schema.array(schema.TEXT),
    }
)
_TOKENS_FILE = schema.record({"tokens": schema.array(_TOKEN)})


def static(path: str) -> Authenticator:
    """Knows the tokens whose SHA-256 digests a YAML file lists now. A file that is bad at the start is refused."""
    return _TokensFile(path).identify


class _TokensFile:
    """Reads the file for every request, since its time and size can miss a change. It is parsed only if it differs."""

    def __init__(self, path: str) -> None:
        self._path, self._logged = Path(path).absolute(), ""
        content = self._read()
        self._parsed = content, _identities(self._path, content)

    def identify(self, environ: Environ) -> Identity | None:
        token = environ.get("HTTP_X_AUTH_TOKEN")
        return self._current().get(hashlib.sha256(token.encode("latin-1")).hexdigest()) if token else None

    def _current(self) -> Mapping[str, Identity]:
        """A bad file admits nobody, because the edit that broke it may have been meant to revoke a token."""
        parsed = self._parsed
        try:
            if (content := self._read()) != parsed[0]:
                parsed = self._parsed = content, _identities(self._path, content)
                LOG.info("%s has changed. The number of its tokens is now %d.", self._path, len(parsed[1]))
        except Invalid as error:
            if error.detail != self._logged:
                self._logged = error.detail
                LOG.error("No token is accepted until static_tokens_file is corrected. %s", error.detail)
            raise Unavailable(
                "The server cannot check tokens: the tokens file is invalid or unreadable. "
                "The server's log has the cause."
            ) from None
        self._logged = ""
        return parsed[1]

    def _read(self) -> bytes:
        try:
            return self._path.read_bytes()
        except OSError as error:
            raise Invalid(f"Cannot read static_tokens_file: {error}") from None


def _identities(path: Path, content: bytes) -> dict[str, Identity]:
    """Returns the identities that a tokens file lists, by digest."""
    try:
        document = yaml.load(content, yaml.BaseLoader)  # every scalar stays text
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise Invalid(f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}.") from None
    for fault in schema.validator(_TOKENS_FILE).iter_errors(document):
        # Most messages quote the value, which could be a token pasted in place of its digest.
        cause = fault.message if fault.validator == "required" else f"it breaks the rule {fault.validator}"
        raise Invalid(
            f"{path}: {fault.json_path}: {cause}. Each entry under tokens needs sha256, user, project and roles."
        )
    known = {
        entry["sha256"].lower(): Identity(entry["user"], entry["project"], tuple(entry["roles"]))
        for entry in document["tokens"]
    }
    if len(known) < len(document["tokens"]):
        raise Invalid(f"{path} lists one digest twice.")
    return known
