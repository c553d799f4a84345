"""Random runs of creates, scales and releases, against a model of the room in each zone."""

import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests import harness
from tests.groups import create, release, scale, show, tally, used, zones


def fits(room, present, more):
    """Adds members one by one to an emptiest zone, preferring one with room."""
    room, present = Counter(room), Counter(present)
    for _ in range(more):
        zone = min("abc", key=lambda zone: (present[zone], -room[zone]))
        room[zone] -= 1
        present[zone] += 1
    return min(room.values()) >= 0


@settings(max_examples=12)
@given(st.integers(0, 2**32).map(random.Random))
def test_a_group_is_placed_evenly_and_whole_exactly_when_there_is_room(api, draw):
    harness.wipe(api.database)
    sizes = {zone: [draw.randint(2, 9) for _ in range(2)] for zone in "abc"}
    zones(api, **sizes)
    groups = []
    for _ in range(8):
        taken = sum((tally(group, "domain") for group in groups), Counter())
        room = {zone: sum(size // 2 for size in sizes[zone]) - taken[zone] for zone in sizes}
        count = draw.randint(1, 9)
        if groups and draw.random() < 0.6:
            old = groups.pop(draw.randrange(len(groups)))
            possible = fits(room, tally(old, "domain"), count - len(old["members"]))
            new = scale(api, old, count, expect=200 if possible else 409)
        else:
            old, possible = None, fits(room, {}, count)
            strategy = draw.choice(["spread", "pack"])
            new = create(api, count, 201 if possible else 409, spread={"label": "zone"}, strategy=strategy)
        if possible:
            counts = [tally(new, "domain")[zone] for zone in sizes]
            assert sum(counts) == count
            assert max(counts) - min(counts) <= 1 or (old["missing"] and count < old["node_count"])
        if group := new if possible else old:
            assert show(api, group) == group
            if possible and draw.random() < 0.3:
                release(api, draw.choice(group["members"]))
            groups.append(show(api, group))
        assert used(api).get("VCPU", 0) == 2 * sum(len(group["members"]) for group in groups)
