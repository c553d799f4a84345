"""Failure domains: the hosts that share the values of some labels, such as a zone or a rack."""

from collections.abc import Hashable, Mapping, Sequence

from placement.model.labels import Label, format_label
from placement.model.phrases import did_you_mean
from placement.model.tree import Tree

Domain = Hashable
"""A host's root id, a name that is made of label values, or None for a host that lacks one of the labels."""
LabelKeys = str | Sequence[str] | None
"""The `label` field of a request: a key, or a list of keys from loose to tight."""


def keys_in(label: LabelKeys) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else tuple(label or ())


class HostLabel:
    """The values of one label key. A host has the value of its root. With no key, no host has a value."""

    def __init__(self, named: Mapping[str, Label], key: str | None) -> None:
        self._key, self._named = key or "", named
        self.by_aggregate = {uuid: label.value for uuid, label in named.items() if label.key == key}
        self.values = frozenset(self.by_aggregate.values())

    def of(self, tree: Tree) -> str | None:
        for aggregate in tree.root.aggregates:
            if aggregate in self.by_aggregate:
                return self.by_aggregate[aggregate]
        return None

    def differs_below(self, tree: Tree) -> bool:
        """Returns whether a descendant has a value that is not the host's."""
        below = frozenset[str]().union(*tree.layout.aggregates) - tree.root.aggregates
        return any(aggregate in self.by_aggregate for aggregate in below)

    def unknown(self) -> str:
        """Returns the sentence for a key that has no values."""
        keys = {label.key for label in self._named.values()}
        return f"No aggregate has a label with the key {self._key}.{did_you_mean(self._key, keys)}"


class Topology:
    """Divides hosts into domains by label keys, from loose to tight. With no key, each host is a domain.

    With one key, a domain's name is the label's value. With several, it is their values joined by slashes.
    """

    def __init__(self, named: Mapping[str, Label], label: LabelKeys = None) -> None:
        self.keys = keys_in(label)
        self.labels = [HostLabel(named, key) for key in self.keys]
        self.aggregates = frozenset(uuid for one in self.labels for uuid in one.by_aggregate)
        self._names: dict[frozenset[str], str | None] = {}

    def __str__(self) -> str:
        return " and ".join(self.keys) or "host"

    def of(self, host: Tree) -> Domain:
        return self.name_in(host.layout.aggregates[0]) if self.keys else host.root_id

    def name_of(self, host: Tree) -> str | None:
        return self.name_in(host.layout.aggregates[0])

    def name_in(self, aggregates: frozenset[str]) -> str | None:
        """Returns the domain of a provider that is in these aggregates, or None if it lacks one of the labels."""
        if aggregates not in self._names:
            values = [
                next((one.by_aggregate[uuid] for uuid in aggregates if uuid in one.by_aggregate), "")
                for one in self.labels
            ]
            self._names[aggregates] = self._joined(values) if values and all(values) else None
        return self._names[aggregates]

    def values_in(self, name: str) -> list[str]:
        """Returns the label values that a domain's name is made of."""
        if len(self.keys) < 2:
            return [name]
        return [value.replace("%2F", "/").replace("%25", "%") for value in name.split("/")]

    def path_to(self, name: str) -> list[str]:
        """Returns the domains that contain this one, from the loosest down to the domain itself."""
        parts = name.split("/") if len(self.keys) > 1 else [name]
        return ["/".join(parts[: level + 1]) for level in range(len(parts))]

    def exists(self, name: str) -> bool:
        """Returns whether each value in a domain's name is the label of some aggregate."""
        values = self.values_in(name)
        return len(values) == len(self.keys) and all(
            value in label.values for value, label in zip(values, self.labels, strict=True)
        )

    def in_words(self, name: str) -> str:
        """Returns a domain as its labels, such as `zone=a,rack=r1`."""
        return ",".join(map(format_label, self.keys, self.values_in(name)))

    def unknown(self) -> str | None:
        """Returns a sentence about the first key that no aggregate has, if there is one."""
        return next((label.unknown() for label in self.labels if not label.values), None)

    def _joined(self, values: Sequence[str]) -> str:
        if len(self.keys) == 1:
            return values[0]
        return "/".join([value.replace("%", "%25").replace("/", "%2F") for value in values])
