"""Node groups: alike members that are placed together, and the ways in which a change to one is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from placement.model.constraints import Violation
from placement.model.errors import Invalid
from placement.model.labels import Label
from placement.model.records import Allocations, Mappings, Owner
from placement.model.topology import LabelKeys
from placement.model.tree import Tree

MAX_MEMBERS = 10_000
CONSUMER_TYPE = "NODE_GROUP_MEMBER"

Key = TypeVar("Key")
Domain = str | None
"""A value of the group's label. A group without a label has the one domain None."""


class Spread(NamedTuple):
    label: LabelKeys = None
    values: Sequence[str] | None = None
    max_per_host: int | None = None
    max_skew: int | None = None

    @property
    def skew_allowed(self) -> int:
        """By how many members two domains may differ."""
        return self.max_skew or 1

    @property
    def given(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True, slots=True)
class NodeGroup:
    uuid: str
    generation: int
    name: str
    cluster: str
    description: str
    project_id: str
    user_id: str
    node_count: int
    request: str
    spread: Spread
    replication_factor: int
    allow_shrink: bool
    strategy: str
    domains: Sequence[str]
    """Settled at creation, so that a zone under maintenance is a failure and not a reason to skew."""
    within: Sequence[Label] = ()
    """The label that all hosts of its cluster have, and then their looser labels. A missing value is empty."""

    @property
    def owner(self) -> Owner:
        return Owner(self.project_id, self.user_id)

    @property
    def every_domain(self) -> Sequence[Domain]:
        return self.domains or [None]


class Member(NamedTuple):
    """A consumer that holds allocations, where it is now."""

    position: int
    """Later members have higher ones."""
    consumer_uuid: str
    root_uuid: str
    root_name: str
    domain: Domain
    allocations: Allocations
    mappings: Mappings
    hosts: Mapping[int, str]
    """The names, by root id, of all the hosts that it counts on. It has several while it is being moved."""
    trees: Sequence[Tree] = ()
    """Those hosts, its own first."""
    on_disabled_host: bool = False
    """Also true if it is on a cordoned host, or holds a cordoned provider."""


class GroupState(NamedTuple):
    group: NodeGroup
    members: Sequence[Member]
    violations: Sequence[Violation] = ()

    @property
    def missing(self) -> int:
        return self.group.node_count - len(self.members)


def even_level(counts: Sequence[int], more: int) -> int:
    """The highest count to which `more` members can raise every domain."""
    ordered, total = sorted(counts), more
    for lower, count in enumerate(ordered):
        if lower and total // lower < count:
            return total // lower
        total += count
    return total // len(ordered)


def even_additions(counts: Mapping[Key, int], more: int) -> dict[Key, int]:
    """How many of `more` members each domain gets, if each goes to one that has fewest."""
    level = even_level(list(counts.values()), more)
    added = {domain: max(0, level - count) for domain, count in counts.items()}
    for domain in [domain for domain, count in counts.items() if count <= level][: more - sum(added.values())]:
        added[domain] += 1
    return added


def with_missing_members(counts: Mapping[Key, int], missing: int) -> dict[Key, int]:
    """Each counts where it would be put, so a gap that a scale would mend breaks no rule."""
    return {domain: counts[domain] + more for domain, more in even_additions(counts, missing).items()}


class NotAdmitted(Invalid):
    code = "placement.node_group.invalid"

    def __init__(self, violations: Sequence[Violation]) -> None:
        detail = " ".join(f"{field} ({rule}): {detail}" for field, rule, detail in violations)
        super().__init__(detail, extra={"violations": [violation._asdict() for violation in violations]})
        self.violations = violations
