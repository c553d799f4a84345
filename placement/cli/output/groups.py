"""Node groups as text."""

from collections import Counter
from collections.abc import Iterable, Mapping

from placement.cli.output import jobs, terminal
from placement.cli.output.allocations import amounts
from placement.cli.output.constraints import label_name, show_violations
from placement.client.client import NodeGroupListing
from placement.client.documents import Cluster, ClusterSummary, Domain, Member, NodeGroup

_MEMBER_HEADERS = ("HOST", "DOMAIN", "RESOURCES", "CONSUMER")
_HIDDEN = "(hidden)"


def show(group: NodeGroup) -> None:
    terminal.facts(
        {
            "name": group["name"],
            "cluster": group["cluster"],
            "description": group["description"],
            "uuid": group["uuid"],
            "generation": group["generation"],
            "project_id": group["project_id"],
            "members": _size(group),
            "within": _within(group["within"]),
            "domains": _by_domain(group),
            "max_per_host": group["spread"].get("max_per_host"),
            "max_skew": group["spread"].get("max_skew"),
            "request": group["request"],
            "replication_factor": group["replication_factor"],
            "allow_shrink": group["allow_shrink"],
            "strategy": group["strategy"],
        }
    )
    show_violations(group["violations"])
    terminal.say()
    terminal.table(_MEMBER_HEADERS, map(_member_row, group["members"]))


def show_listing(listing: NodeGroupListing) -> None:
    rows = [
        (one["name"], one["cluster"], one["project_id"], _size(one) + _broken(one), _by_domain(one), one["uuid"])
        for one in listing["node_groups"]
    ]
    terminal.table(("NAME", "CLUSTER", "PROJECT", "MEMBERS", "DOMAINS", "UUID"), rows)
    totals = listing["totals"]
    held = f"; {_amounts(totals['resources'])}" if totals["resources"] else ""
    terminal.note(f"groups: {totals['node_groups']}; members: {totals['members']} of {totals['node_count']}{held}")


def show_clusters(clusters: Iterable[ClusterSummary]) -> None:
    def row(one: ClusterSummary) -> tuple[object, ...]:
        members = f"{one['node_count'] - one['missing']} of {one['node_count']}"
        return one["name"], one["project_id"], one["node_groups"], members, len(one["violations"])

    terminal.table(("NAME", "PROJECT", "GROUPS", "MEMBERS", "VIOLATIONS"), map(row, clusters))


def show_cluster(cluster: Cluster) -> None:
    terminal.facts({"name": cluster["name"], "project_id": cluster["project_id"], "within": _within(cluster["within"])})
    terminal.facts(jobs.facts_of(cluster))
    if cluster["state"] == "waiting":
        return
    for group in cluster["node_groups"]:
        terminal.facts({"group": f"{group['name']}; members: {_size(group)}"})
        show_violations(group["violations"])
    terminal.say()
    rows = [(group["name"], *_member_row(member)) for group in cluster["node_groups"] for member in group["members"]]
    terminal.table(("GROUP", *_MEMBER_HEADERS), rows)


def _within(domain: Domain | None) -> str:
    return f"{domain['label']}={domain['value'] or _HIDDEN}" if domain else ""


def _member_row(member: Member) -> tuple[str, ...]:
    held: Counter[str] = sum((Counter(entry["resources"]) for entry in member["allocations"].values()), Counter())
    host = member["root_provider_name"] if member["root_provider_uuid"] else _HIDDEN
    return host, member["domain"] or "-", _amounts(held) or "-", member["consumer_uuid"] or "(new)"


def _size(group: NodeGroup) -> str:
    return f"{len(group['members'])} of {group['node_count']}" if group["missing"] else str(group["node_count"])


def _broken(group: NodeGroup) -> str:
    rules = ", ".join(violation["rule"] for violation in group["violations"])
    return rules and f" (violates {rules})"


def _by_domain(group: NodeGroup) -> str:
    if not (label := group["spread"].get("label")):
        return ""
    counts = Counter(dict.fromkeys(group["domains"], 0))
    counts.update(
        member["domain"] or ("(none)" if member["root_provider_uuid"] else _HIDDEN) for member in group["members"]
    )
    return f"{label_name(label)} " + ", ".join(f"{domain}: {count}" for domain, count in counts.items())


def _amounts(by_class: Mapping[str, int]) -> str:
    return amounts(dict(sorted(by_class.items())))
