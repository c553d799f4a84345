"""Makes any kind of plan under Nova's rules, which it hands to the server as constraints.

Only the servers that a plan touches are read. If the plan then touches more, those are read and it is made again.
"""

import contextlib
import copy
import functools
import itertools
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar, cast

from placement.client import Client, Constraints, Consumer
from placement.client.documents import TreeProvider
from placement.client.keywords import PlanOptions
from placement.client.leaks import NOVA_TYPES
from placement.nova import mobility
from placement.nova.api import NoNova
from placement.nova.mobility import Kind, Reboot, Stays, Traits
from placement.nova.pacing import SETTLING_SECONDS
from placement.nova.plan_entries import entries
from placement.nova.reading import Reader
from placement.nova.records import UNCONFIRMED, Group, Server
from placement.nova.rules import Needs, needs_of, zone_of

AnyPlan = TypeVar("AnyPlan", bound=Mapping[str, Any])

_READ_WHOLE = 1000
"""A cloud with up to so many consumers is read whole before a plan is called impossible."""
_MOST_AGGREGATES = 30
"""A fragment has no room for the UUIDs of many more. Their hosts get a label instead."""
_MOST_PREFERENCES = 16
_MOST_NAMED = 10
_ASSUMED_LABEL = re.compile(r"(?:root_member_of=)?(?P<forbids>!)?(?P<key>hosts-for-nova-\d+)=yes")
_NOT_ALL_READ = "Servers on other hosts were not read from Nova, and were assumed to need their hosts' aggregates."


class _Known(NamedTuple):
    """What the placement service has of a consumer."""

    consumer: Consumer
    stored: Constraints


