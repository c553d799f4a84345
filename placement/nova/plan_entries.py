"""Lists the entries of a plan. Unlike `planning`, this module can be imported without openstacksdk."""

from collections.abc import Mapping
from typing import Any


def entries(plan: Mapping[str, Any], *fields: str) -> list[dict[str, Any]]:
    """Returns the `moves`, `evictions` or `stuck` of any kind of plan, also from inside its waves or domains."""
    parts = [plan, *plan.get("waves", ()), *plan.get("domains", ())]
    return [one for part in parts for field in fields for one in part.get(field, ())]
