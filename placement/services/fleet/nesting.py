"""Works out where providers will stand in their trees. Only the outcome is judged, not the order of moves."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import providers
from placement.fleet import ProviderSpec
from placement.model.errors import Conflict, Invalid, PastLimit
from placement.model.parents import walk_up
from placement.model.records import ProviderRecord
from placement.services.fleet.stored import name_of
from placement.services.providers import check_depth


class Position(NamedTuple):
    depth: int
    parent: str | None


class Forest:
    """Stored providers by name, with as much of their trees as has been needed."""

    def __init__(self, tx: Transaction, records: Iterable[ProviderRecord]) -> None:
        self._tx = tx
        self.records: dict[str, ProviderRecord] = {}
        self._names: dict[int | None, str] = {}
        level = self._keep(records)
        while level:
            above = {record.parent_id for record in level if record.parent_id is not None}
            level = self._keep(providers.by_id(tx, above.difference(self._names)))

    def parent_of(self, name: str) -> str | None:
        return self._names.get(self.records[name].parent_id)

    def check_childless(self, deleted: Collection[str], moved: Collection[str]) -> None:
        for child in providers.children_of(self._tx, [self.records[name].id for name in deleted]):
            if name_of(child) not in deleted and name_of(child) not in moved:
                raise Conflict(
                    f"Unable to delete {self._names[child.parent_id]!r}: it has the child {name_of(child)!r}. "
                    "List its children under it to delete them too, or under another provider to move them.",
                    "placement.resource_provider.cannot_delete_parent",
                )

    def positions(self, placed: Sequence[ProviderSpec], deleted: Collection[str], limit: int) -> dict[str, Position]:
        """Returns the positions of the providers that are created or moved, and of all that a move takes along."""
        parents = {spec.name: spec.parent for spec in placed}
        level = [self.records[name] for name in parents if name in self.records]
        while level:
            children = self._keep(providers.children_of(self._tx, [record.id for record in level]))
            level = [child for child in children if name_of(child) not in parents and name_of(child) not in deleted]
            parents |= {name_of(child): self._names[child.parent_id] for child in level}
        known: dict[str, Position] = {}
        for name in parents:
            self._settle(name, parents, known)
            try:
                check_depth(known[name].depth, limit)
            except PastLimit as error:
                raise PastLimit(f"Unable to place {name!r}: {error.detail}") from None
        return {name: known[name] for name in parents}

    def _settle(self, name: str, parents: Mapping[str, str | None], known: dict[str, Position]) -> None:
        path, above = walk_up(name, lambda one: parents[one] if one in parents else self.parent_of(one), known)
        if above in path:
            raise Invalid(f"Unable to place {name!r}: the parents form a loop, in which {above!r} is its own ancestor.")
        for member in reversed(path):
            known[member] = Position(1 if above is None else known[above].depth + 1, above)
            above = member

    def _keep(self, records: Iterable[ProviderRecord]) -> list[ProviderRecord]:
        """Remembers these records, and returns them.

        One that is read again keeps the name under which it was given, which an edit may have changed.
        """
        kept = [one._replace(name=self._names[one.id]) if one.id in self._names else one for one in records]
        self.records |= {name_of(record): record for record in kept}
        self._names |= {record.id: name_of(record) for record in kept}
        return kept