class Planner:
    def __init__(
        self,
        client: Client,
        nova: Reader,
        may_reboot: bool = False,
        after_failure: bool = False,
        reads_everyone: bool = False,
    ) -> None:
        """With `after_failure` the question is whether servers could be evacuated, and every server is read."""
        self._client, self.nova, self.may_reboot, self._after_failure = client, nova, may_reboot, after_failure
        self._reads_everyone = reads_everyone or after_failure
        self.kinds: dict[str, Kind] = {}
        self.staying: dict[str, Stays] = {}
        """Both are by consumer UUID, as of the latest plan."""
        self.avoided: defaultdict[str, set[str]] = defaultdict(set)
        """By server, the hosts that it must not go to."""
        self.cold: set[str] = set()
        """The running servers that are to move cold, although nothing is known against a live migration."""
        self._known: dict[str, _Known] = {}
        self._read: set[str] = set()
        self._read_hosts: set[str] = set()
        self._images: dict[str, Mapping[str, Any] | None] = {}
        self._trees: dict[str, list[TreeProvider]] = {}
        self._closed: set[str] = set()
        self._gathering: dict[str, str] = {}
        """By soft-affinity group, the host that its members prefer."""
        self._settled_by: dict[str, float] = {}
        """By migration that was seen under way, when its room should be free if it has ended since."""
        self._own_keys: dict[str, list[tuple[str, str]]] = {}
        self._labels: dict[frozenset[str], str] = {}
        """By set of hosts, the key of the label that the latest plan assumes on them."""
        self._notes: dict[str, None] = {}

    def plan(self, make: Callable[[PlanOptions], AnyPlan], options: PlanOptions) -> AnyPlan:
        """Returns the plan that `make` gives once every server in it has been read."""
        try:
            if self._reads_everyone:
                self._read_consumers(self._client.iter_consumers())
            self._look_up_all({})
            while self._learns_from(plan := make(self._with_rules(options))):
                pass
        except NoNova as error:
            plan = make(options)
            plan["notes"].append(f"{error} So Nova's rules were not read.")
            return plan
        return self._explained(plan)

    def server(self, uuid: str) -> Server | None:
        return self.nova.servers.get(uuid)

    def may_fall_back(self, uuid: str) -> bool:
        """Returns whether a server may move cold once its live migrations have failed."""
        server = self.server(uuid)
        return bool(self.may_reboot and server and server.state == "active")

    def reboot_of(self, uuid: str) -> Reboot:
        """Returns whether the move of a server in the latest plan reboots the server."""
        server, kind = self.server(uuid), self.kinds.get(uuid)
        if kind == "live" and self.may_fall_back(uuid):
            return "if_live_fails"
        return "yes" if kind == "cold" and server and not server.is_stopped else "no"

    def zone_of(self, host: str) -> str | None:
        """Returns the availability zone of a host, or None for the default zone."""
        known = self.nova.host(host)
        return zone_of(known.service, self.nova.aggregates) if known else None

    def owns(self, uuid: str) -> bool:
        """Returns whether a consumer that has been read is one of Nova's servers or migrations."""
        return uuid in self.kinds or uuid in self.staying

    @property
    def has_read_servers(self) -> bool:
        return bool(self.nova.servers)

    def has_asked_about(self, uuid: str) -> bool:
        return uuid in self.nova.servers

    def own_keys(self, uuid: str) -> list[tuple[str, str]]:
        """Returns the keys of the constraints that the operator has given a server, and that Nova does not know."""
        return self._own_keys.get(uuid, [])

    def servers_on(self, hosts: Collection[str]) -> list[Server]:
        """Returns the servers that Nova has on these hosts now, also those that have lost their allocations."""
        with contextlib.suppress(NoNova):
            known = self.nova.hosts(self._novas_providers.keys() & hosts).values()
            services = {host.service for host in known if host and not host.is_bare_metal}
            listed = self.nova.each("the servers of hosts", self.nova.servers_on, services)
            return [Server.of(one) for some in listed.values() for one in some]
        return []

    def down(self, hosts: Collection[str]) -> list[str]:
        """Returns those of these hosts that are Nova's, and that Nova does not see up now."""
        with contextlib.suppress(NoNova):
            self.nova.forget([])
            known = self.nova.hosts(self._novas_providers.keys() & hosts)
            return [uuid for uuid, host in known.items() if not (host and host.is_up)]
        return []

    def forget(self, uuids: Collection[str]) -> None:
        """Reads these consumers again for the next plan, with those that were waiting and the hosts' states."""
        stale = {*uuids, *(uuid for uuid, stays in self.staying.items() if stays.is_waiting)}
        self.nova.forget(stale)
        self._read -= stale
        self._known = {uuid: known for uuid, known in self._known.items() if uuid not in stale}

    # Reading

    def _learns_from(self, plan: Mapping[str, Any]) -> bool:
        """Reads what the plan touches, and returns whether that calls for another plan."""
        steps = entries(plan, "moves", "evictions", "stuck")
        if unread := [one for one in steps if one["consumer_type"] in NOVA_TYPES and not self._is_read(one)]:
            # A server's neighbours are the likeliest to be moved in its place, so they are read with it.
            hosts = {one["from"] for one in unread} - self._read_hosts
            self._read_hosts |= hosts
            neighbours = self.nova.each("the consumers of hosts", self._consumers_on, hosts)
            self._read_consumers(itertools.chain.from_iterable(neighbours.values()))
            rest = [one["consumer_uuid"] for one in unread if not self._is_read(one)]
            self._read_consumers(filter(None, map(self._client.find_consumer, rest)))
            self._read.update(rest)
            return True
        moves = [one for one in entries(plan, "moves") if one["consumer_uuid"] in self.kinds]
        lessons = [self._finds_closed_hosts(plan, moves), self._finds_moves_in_place(moves), self._gathers(moves)]
        return any(lessons) or (self._might_gain_from_others(plan) and self._reads_small_cloud())

    def _is_read(self, step: Mapping[str, Any]) -> bool:
        return step["consumer_uuid"] in self._read

    def _consumers_on(self, host: str) -> list[Consumer]:
        return list(self._client.iter_consumers(in_tree=host))

    def _read_consumers(self, consumers: Iterable[Consumer]) -> bool:
        """Returns whether any of these might be Nova's and had not been read."""
        new = {one["uuid"]: one for one in consumers if one["consumer_type"] in NOVA_TYPES}
        new = {uuid: one for uuid, one in new.items() if uuid not in self._read}
        if not new:
            return False
        if self._after_failure:
            self._close_hosts()
        self.nova.read_servers({uuid: one["hosts"] for uuid, one in new.items()})
        self._read.update(new)
        servers = {uuid: server for uuid in new if (server := self.server(uuid))}
        self._images |= self.nova.each("images", lambda uuid: self.nova.image_properties(servers[uuid]), servers)
        self._look_up_all(new)
        hosts = {host for one in new.values() for host in one["hosts"]} - self._trees.keys()
        self._trees |= self.nova.each("providers", lambda host: self._client.get_tree(host)["providers"], hosts)
        return True

    def _look_up_all(self, new: Mapping[str, Consumer]) -> None:
        """Looks up these consumers, and every member of a group that has a server which has been read."""
        groups = {group.uuid: group for uuid in self._read if (group := self._group_of(uuid))}
        members = {member for group in groups.values() for member in group.members}
        wanted = new.keys() | (members - self._known.keys())
        known = self.nova.each("constraints", lambda uuid: self._look_up(uuid, new.get(uuid)), wanted)
        self._known |= {uuid: one for uuid, one in known.items() if one}

    def _look_up(self, uuid: str, consumer: Consumer | None) -> _Known | None:
        consumer = consumer or self._client.find_consumer(uuid)
        stored = self._client.find_constraints(uuid) if consumer else None
        return _Known(consumer, stored) if consumer and stored is not None else None

    def _finds_closed_hosts(self, plan: Mapping[str, Any], moves: Iterable[Mapping[str, Any]]) -> bool:
        """Nova marks a disabled host with a trait, but not a host that is down. One such target has all looked up."""
        targets = {move["to"] for move in moves}
        if self.kinds and (room := plan.get("candidate")):
            targets |= {room["root_provider_uuid"]} & self._novas_providers.keys()
        closed = {uuid for uuid, host in self.nova.hosts(targets).items() if not (host and host.takes_servers)}
        if closed <= self._closed:
            return False
        self._close_hosts()
        self._closed |= closed
        return True

    def _close_hosts(self) -> None:
        hosts = self.nova.all_hosts()
        self._closed |= self._novas_providers.keys() - {host.uuid for host in hosts if host.takes_servers}

    @functools.cached_property
    def _novas_providers(self) -> dict[str, str]:
        """Returns the names of Nova's hosts, by UUID."""
        return {one["uuid"]: one["name"] for one in self._client.list_providers(required="COMPUTE_NODE")}

    def _finds_moves_in_place(self, moves: Iterable[Mapping[str, Any]]) -> bool:
        """Nova cannot give a server another cell or device of the same host."""
        in_place = [one for one in moves if one["from"] == one["to"]]
        new = [one for one in in_place if one["to"] not in self.avoided[one["consumer_uuid"]]]
        for move in new:
            self.avoided[move["consumer_uuid"]].add(move["to"])
        return bool(new)

    def _gathers(self, moves: Collection[Mapping[str, Any]]) -> bool:
        """Chooses a host for each soft-affinity group: where most of its members stay, or else where the first goes."""
        before, moving = len(self._gathering), {move["consumer_uuid"] for move in moves}
        for move in moves:
            group = self._group_of(move["consumer_uuid"])
            if group and group.policy == "soft-affinity" and group.uuid not in self._gathering:
                self._gathering[group.uuid] = self._home_of(set(group.members) - moving, move["from"]) or move["to"]
        return len(self._gathering) > before

    def _might_gain_from_others(self, plan: Mapping[str, Any]) -> bool:
        """Returns whether the plan falls short in a way that servers on other hosts could mend by making way."""
        if plan.get("complete", True):
            return False
        return "stuck" not in plan or not all(one["waiting"] or one["immovable"] for one in plan["stuck"])

    def _reads_small_cloud(self) -> bool:
        consumers = list(itertools.islice(self._client.iter_consumers(), _READ_WHOLE + 1))
        if len(consumers) > _READ_WHOLE:
            self._notes[_NOT_ALL_READ] = None
            return False
        return self._read_consumers(consumers)

    # Stating the rules

    def _with_rules(self, options: PlanOptions) -> PlanOptions:
        """Adds Nova's rules to what the operator has stated. Hosts that Nova would refuse are marked by `assuming`."""
        self.kinds, self.staying, self._labels, self._notes = {}, {}, {}, {}
        if not self._known:
            return options
        self.nova.hosts(
            {host for uuid in self._read & self._known.keys() for host in self._known[uuid].consumer["hosts"]}
        )
        given = options.get("constraints") or {}
        constraints = {uuid: dict(one) for uuid, one in given.items()}
        waived = {*options.get("drop_traits", ()), *self._aggregates_named(options.get("drop_aggregates", ()))}
        groups = {group.uuid: group for uuid in self._known if (group := self._group_of(uuid))}
        group_of = {member: group for group in groups.values() for member in group.members}
        for uuid, known in self._known.items():
            stated = cast(Constraints, {**known.stored, **given.get(uuid, {})})
            keyed = {"apart": stated.get("apart"), "together": stated.get("together")}
            self._own_keys[uuid] = [(field, value["key"]) for field, value in keyed.items() if value]
            rules = self._apart(uuid, group_of.get(uuid), stated)
            if uuid in self._read:
                rules |= self._rules_of(known.consumer, stated, waived)
            if rules:
                constraints[uuid] = constraints.get(uuid, {}) | rules
        assuming = self._assuming(options.get("assuming"))
        return {**options, "constraints": cast(dict[str, Constraints], constraints), "assuming": assuming}

    def _rules_of(self, consumer: Consumer, stated: Constraints, waived: set[str]) -> dict[str, Any]:
        uuid, hosts = consumer["uuid"], consumer["hosts"]
        if not (server := self.server(uuid)):
            if not (stays := self._as_migration(consumer)):
                return {}
            self.staying[uuid] = stays
            return {"movable": False}
        providers = self._trees[hosts[0]] if hosts else []
        root_traits = {name for one in providers if one["parent_provider_uuid"] is None for name in one["traits"]}
        needs = needs_of(server, self._images[uuid], root_traits, self.nova.aggregates)
        held = {name for one in providers if one["uuid"] in consumer["allocations"] for name in one["traits"]}
        how = self._how(server, hosts, Traits(self._images[uuid] or {}, held), needs.traits - waived)
        if isinstance(how, Stays):
            self.staying[uuid] = how
            return {"movable": False}
        self.kinds[uuid] = how
        if self._images[uuid] is None and any(name.startswith("CUSTOM_") for name in root_traits - waived):
            self._notes["Servers whose image cannot be read keep their host's CUSTOM_ traits; see --drop-trait."] = None
        requires = [stated.get("requires"), *self._conditions(server, needs, waived)]
        preferred = (self._within(some) for some in needs.preferably_within if not some & waived)
        prefer = [*stated.get("prefer", ()), *preferred]
        if (group := self._group_of(uuid)) and group.policy == "affinity":
            requires.append(f"in_tree={self._home_of(group.members, hosts[0])}")
        elif group and group.uuid in self._gathering:
            prefer.append(f"in_tree={self._gathering[group.uuid]}")
        return {"requires": "&".join(filter(None, requires)), "prefer": prefer[:_MOST_PREFERENCES]}

    def _how(self, server: Server, hosts: list[str], traits: Traits, required: set[str]) -> Kind | Stays:
        how: Kind | Stays
        if self._after_failure:
            how = mobility.why_not_evacuable(server, traits) or "cold"
        else:
            how = mobility.how_to_move(server, self.nova.host(hosts[0]) if hosts else None, traits, self.may_reboot)
        if isinstance(how, Stays):
            return how
        if len(hosts) != 1:
            return Stays(
                "the server does not hold room on exactly one host, as after an evacuation; see placement leaks"
            )
        if unknown := required - self._traits:
            return Stays(f"the server's flavor or image requires the trait {min(unknown)}, which does not exist")
        group = self._group_of(server.uuid)
        if group and group.policy == "affinity" and not self._home_of(group.members, hosts[0]):
            return Stays(
                f"the server group {group.uuid} has the policy affinity, and Nova moves no member off its host"
            )
        return "cold" if server.uuid in self.cold else how

    def _conditions(self, server: Server, needs: Needs, waived: set[str]) -> Iterator[str]:
        forbidden = (f"!{name}" for name in (needs.forbidden_traits - waived) & self._traits)
        if traits := sorted([*(needs.traits - waived), *forbidden]):
            yield f"required={','.join(traits)}"
        yield from (self._within(some) for some in needs.within if not some & waived)
        avoided, outside = set(self.avoided.get(server.uuid, ())), needs.outside - waived
        if len(outside) > _MOST_AGGREGATES:
            avoided |= self._hosts_in(outside)
        elif outside:
            yield f"root_member_of=!in:{','.join(sorted(outside))}"
        if avoided:
            yield f"root_member_of=!{self._label_for(avoided)}"

    def _within(self, aggregates: Collection[str]) -> str:
        if len(aggregates) > _MOST_AGGREGATES and (hosts := self._hosts_in(aggregates)):
            return f"root_member_of={self._label_for(hosts)}"
        return f"root_member_of=in:{','.join(sorted(aggregates))}"

    def _hosts_in(self, aggregates: Collection[str]) -> set[str]:
        services = {name for one in self.nova.aggregates if one.uuid in aggregates for name in one.services}
        return {host.uuid for host in self.nova.all_hosts() if host.service in services}

    def _apart(self, uuid: str, group: Group | None, stated: Constraints) -> dict[str, Any]:
        """A consumer has one `apart`, so Nova's hard rule wins over the operator's, and the operator's over a soft."""
        if not group or not group.policy.endswith("anti-affinity"):
            return {}
        is_soft = group.policy != "anti-affinity"
        if stated.get("apart"):
            if is_soft:
                return {}
            self._notes[f"For the server {uuid}, its server group replaces its own apart constraint."] = None
        return {"apart": {"key": f"server group {group.uuid}", "most": group.most_per_host, "soft": is_soft}}

    def _as_migration(self, consumer: Consumer) -> Stays | None:
        if not (migration := self.nova.migration(consumer["uuid"], consumer["hosts"])):
            return None
        subject = f"the consumer is the record of a migration of the server {migration.server}"
        if migration.status == UNCONFIRMED:
            return Stays(f"{subject}, which waits for openstack server resize confirm, or revert", True)
        if not migration.has_ended:
            self._settled_by[migration.uuid] = time.monotonic() + SETTLING_SECONDS
        elif time.monotonic() > self._settled_by.get(migration.uuid, 0):
            return Stays(f"{subject}, which has ended as {migration.status}; see placement leaks")
        return Stays(f"{subject}, which is under way", True, True)

    def _assuming(self, document: dict[str, Any] | None) -> dict[str, Any] | None:
        """Marks hosts in the operator's document, where a provider may have only one entry."""
        if not (marked := self._closed.union(*self._labels)):
            return document
        document = copy.deepcopy(document or {})
        given = [*document.get("providers", ()), *document.setdefault("edits", [])]
        by_key = {one.get(key): one for one in given for key in ("uuid", "name") if key in one}
        for host in sorted(marked):
            if not (entry := by_key.get(host) or (by_key and by_key.get(self._novas_providers.get(host)))):
                document["edits"].append(entry := {"uuid": host})
            if entry.get("state") == "absent":
                continue
            if host in self._closed:
                entry["traits"] = sorted({*entry.get("traits", ()), "COMPUTE_STATUS_DISABLED"})
            if keys := [key for hosts, key in self._labels.items() if host in hosts]:
                entry["labels"] = entry.get("labels", {}) | dict.fromkeys(keys, "yes")
        return document

    def _explained(self, plan: AnyPlan) -> AnyPlan:
        """Puts Nova's reasons and the servers' names into the plan."""
        for one in entries(plan, "stuck"):
            if stays := self.staying.get(one["consumer_uuid"]):
                one.update(reason=stays.reason, waiting=stays.is_waiting, immovable=not stays.is_waiting)
            elif one["consumer_uuid"] in self.kinds:
                for aggregate in self.nova.aggregates:
                    one["reason"] = one["reason"].replace(aggregate.uuid, f"{aggregate.uuid} ({aggregate.name})")
                one["reason"] = _ASSUMED_LABEL.sub(self._hosts_in_words, one["reason"])
        touched = (one["consumer_uuid"] for one in entries(plan, "moves", "evictions", "stuck"))
        servers = {
            server.uuid: {
                "name": server.name,
                "migration": self.kinds.get(server.uuid),
                "reboot": self.reboot_of(server.uuid),
            }
            for server in filter(None, map(self.server, touched))
        }
        found = {**plan, "notes": [*plan["notes"], *self._notes]} | ({"servers": servers} if servers else {})
        stuck = plan.get("stuck")
        is_unproven = _NOT_ALL_READ in self._notes or (stuck and all(one["waiting"] for one in stuck))
        is_unproven = is_unproven and not any(one["immovable"] for one in stuck or ())
        if plan.get("verdict") == "impossible" and is_unproven:
            found["verdict"] = "gave_up"
        return cast(AnyPlan, found)

    def _hosts_in_words(self, condition: re.Match[str]) -> str:
        """Names the hosts behind a condition on a label that exists only in the plan."""
        hosts = next((hosts for hosts, key in self._labels.items() if key == condition["key"]), None)
        if hosts is None:
            return condition[0]
        names = ", ".join(sorted(self._novas_providers.get(uuid, uuid) for uuid in hosts)[:_MOST_NAMED])
        if len(hosts) > _MOST_NAMED:
            names += f" and {len(hosts) - _MOST_NAMED} more"
        return f"a host other than {names}" if condition["forbids"] else f"a host among {names}"

    def _label_for(self, hosts: Collection[str]) -> str:
        """Returns a label that the plan will assume on these hosts."""
        return f"{self._labels.setdefault(frozenset(hosts), f'hosts-for-nova-{len(self._labels) + 1}')}=yes"

    def _group_of(self, uuid: str) -> Group | None:
        server = self.server(uuid)
        return self.nova.group(server.group) if server and server.group else None

    def _home_of(self, members: Iterable[str], besides: str) -> str | None:
        """Returns the host, other than `besides`, that has most of these servers."""
        hosts = Counter(host for one in members if one in self._known for host in self._known[one].consumer["hosts"])
        del hosts[besides]
        return max(sorted(hosts), key=hosts.__getitem__, default=None)

    @functools.cached_property
    def _traits(self) -> set[str]:
        return set(self._client.list_traits())

    def _aggregates_named(self, names: Collection[str]) -> set[str]:
        """Returns the UUIDs for `drop_aggregates`, which may have labels."""
        known = self._client.list_aggregates() if any("=" in name for name in names) else []
        return {name.lower() for name in names} | {one["uuid"] for one in known if one["label"] in names}
