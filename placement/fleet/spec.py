"""What a fleet document says about one provider, where it says so, and how much a document may say."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from placement.model.errors import Invalid
from placement.model.inventory import Inventory

State = Literal["present", "absent"]


class DocumentLimits(NamedTuple):
    max_bytes: int = 128 * 2**20
    """The size of one file, and also of what its aliases stand for."""
    max_providers: int = 1_000_000
    """After ranges are expanded."""
    max_values: int = 20_000_000
    """Labels, aggregates, traits and inventories of all providers together, after ranges are expanded."""
    max_depth: int = 100
    """Levels of providers nested under one entry, which recursive readers and writers of JSON can follow.

    A deeper tree goes on in another entry, which names its `parent`.
    """

    @property
    def max_nesting(self) -> int:
        """Levels of YAML or JSON: two for a provider, and room for the fields of one that is too deep."""
        return 2 * self.max_depth + 8

    @property
    def too_deep(self) -> str:
        return (
            f"The document is nested too deeply: an entry holds at most {self.max_depth} levels of providers. "
            "Continue a deeper tree in another entry, with parent."
        )


DEFAULT_LIMITS = DocumentLimits()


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
    """An absent provider has no uuid, labels, aggregates, traits or inventories."""
    uuid: str | None = None
    labels: Mapping[str, str] | None = None
    aggregates: frozenset[str] | None = None
    traits: frozenset[str] | None = None
    inventories: Mapping[str, Inventory] | None = None
    place: Place = Place()
