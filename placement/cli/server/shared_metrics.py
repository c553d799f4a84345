"""Lets the workers of `placement serve` add up their metrics."""

import atexit
import os
import shutil
import tempfile

_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


def share_between_workers() -> None:
    """Call it before prometheus_client is imported, which is when that reads the variable."""
    if not os.environ.get(_VARIABLE):
        os.environ[_VARIABLE] = tempfile.mkdtemp(prefix="placement-metrics-")
        atexit.register(_remove, os.environ[_VARIABLE], os.getpid())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # workers inherit exit handlers
        shutil.rmtree(folder, ignore_errors=True)
