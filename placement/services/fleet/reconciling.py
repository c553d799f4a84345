"""Keeps an entry under `providers` from undoing what another writer did, where the entry's author could not know."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from placement.fleet import ProviderSpec, stamps
from placement.model.errors import Conflict
from placement.model.labels import Label, format_label
from placement.model.names import is_custom
from placement.services.fleet.agents import NOVA, agent_of, is_nova_host
from placement.services.fleet.labelling import usual_uuid
from placement.services.fleet.merging import over_stored
from placement.services.fleet.reimporting import reimported
from placement.services.fleet.stored import NOTHING, Stored


class Kept(NamedTuple):
    """A provider that is not made what its entry says."""

    provider: str
    detail: str


class Reconciler:
    """Reads the entries of one document against what is stored, and notes in `kept` where it departs from them."""

    def __init__(
        self,
        found: Mapping[str, Stored],
        on_nova_hosts: Collection[str],
        parent_of: Callable[[str], str | None],
        label_uuids: Collection[str],
    ) -> None:
        self._found, self._on_nova_hosts, self._parent_of = found, on_nova_hosts, parent_of
        self._label_uuids = label_uuids
        self.kept: list[Kept] = []

    def reconciled(self, specs: Sequence[ProviderSpec]) -> list[ProviderSpec]:
        """Returns the entries as they are to be applied."""
        deleted = self._deleted_since_export(specs)
        entries = [self._entry(spec) for spec in specs if spec.name not in deleted]
        for spec in entries:
            if spec.parent in deleted and spec.state == "present":
                raise _stale(f"{spec.parent!r}, the parent of {spec.name!r}, was deleted after the export.")
        return entries

    def _deleted_since_export(self, specs: Sequence[ProviderSpec]) -> set[str]:
        """Returns the names of the exported providers that the server has deleted since.

        A server that has none of the exported providers is being rebuilt, and has deleted nothing.
        """
        exported = [spec for spec in specs if stamps.is_stamped(spec) or _is_whole(spec)]
        missing = [spec for spec in exported if spec.name not in self._found]
        if len(missing) in (0, len(exported)):
            return set()
        on_nova_host: dict[str, bool] = {}
        for spec in specs:
            on_nova_host[spec.name] = on_nova_host[spec.parent] if spec.parent else is_nova_host(spec.traits)
        deleted = set()
        for spec in missing:
            agent = agent_of(spec, on_nova_host[spec.name])
            if stamps.is_stamped(spec):
                cause = f"{spec.name!r} was deleted or renamed after the export"
                if not (agent or on_nova_host[spec.name]):
                    raise _stale(f"{cause}.")
                deleted.add(spec.name)
                self.kept.append(Kept(spec.name, f"{cause}, and is not created again."))
            elif agent:
                raise _stale(f"{spec.name!r} does not exist, and {agent} may have deleted it after the export.")
        return deleted

    def _entry(self, spec: ProviderSpec) -> ProviderSpec:
        held = self._found.get(spec.name)
        if held is None or spec.state == "absent" or spec.uuid not in (None, held.spec.uuid):
            return spec
        on_nova_host = spec.name in self._on_nova_hosts
        agent = agent_of(held.spec, on_nova_host)
        if stamps.is_stamped(spec):
            return self._edited_export(spec, held, has_agent=on_nova_host or agent is not None)
        if spec.imported and agent:
            raise Conflict(
                f"{agent} already reports {spec.name!r}, so an import would offer the same hardware twice.",
                "placement.fleet.reported_by_agent",
            )
        if spec.imported:
            return reimported(spec, held.spec)
        return self._beside_agent(spec, held, agent) if agent else spec

    def _edited_export(self, spec: ProviderSpec, held: Stored, has_agent: bool) -> ProviderSpec:
        """Merges three ways: a field goes to whichever of the file and the server changed it after the export."""
        now, stamp = held.spec._replace(parent=self._parent_of(spec.name)), spec.exported or ""
        kept: dict[str, Any] = {}
        for field in stamps.FIELDS:
            wanted, stored = getattr(spec, field), getattr(now, field)
            if wanted in (None, stored) or stamps.is_as_exported(stamp, field, stored):
                continue
            if not (has_agent and stamps.is_as_exported(stamp, field, wanted)):
                raise _stale(f"The {field} of {spec.name!r} changed on the server after the export.")
            kept[field] = None
        if kept:
            detail = f"{spec.name!r} changed after the export, and keeps its present {', '.join(kept)}."
            self.kept.append(Kept(spec.name, detail))
        return spec._replace(**kept)

    def _beside_agent(self, spec: ProviderSpec, held: Stored, agent: str) -> ProviderSpec:
        """Adds to the entry what it omits of an agent's provider."""
        now, stocked = held.spec, held.spec.inventories or {}
        if _is_whole(spec) and (field := _brought_back(spec, now, self._label_uuids)):
            raise _stale(f"The {field} of {spec.name!r} differ, and {agent} may have changed them after the export.")
        fields: dict[str, Any] = {}
        if spec.labels is not None:
            labels = (now.labels or {}).items()
            fields["labels"] = dict(pair for pair in labels if _names_foreign(pair, held)) | dict(spec.labels)
        if spec.aggregates is not None:
            fields["aggregates"] = spec.aggregates.union(now.aggregates or ())
        if spec.traits is not None:
            fields["traits"] = spec.traits.union(now.traits or ())
        if spec.inventories is not None:
            given = {name: over_stored(one, stocked.get(name, one)) for name, one in spec.inventories.items()}
            fields["inventories"] = {**stocked, **given}
        if kept := [field for field, value in fields.items() if value != getattr(spec, field)]:
            detail = (
                f"{agent} reports {spec.name!r}, "
                f"so nothing that the entry leaves out is removed from the provider's {', '.join(kept)}. "
                "To remove or reset something, list the provider under edits."
            )
            self.kept.append(Kept(spec.name, detail))
        return spec._replace(**fields)


