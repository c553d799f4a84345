"""Works with OpenStack Nova: reads its rules, carries plans out, and weighs hosts inside its scheduler."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    """Loads `Weigher` when Nova asks for it. Only the weigher needs Nova to be installed."""
    if name == "Weigher":
        return importlib.import_module("placement.nova.weigher").Weigher
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
