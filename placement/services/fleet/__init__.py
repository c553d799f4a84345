"""Applying a fleet document, and exporting one."""

from placement.services.fleet.applying import Outcome, apply, apply_in
from placement.services.fleet.cautions import Caution
from placement.services.fleet.exporting import export
from placement.services.fleet.planning import Change

__all__ = ["Caution", "Change", "Outcome", "apply", "apply_in", "export"]