def check_no_new_inventory(wanted: ProviderSpec, now: ProviderSpec, on_nova_host: bool) -> None:
    """Refuses to add a class to an agent's provider, since an agent reports all its inventories in one PUT."""
    added = set(wanted.inventories or ()).difference(now.inventories or ())
    if added and (agent := agent_of(now, on_nova_host)):
        other_way = ", or in the host's provider.yaml and restart nova-compute" if agent == NOVA else ""
        raise Conflict(
            f"Unable to add {', '.join(sorted(added))} to {now.name!r}: {agent} reports its inventories, and its next "
            "report would remove the new inventory, or fail if the inventory is in use. "
            f"Put the inventory on a child provider{other_way}.",
            "placement.fleet.reported_by_agent",
        )


def _is_whole(spec: ProviderSpec) -> bool:
    """Says whether the entry gives every field, as an export does that has no stamp."""
    return None not in (spec.uuid, spec.labels, spec.aggregates, spec.traits, spec.inventories)


def _names_foreign(pair: tuple[str, str], held: Stored) -> bool:
    """Says whether the provider's label names an aggregate that no fleet file made, such as one of Nova's zones."""
    return usual_uuid(Label(*pair)) not in held.memberships


def _brought_back(spec: ProviderSpec, now: ProviderSpec, label_uuids: Collection[str]) -> str | None:
    """Returns a field in which the entry gives something that agents set, and that the provider does not have."""
    stocked = now.inventories or {}
    if any(format_label(*pair) in label_uuids for pair in (spec.labels or {}).items() - (now.labels or {}).items()):
        return "labels"
    if not all(map(is_custom, (spec.traits or NOTHING).difference(now.traits or ()))):
        return "traits"
    if (spec.aggregates or NOTHING).difference(now.aggregates or ()):
        return "aggregates"
    for name, one in (spec.inventories or {}).items():
        if name in stocked and (one.total, one.reserved) != (stocked[name].total, stocked[name].reserved):
            return "inventories"
    return None


def _stale(cause: str) -> Conflict:
    return Conflict(
        f"{cause} Export again and repeat your change, or make it under edits. "
        "To put back what the file says, use --overwrite, or overwrite: true in the file.",
        "placement.fleet.stale_export",
    )
