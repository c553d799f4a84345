"""Keeps a worker from holding memory that it has no use for."""

import ctypes
import functools
import gc
from importlib import metadata
from typing import Any

from oslo_policy import _checks


def load_policy_plugins_on_use() -> None:
    """Makes oslo.policy import a plugin only for a rule that names it. Its own `http:` check takes 6 MB.

    It has no public way to ask for that. If its table of plugins gets another name, it imports them all again.
    """
    if getattr(_checks, "extension_checks", None) is None:
        plugins = metadata.entry_points(group="oslo.policy.rule_checks")
        _checks.extension_checks = {plugin.name: functools.partial(_check_of, plugin) for plugin in plugins}


def _check_of(plugin: metadata.EntryPoint, kind: str, match: str) -> Any:
    return plugin.load()(kind, match)


def release_free_memory() -> None:
    """Gives back what the start-up has freed. The GNU C library would keep it, where Python's objects cannot use it."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
