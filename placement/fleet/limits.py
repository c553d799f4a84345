"""How much a fleet document may say."""

from typing import NamedTuple


class DocumentLimits(NamedTuple):
    max_bytes: int = 128 * 2**20
    """The size of one file, and also of what its aliases stand for."""
    max_providers: int = 250_000
    """After ranges are expanded."""
    max_values: int = 5_000_000
    """Labels, aggregates, traits, inventories and attributes of all providers together, after ranges are expanded."""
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
EMBEDDED_LIMITS = DocumentLimits(max_providers=50_000, max_values=500_000)
"""The limits of a document inside another request, such as a plan's `assuming`, whose trees are built in memory."""
