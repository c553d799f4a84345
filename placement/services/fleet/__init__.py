"""Applying a fleet document, and exporting one."""

from placement.services.fleet.applying import apply, apply_in
from placement.services.fleet.exporting import export
from placement.services.fleet.planning import Change

__all__ = ["Change", "apply", "apply_in", "export"]
