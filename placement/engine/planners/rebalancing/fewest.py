"""Chooses which workloads leave a host: as few as will do, and of those the ones with least memory."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from more_itertools import unique_everseen

from placement.engine.state.workloads import Workload, keys_of, memory_of

Key = TypeVar("Key")

_MAX_PAIRS = 300


def fewest(
    workloads: Sequence[Workload], suffices: Callable[[Sequence[Workload]], bool], size: Callable[[Workload], float]
) -> list[Workload] | None:
    """Returns a set of workloads whose leaving `suffices`, or None if even all of them would not do.

    As Kubernetes' preemption does, it takes them all and then spares one after another, the smallest by `size` first.
    """
    if not workloads or not suffices(workloads):
        return None
    lightest = sorted(workloads, key=lambda one: memory_of([one]))
    unlike = list(unique_everseen(lightest, key=lambda one: keys_of(one.own)))
    if single := next((one for one in unlike if suffices([one])), None):
        return [single]
    leaving = sorted(workloads, key=size)
    for spared in list(leaving):
        if suffices(rest := [one for one in leaving if one is not spared]):
            leaving = rest
    if len(leaving) > 2:
        pairs = map(list, itertools.islice(itertools.combinations(lightest[::-1], 2), _MAX_PAIRS))
        leaving = next(filter(suffices, pairs), leaving)
    for at in range(len(leaving)):
        lighter = (one for one in lightest if memory_of([one]) < memory_of([leaving[at]]) and one not in leaving)
        swaps = ([*leaving[:at], one, *leaving[at + 1 :]] for one in lighter)
        leaving = next(filter(suffices, swaps), leaving)
    return leaving


def fewest_to_free(
    workloads: Sequence[Workload], held_by: Callable[[Workload], Counter[Key]], wanted: Mapping[Key, int]
) -> list[Workload] | None:
    """Returns the fewest workloads that hold these amounts between them."""
    held = {one: held_by(one) for one in workloads}
    return fewest(
        workloads,
        lambda some: all(sum([held[one][key] for one in some]) >= amount for key, amount in wanted.items()),
        lambda one: sum([min(1, held[one][key] / amount) for key, amount in wanted.items()]),
    )
