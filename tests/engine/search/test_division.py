import itertools
import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from placement.engine.budget import Budget
from placement.engine.search.division import Amount, divide, possible_counts

seeds = st.integers(0, 2**32).map(random.Random)


def squares(division):
    return sum(share**2 for shares in division for share in shares.values())


def fits(division, rooms):
    return all(total <= rooms[at] for at, total in sum(map(Counter, division), Counter()).items())


@settings(max_examples=600)
@given(seeds)
def test_the_division_is_the_evenest_that_fits(draw):
    steps = [draw.choice(choices) for choices in [draw.choice([[1], [2], [1, 2, 3]])] * 4]
    rooms = {at: step * draw.randint(2, 9) for at, step in enumerate(steps)}
    options = {at: range(step * draw.choice([1, 1, 2]), rooms[at] + 1, step) for at, step in enumerate(steps)}
    chosen = [sorted(draw.sample(range(4), draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
    amounts = [
        Amount(sum(draw.choice(options[at][:4]) for at in some), {at: options[at] for at in some}) for some in chosen
    ]
    each = [
        [dict(zip(own, shares, strict=True)) for shares in itertools.product(*own.values()) if sum(shares) == total]
        for total, own in amounts
    ]
    possible = [list(division) for division in itertools.product(*each) if fits(division, rooms)]
    found = divide(amounts, rooms, Budget())
    assert (found in possible and squares(found) == min(map(squares, possible))) if possible else found is None


def test_vast_amounts_that_compete_take_few_steps():
    rooms, budget = {0: 2_000_000_000, 1: 900_000_001}, Budget(0)
    options = {at: range(1, room + 1) for at, room in rooms.items()}
    found = divide([Amount(1_600_000_000, options), Amount(1_200_000_001, options)], rooms, budget)
    assert [shares[1] for shares in found] == [550_000_000, 350_000_001] and fits(found, rooms)


@given(seeds)
def test_counts_are_those_that_can_make_the_total(draw):
    ranges = [
        range(step * draw.randint(1, 3), step * draw.randint(3, 5), step) for step in draw.choices([2, 3, 6], k=5)
    ]
    total = draw.randint(1, 50)
    expected = {
        len(some)
        for count in range(5)
        for some in itertools.combinations(ranges[1:], count)
        if total in map(sum, itertools.product(ranges[0], *some))
    }
    assert possible_counts(total, ranges[:1], ranges[1:]) == sorted(expected)
