"""Pauses the cycle collector during a request, and leaves the process as it found it.

A request makes many short-lived objects, which set off collections that walk every loaded tree and find nothing. On
10,000 hosts those took a tenth of a query with `limit=1000`, and a third of one without.
"""

import gc
from collections.abc import Iterable, Iterator
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment


class _Resuming:
    def __init__(self, body: Iterable[bytes]) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._body)

    def close(self) -> None:
        try:
            if hasattr(self._body, "close"):
                self._body.close()
        finally:
            self._body = ()
            gc.enable()


def pausing_the_collector(application: WSGIApplication) -> WSGIApplication:
    def pause(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not gc.isenabled():  # by the host program, or by a request in another thread
            return application(environ, start_response)
        gc.disable()
        try:
            return _Resuming(application(environ, start_response))
        except BaseException:
            gc.enable()
            raise

    return pause
