"""What a fleet document or an importer says about one provider, and where it says so."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from placement.model.errors import Invalid
from placement.model.inventory import Inventory

State = Literal["present", "absent"]
Importer = Literal["hwloc", "hwloc3", "decort"]
"""`hwloc3` is hwloc that has not counted hugepages."""


class Place(NamedTuple):
    """Prints as `hosts.yaml, line 7, providers[0].traits`, leaving out what is not known."""

    source: str = ""
    line: int | None = None
    path: str = ""

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else ""
        return ", ".join(filter(None, (self.source, line, self.path)))

    def error(self, cause: str, kind: type[Invalid] = Invalid) -> Invalid:
        return kind(f"{self}: {cause}" if any(self) else cause)


class ProviderSpec(NamedTuple):
    """None means that the document does not mention a field. Equal values are shared: do not change them."""

    name: str
    parent: str | None = None
    """None when the document gives none: a new provider becomes a root, and one that exists stays where it is."""
    state: State = "present"
    """An absent provider has no uuid, labels, aggregates, traits, inventories or attributes."""
    uuid: str | None = None
    labels: Mapping[str, str] | None = None
    aggregates: frozenset[str] | None = None
    traits: frozenset[str] | None = None
    inventories: Mapping[str, Inventory] | None = None
    attributes: Mapping[str, str] | None = None
    exported: str | None = None
    """The stamp that an export gave the entry."""
    imported: Importer | None = None
    """The importer that wrote the entry, or the entry above it."""
    place: Place = Place()
