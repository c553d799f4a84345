"""The rules that a group's members break where they are now, which they do only if somebody has moved or lost some."""

from collections import Counter
from collections.abc import Iterator

from placement.model.labels import format_label
from placement.model.node_groups import GroupState, Violation, with_missing_members
from placement.model.phrases import listed


def violations_of(state: GroupState) -> list[Violation]:
    return [*_crowded_hosts(state), *_domains(state), *_outside_the_cluster(state)]


def _outside_the_cluster(state: GroupState) -> Iterator[Violation]:
    if (within := state.group.within) and (
        strays := sorted({one.root_name for one in state.members if one.is_outside})
    ):
        yield Violation("within", "within", f"Members are outside {format_label(*within)}, on {listed(strays)}.")


def _crowded_hosts(state: GroupState) -> Iterator[Violation]:
    if (limit := state.group.spread.max_per_host) is not None:
        counts = Counter(host for member in state.members for host in member.hosts.items())
        if crowded := sorted(f"{name} has {count}" for (_, name), count in counts.items() if count > limit):
            yield Violation("spread.max_per_host", "max_per_host", f"The limit is {limit}, but {listed(crowded)}.")


def _domains(state: GroupState) -> Iterator[Violation]:
    group, members = state
    if not (key := group.spread.label):
        return
    counts = Counter(dict.fromkeys(group.domains, 0))
    counts.update(member.domain for member in members if member.domain and member.domain in counts)
    if strays := sorted({member.root_name for member in members if member.domain not in counts}):
        yield Violation("spread.label", "in_domains", f"Members are outside the group's domains, on {listed(strays)}.")
    whole = with_missing_members(counts, state.missing)
    most, fewest = max(whole, key=whole.__getitem__), min(whole, key=whole.__getitem__)
    if whole[most] - whole[fewest] > group.spread.skew_allowed:
        yield Violation(
            "spread.max_skew",
            "max_skew",
            f"{format_label(key, most)} has {counts[most]} members and {format_label(key, fewest)} has "
            f"{counts[fewest]}; they may differ by {group.spread.skew_allowed}.",
        )
    if (used := sum(map(bool, whole.values()))) < group.replication_factor:
        yield Violation(
            "replication_factor",
            "enough_domains",
            f"It is {group.replication_factor}, but members are in only {used} of the domains.",
        )
