"""The fleet's figures as gauges. Users' text reaches a label's value only, and prometheus_client escapes it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from placement.services.monitoring.monitor import Figures
from placement.services.monitoring.room import Room, Sums
from placement.services.monitoring.sharing import MAX_PROJECTS, Sharing
from placement.services.node_groups.health import GroupHealth

MAX_CLASSES = 500
MAX_GROUPS = 100
MAX_QUOTA_CLASSES = 20

_AMOUNTS = {
    "capacity": "Capacity of all inventories",
    "used": "Amount allocated, or held for work that starts later",
    "free": "Amount free, without disabled hosts and cordoned providers",
}
_QUOTAS = {
    "limit": "The most that a project may hold.",
    "guaranteed": "The part of its limit that is guaranteed to a project.",
    "used": "What a project with a quota holds.",
}
_Labels = Sequence[str]


def of(figures: Figures) -> Iterator[Metric]:
    yield from _room(figures.room, frozenset(figures.classes[:MAX_CLASSES]))
    yield _single(
        "fleet_omitted_classes", f"Classes beyond the first {MAX_CLASSES}.", len(figures.classes[MAX_CLASSES:])
    )
    yield from _fits(figures)
    yield _misconfigured(figures)
    yield from _groups(figures.groups)
    yield from _sharing(figures.sharing, figures.classes[:MAX_CLASSES])


def _room(room: Room, classes: Set[str]) -> Iterator[Metric]:
    yield from _amounts("fleet", [], [((), room.fleet)], classes)
    yield _single("cordoned_hosts", "Hosts that are cordoned.", room.cordoned_hosts)
    by_label = [((key, value), sums) for key, one in room.by_label.items() for value, sums in one.shown.items()]
    yield from _amounts("label", ["key", "value"], by_label, classes)
    omitted = [((key,), one.omitted) for key, one in room.by_label.items()]
    yield _gauge("label_omitted_values", "Values beyond max_label_values.", ["key"], omitted)
    if room.by_host:
        yield from _amounts("host", ["host"], [((name,), sums) for name, sums in room.by_host.shown.items()], classes)
        yield _single("omitted_hosts", "Hosts and pools beyond max_hosts.", room.by_host.omitted)


def _amounts(scope: str, names: _Labels, rows: Iterable[tuple[_Labels, Sums]], classes: Set[str]) -> Iterator[Metric]:
    series = [((*labels, name), sums[name]) for labels, sums in rows for name in sorted(sums) if name in classes]
    for field, text in _AMOUNTS.items():
        samples = [(labels, getattr(amounts, field)) for labels, amounts in series]
        described = f"{text}, by {scope}." if names else f"{text}."
        yield _gauge(f"{scope}_{field}", described, [*names, "resource_class"], samples)


def _fits(figures: Figures) -> Iterator[Metric]:
    counts = [((name,), count) for name, count in figures.fits.items() if count is not None]
    fits, at_most = [(name, one.fits) for name, one in counts], [(name, one.at_most) for name, one in counts]
    yield _gauge("fits", "How many more of a configured request can be claimed.", ["request"], fits)
    yield _gauge(
        "fits_at_most", "An upper bound on how many more of a configured request can be claimed.", ["request"], at_most
    )


def _misconfigured(figures: Figures) -> Metric:
    keys = [(("label_keys", key), key in figures.room.unused_keys) for key in figures.room.by_label]
    requests = [(("request", name), count is None) for name, count in figures.fits.items()]
    text = "Whether a configured label key or request names something that the fleet lacks."
    return _gauge("metrics_misconfigured", text, ["option", "name"], keys + requests)


def _groups(groups: Mapping[str, GroupHealth]) -> Iterator[Metric]:
    unhealthy = {uuid: one for uuid, one in groups.items() if not one.is_healthy}
    by_cause = [
        (("missing_members",), sum(bool(one.missing) for one in unhealthy.values())),
        (("violations",), sum(bool(one.violations) for one in unhealthy.values())),
    ]
    yield _single("node_groups", "Node groups.", len(groups))
    yield _gauge("unhealthy_node_groups", "Groups that lack members, or break their rules.", ["cause"], by_cause)
    shown = [((uuid, unhealthy[uuid].name), unhealthy[uuid]) for uuid in sorted(unhealthy)[:MAX_GROUPS]]
    missing = [(labels, one.missing) for labels, one in shown]
    broken = [(labels, len(one.violations)) for labels, one in shown]
    yield _gauge("node_group_missing_members", "Members that an unhealthy group lacks.", ["uuid", "name"], missing)
    yield _gauge("node_group_violations", "Rules that an unhealthy group breaks.", ["uuid", "name"], broken)


def _sharing(sharing: Sharing, classes: Sequence[str]) -> Iterator[Metric]:
    yield _single("line_jobs", "Claims and clusters that wait.", sharing.waiting)
    jobs = [((project,), one.jobs) for project, one in sharing.backlogs.items()]
    ages = [((project,), one.oldest_seconds) for project, one in sharing.backlogs.items()]
    yield _gauge("waiting_jobs", "Claims and clusters that wait, by project.", ["project"], jobs)
    yield _gauge("oldest_waiting_seconds", "How long a project's oldest job has waited.", ["project"], ages)
    held = [((name,), sharing.held.get(name, 0)) for name in sorted(classes)]
    yield _gauge("held_room", "Free room that is held for waiting jobs.", ["resource_class"], held)
    rows = [
        ((quota.project_id, name), (quota.limit[name], quota.guaranteed[name], used.get(name, 0)))
        for quota, used in sharing.quotas
        for name in sorted(quota.limit)[:MAX_QUOTA_CLASSES]
    ]
    for at, (field, text) in enumerate(_QUOTAS.items()):
        yield _gauge(f"quota_{field}", text, ["project", "resource_class"], [(key, row[at]) for key, row in rows])
    omitted = [((part,), count) for part, count in sharing.omitted.items()]
    yield _gauge("omitted_projects", f"Projects beyond the first {MAX_PROJECTS}.", ["of"], omitted)


def _gauge(name: str, text: str, label_names: _Labels, samples: Iterable[tuple[_Labels, float]]) -> Metric:
    family = GaugeMetricFamily(f"placement_{name}", text, labels=label_names)
    for labels, value in samples:
        family.add_metric(labels, value)
    return family


def _single(name: str, text: str, value: float) -> Metric:
    return _gauge(name, text, [], [((), value)])
