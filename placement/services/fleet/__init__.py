"""Applies a fleet document, and exports one."""

from placement.services.fleet.applying import Outcome, apply, apply_in
from placement.services.fleet.cautions import Caution
from placement.services.fleet.diffing import ProviderChange
from placement.services.fleet.exporting import export
from placement.services.fleet.permissions import EXPORT_RULES

__all__ = ["EXPORT_RULES", "Caution", "Outcome", "ProviderChange", "apply", "apply_in", "export"]
