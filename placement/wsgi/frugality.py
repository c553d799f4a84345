"""Keeps a worker from holding memory that it has no use for. Only a process that is a server calls these."""

import ctypes
import functools
import gc
import platform
from importlib import metadata
from typing import Any

from oslo_policy import _checks

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES, _LARGEST_KEPT_BYTES = 16 * 2**20, 4 * 2**20


def load_policy_plugins_on_use() -> None:
    """Makes oslo.policy import a plugin only for a rule that names it. Its own `http:` check takes 6 MB.

    It has no public way to ask for that. If its table of plugins gets another name, it imports them all again.
    """
    if getattr(_checks, "extension_checks", None) is None:
        plugins = metadata.entry_points(group="oslo.policy.rule_checks")
        _checks.extension_checks = {plugin.name: functools.partial(_check_of, plugin) for plugin in plugins}


def _check_of(plugin: metadata.EntryPoint, kind: str, match: str) -> Any:
    return plugin.load()(kind, match)


def tune_the_allocator() -> None:
    """Gives back what the start-up has freed, and from then on keeps what an answer frees for the next one.

    The GNU C library would do the opposite. Python's objects cannot use what it keeps, and the page faults of fresh
    memory took a tenth of a large answer's time. Other C libraries are left as they are.
    """
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.malloc_trim(0)
        library.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
        library.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
