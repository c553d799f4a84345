"""Amounts of resources, and who gives them, as cells of a table."""

from collections.abc import Mapping

from placement.cli.output.drawing import Document


def amounts(by_class: Document) -> str:
    return ",".join(f"{name}:{amount}" for name, amount in by_class.items())


def allocation_rows(request: Document, names: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """One for each provider, also for one that serves a group and gives nothing."""
    groups: dict[str, list[str]] = {uuid: [] for uuid in request["allocations"]}
    for suffix, uuids in request["mappings"].items():
        for uuid in uuids:
            groups.setdefault(uuid, []).extend([suffix] if suffix else [])
    given = {uuid: entry["resources"] for uuid, entry in request["allocations"].items()}
    return [
        (
            names.get(uuid, uuid),
            amounts(given.get(uuid, {})) or "-",
            ",".join(suffixes) or "-",
        )
        for uuid, suffixes in groups.items()
    ]
