"""Says why a workload is stuck, in words that tell the operator what to change."""

import itertools
from collections.abc import Hashable
from dataclasses import replace

from placement.engine.explain.constraints import constraints_of
from placement.engine.planners import neighbourhoods
from placement.engine.planners.lookalikes import Lookalikes
from placement.engine.planners.proofs import Proofs
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.workloads import Guess, Workload
from placement.model.labels import format_label
from placement.model.names import DISABLED_TRAIT
from placement.model.phrases import listed
from placement.model.tree import Tree

_HOSTS_ASKED = 200


class Reasons:
    """Judges the state as it is, with the moves that could be made."""

    def __init__(self, scheduler: Scheduler, proofs: Proofs, lookalikes: Lookalikes | None = None) -> None:
        """With `lookalikes`, workloads that differ only in their amounts share the search for a host to name."""
        self._lookalikes, self._named = lookalikes, dict[Hashable, Tree]()
        self._scheduler, self._state, self._proofs = scheduler, scheduler.state, proofs
        self._known: dict[Hashable, str] = {}

    def of(self, workload: Workload) -> str:
        key = workload.kind, workload.constraints and workload.host
        if not (workload.pinned or key in self._known):
            self._known[key] = self._by_constraint(workload) or self._by_guess(workload) or self._by_room(workload)
        return workload.pinned or self._known[key]

    def _by_constraint(self, workload: Workload) -> str | None:
        broken: dict[str, None] = {}
        hosts = neighbourhoods.roomiest(self._state, workload.spec) if workload.constraints else ()
        for host in itertools.islice(hosts, _HOSTS_ASKED):
            one = next((one for one in workload.constraints if not one.allows(workload.host, host)), None)
            if one and one.name not in broken and any(self._scheduler.first_fit(workload.unconstrained(), [host])):
                broken[one.name] = None
        return f"every other host with room would break {' or '.join(broken)}" if broken else None

    def _by_guess(self, workload: Workload) -> str | None:
        """Names the assumed traits and aggregates that keep a workload off a host that could otherwise hold it."""
        if not (guess := workload.spec.guess):
            return None
        plain = replace(workload, spec=guess.without)
        host = self._roomy_host(plain, guess)
        could = "has room" if host else "could hold it"
        if not host and not self._proofs.first_empty_host_for(workload):
            host = self._proofs.first_empty_host_for(plain)
        if not host:
            return None
        traits, aggregates = _lacking(guess, host)
        traits = traits if traits or aggregates else sorted(guess.traits)
        labels = self._state.snapshot.labels
        aggregates = [f"{uuid} ({format_label(*labels[uuid])})" if uuid in labels else uuid for uuid in aggregates]
        parts = [("trait", traits, "drop_traits"), ("aggregate", aggregates, "drop_aggregates")]
        needs = " and ".join(f"the {noun}{'s' * (len(names) > 1)} {listed(names)}" for noun, names, _ in parts if names)
        options = " and ".join(option for _, names, option in parts if names)
        return (
            f"the consumer is only assumed to need {needs} of its present host, "
            f"and {host.root.name} {could} but does not meet that need; "
            f"remove the assumption with {options}, or state the consumer's needs in requires"
        )

    def _roomy_host(self, plain: Workload, guess: Guess) -> Tree | None:
        """Returns a host that has room if nothing is assumed. Of the roomiest, it is the one that lacks least."""

        def lacking(host: Tree) -> int:
            return len(guess.traits.difference(*host.layout.traits)) + len(guess.aggregates - host.layout.aggregates[0])

        if alike := self._lookalikes:
            family, key = alike.family(plain), (guess.traits, guess.aggregates)
            if key in self._named and alike.binding(plain, self._named[key], family):
                return self._named[key]
            for host in sorted(alike.roomiest.get(family, ()), key=lacking):
                if alike.binding(plain, host, family):
                    self._named[key] = host
                    return host
        roomy = list(itertools.islice(neighbourhoods.roomiest(self._state, plain.spec), _HOSTS_ASKED))
        if alike and roomy:
            alike.roomiest[family] = roomy
        return next((one.host for one in self._scheduler.first_fit(plain, sorted(roomy, key=lacking))), None)

    def _by_room(self, workload: Workload) -> str:
        needs, state = _in_words(workload), self._state
        if not (nearest := self._proofs.first_empty_host_for(workload)):
            if pools := sorted({pool.name for pool, _, _ in workload.pooled if pool.id in state.lost}):
                return (
                    f"the consumer loses the pool {listed(pools)}, "
                    f"and no host in service could hold {needs} without that pool"
                )
            under = "".join(f" under {one.name}" for one in workload.constraints[-1:] if not one.is_per_host)
            return f"no other host in service{under} could hold {needs}, even if it were empty"
        after = " once the others have moved" if state.changes else ""
        return f"no other host has room for {needs}{after}; {nearest.root.name} comes nearest"


def _lacking(guess: Guess, host: Tree) -> tuple[list[str], list[str]]:
    return sorted(guess.traits.difference(*host.layout.traits)), sorted(guess.aggregates - host.root.aggregates)


def _in_words(workload: Workload) -> str:
    spec = workload.spec
    amounts = ",".join(f"{name}:{amount}" for name, amount in sorted(spec.amounts.items()))
    conditions = [one for one in constraints_of(spec.query.as_written()) if one.names != (DISABLED_TRAIT,)]
    words = [str(one) for one in conditions if one.key != "resources"]
    if spec.is_shape:  # Its suffixes are ours, and would mean nothing to its owner.
        named = [one for one in conditions if one.key not in ("resources", "same_subtree")]
        words = [f"!{name}" if one.forbids else name for one in named for name in one.names]
        if any(group.below_root for group in spec.query.groups):
            words.append("its parts under one cell")
    return f"{amounts} with {listed(list(dict.fromkeys(words)))}" if words else amounts
