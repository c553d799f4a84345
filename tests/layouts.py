"""Random fleets under constraints, and what each constraint means, by brute force and without the engine.

A consumer holds VCPUs of one provider. A layout says, by consumer, which provider that is.
"""

import itertools
from collections import Counter, defaultdict
from typing import NamedTuple

from tests import harness
from tests.claims import claim, cluster, fleet, hosts, part

SSD = "STORAGE_DISK_SSD"
LABELS = [None, "rack", "zone", ["zone", "rack"]]
SPREADS = [
    {},
    {"max_per_host": 1},
    {"label": "zone"},
    {"label": "zone", "max_per_host": 2},
    {"label": "zone", "max_skew": 2},
    {"label": ["zone", "rack"]},
]


class Host(NamedTuple):
    name: str
    labels: dict
    is_fast: bool


class Group(NamedTuple):
    name: str
    spread: dict
    within: dict
    """The labels that the hosts of its cluster have."""


class Consumer(NamedTuple):
    cpus: int
    stated: dict
    type: str = "CLAIM"
    group: Group | None = None
    has_request: bool = True


class Fleet:
    """Four hosts in two zones. The racks of both zones have the same names, and some hosts have two cells."""

    def __init__(self, api, draw):
        harness.wipe(api.database)
        self.api, self.draw, self.consumers, self.layout = api, draw, {}, {}
        entries, by_name = [], {}
        for number, zone in enumerate(["a", "b", draw.choice("ab"), draw.choice("ab")]):
            host = Host(f"h{number}", {"zone": zone, "rack": draw.choice(["r1", "r2"])}, draw.random() < 0.6)
            sizes = {host.name: draw.randint(4, 8)}
            if draw.random() < 0.3:
                sizes = {f"{host.name}c{at}": draw.randint(3, 4) for at in (0, 1)}
            cells = [hosts(name, VCPU=size) for name, size in sizes.items() if name != host.name]
            own = {} if cells else {"VCPU": sizes[host.name]}
            entries.append(hosts(host.name, host.labels, [SSD] * host.is_fast, cells, **own))
            by_name |= {name: (host, size) for name, size in sizes.items()}
        self.uuids = fleet(api, *entries)
        self.host = {self.uuids[name]: host for name, (host, _) in by_name.items()}
        self.size = {self.uuids[name]: size for name, (_, size) in by_name.items()}
        self.cordoned = set()
        self._keys = {
            "apart": {"key": "k", "label": draw.choice(LABELS), "most": draw.choice([1, 1, 2])},
            "together": {"key": "k", "label": draw.choice(LABELS)},
        }

    def fill(self):
        """Places a cluster and some consumers. Each answer is checked on the way."""
        draw = self.draw
        if draw.random() < 0.7:
            self.add_cluster(draw.choice([1, 1, 2]), most=2)
        if (cells := self.cells()) and draw.random() < 0.4:
            self.cordoned = {draw.choice(cells)}
            self.api.call("PUT", f"/cordons/{min(self.cordoned)}", {"reason": "fan"}, expect=200)
        for _ in range(draw.randint(7, 9) - len(self.layout)):
            self.add_consumer()
        return self

    def cells(self):
        return [at for at, host in self.host.items() if at != self.uuids[host.name]]

    def add_consumer(self):
        draw, consumer_type = self.draw, self.draw.choice(["SPOT", "BATCH"])
        stated = {field: value for field, value in self._keys.items() if draw.random() < 0.35}
        if "apart" not in stated and draw.random() < 0.15:
            stated["apart"] = {"key": "soft", "soft": True}
        stated |= {"requires": f"root_required={SSD}"} if draw.random() < 0.2 else {}
        stated |= {"movable": False} if draw.random() < 0.07 else {}
        stated |= {"prefer": ["root_member_of=zone=b"]} if draw.random() < 0.2 else {}
        stated["strategy"] = draw.choice(["pack", "spread", "fit"])
        new = Consumer(draw.randint(1, 4), stated, consumer_type, has_request=draw.random() < 0.7)
        self.consumers["new"] = new
        places = [layout["new"] for layout in self.completions(self.layout, ["new"])]
        del self.consumers["new"]
        if new.has_request:
            request = f"resources=VCPU:{new.cpus}"
            made = claim(self.api, request, 201 if places else 409, consumer_type=consumer_type, **stated)
            if places:
                assert place_of(made) in places
                self._note(made["consumer_uuid"], new, place_of(made))
        elif places:
            uuid, at = harness.new_uuid(), draw.choice(places)
            self.api.claim({at: {"VCPU": new.cpus}}, uuid, project_id="p", consumer_type=consumer_type)
            self.api.call("PUT", f"/consumers/{uuid}/constraints", stated, expect=200)
            self._note(uuid, new, at)

    def draft(self, groups, most):
        """Returns the parts and the `within` of a random cluster."""
        draw, within = self.draw, self.draw.choice([[], [], ["zone"], ["rack", "zone"]])
        parts = [
            part(f"g{at}", draw.randint(1, most + 2 - groups), f"resources=VCPU:{draw.randint(1, 3)}")
            | {"spread": draw.choice(SPREADS[: 2 if within else None])}
            for at in range(groups)
        ]
        return parts, within

    def fits(self, layout, parts, within):
        """Returns whether a cluster could be added to a layout."""
        places = [
            {key: host.labels[key] for key in within[level:]}
            for level in range(len(within))
            for host in self.host.values()
        ]
        for place in {str(one): one for one in places}.values() if within else [{}]:
            new = {(one["name"], at): _member(one, "draft", place) for one in parts for at in range(one["node_count"])}
            self.consumers |= new
            found = any(self.completions(layout, list(new)))
            for name in new:
                del self.consumers[name]
            if found:
                return True
        return False

    def add_cluster(self, groups, most):
        parts, within = self.draft(groups, most)
        fits, name = self.fits(self.layout, parts, within), f"c{len(self.layout)}"
        made = cluster(self.api, *parts, name=name, expect=201 if fits else 409, **{"within": within} if within else {})
        if fits:
            self.note_cluster(made, parts, within)
        else:
            assert made["verdict"] == ("full" if self.fits({}, parts, within) else "impossible")

    def note_cluster(self, made, parts, within):
        by_name = {group["name"]: group["members"] for group in made["node_groups"]}
        labels = self.host[place_of(by_name["g0"][0])].labels
        place = {key: labels[key] for key in within[within.index(made["within"]["label"]) :]} if within else {}
        for one in parts:
            assert len(by_name[one["name"]]) == one["node_count"]
            for member in by_name[one["name"]]:
                assert place_of(member) not in self.cordoned
                self._note(member["consumer_uuid"], _member(one, made["name"], place), place_of(member))
        assert self.holds(self.layout)

    def _note(self, uuid, consumer, at):
        self.consumers[uuid], self.layout[uuid] = consumer, at

    def free(self, layout):
        left = dict(self.size)
        for uuid, at in layout.items():
            left[at] -= self.consumers[uuid].cpus
        return left

    def has_room(self, layout, cpus):
        return any(left >= cpus for at, left in self.free(layout).items() if at not in self.cordoned)

    def holds(self, layout, but=()):
        """Returns whether a layout overfills nothing and meets every constraint, `but` for those named."""
        apart, together, groups = Counter(), set(), defaultdict(list)
        for uuid, at in layout.items():
            (_, stated, _, group, _), host = self.consumers[uuid], self.host[at]
            if "requires" in stated and not host.is_fast:
                return False
            if "apart" in stated and not stated["apart"].get("soft"):
                apart[_domain(host, stated["apart"]["label"])] += 1
            if "together" in stated and "together" not in but:
                together.add(_domain(host, stated["together"]["label"]))
            if group:
                groups[group.name].append((group, host))
        return (
            max(apart.values(), default=0) <= self._keys["apart"]["most"]
            and len(together) <= 1
            and min(self.free(layout).values()) >= 0
            and all(self._group_holds(some[0][0], [host for _, host in some], but) for some in groups.values())
        )

    def _group_holds(self, group, members, but):
        if any(host.labels[key] != value for host in members for key, value in group.within.items()):
            return False
        if max(Counter(host.name for host in members).values()) > group.spread.get("max_per_host", 99):
            return False
        keys = _keys(group.spread.get("label")) if "skew" not in but else []
        for level in range(1, len(keys) + 1):
            counts, siblings = Counter(_domain(host, keys[:level]) for host in members), defaultdict(set)
            for domain in (_domain(host, keys[:level]) for host in self.host.values()):
                siblings[domain[:-1]].add(counts[domain])
            if any(max(some) - min(some) > group.spread.get("max_skew", 1) for some in siblings.values()):
                return False
        return True

    def completions(self, layout, uuids, closed=frozenset()):
        """Yields every layout that adds these consumers to this one and meets every constraint."""
        if not uuids:
            yield from [layout] * self.holds(layout)
            return
        for at in self.size:
            if at not in closed | self.cordoned and self.holds(longer := layout | {uuids[0]: at}, but=["skew"]):
                yield from self.completions(longer, uuids[1:], closed)

    def may_move(self, layout, uuid, at, closed=frozenset()):
        """Returns whether one move is allowed. Consumers that must be together may be parted between their moves."""
        one, source = self.consumers[uuid], layout[uuid]
        may_keep_host = source in closed and one.has_request
        return (
            one.stated.get("movable", True)
            and at not in closed | self.cordoned
            and (may_keep_host or self.host[at] != self.host[source])
            and self.holds(layout | {uuid: at}, but=["together"])
        )

    def fewest_moves(self, is_done, most, closed=frozenset(), start=None):
        """Searches breadth first. Returns None if so many moves do not do."""
        start = self.layout if start is None else start
        level = seen = {tuple(start.values())}
        for count in range(most + 1):
            layouts = [dict(zip(start, one, strict=True)) for one in level]
            if any(self.holds(one) and is_done(one) for one in layouts):
                return count
            level = {
                tuple((one | {uuid: at}).values())
                for one in layouts
                for left in [self.free(one)]
                for uuid, at in itertools.product(one, self.size)
                if left[at] >= self.consumers[uuid].cpus
                and count + 1 + sum(place in closed for other, place in one.items() if other != uuid) <= most
                and self.may_move(one, uuid, at, closed)
            } - seen
            seen = seen | level
        return None

    def carry_out(self, plan, closed=frozenset()):
        """Checks each step of a plan, and sends them all to POST /moves."""
        for one in plan.get("evictions", ()):
            del self.layout[one["consumer_uuid"]]
        for move in plan["moves"]:
            assert self.may_move(self.layout, move["consumer_uuid"], place_of(move), closed), move
            self.layout[move["consumer_uuid"]] = place_of(move)
        assert self.holds(self.layout)
        self.api.call("POST", "/moves", {name: plan.get(name, []) for name in ("evictions", "moves")}, expect=200)


def place_of(holder):
    [provider] = holder["allocations"]
    return provider


def _member(one, cluster_name, place):
    group = Group(f"{cluster_name}/{one['name']}", one["spread"], place)
    return Consumer(int(one["request"].rpartition(":")[2]), {}, "NODE_GROUP_MEMBER", group)


def _keys(label):
    return [label] if isinstance(label, str) else label or []


def _domain(host, label):
    return tuple(host.labels[key] for key in _keys(label)) or host.name
