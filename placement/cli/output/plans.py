"""Plans as text."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from placement.cli.output import groups, terminal
from placement.cli.output.constraints import label_name
from placement.client import DrainPlan, RebalancePlan, RollingPlan, RoomPlan, Survival
from placement.client.documents import Eviction, Move, Stuck
from placement.model.phrases import listed

_Servers = Mapping[str, Mapping[str, str | None]]
"""By UUID, the `name`, the kind of `migration` and the `reboot` of each server that was read from Nova."""

_VERDICTS = {"complete": ("complete", "green"), "impossible": ("impossible", "red"), "gave_up": ("gave up", "yellow")}
_REBOOTS = {"yes": "cold with a reboot", "if_live_fails": "live, or else cold with a reboot"}
_NAMED_IN_A_DOMAIN = 3
"""For each reason. A failing zone may strand thousands, and the output goes into cron's mail."""
_OPTION_FOR = {
    "drop_traits": "drop_traits is the option --drop-trait TRAIT.",
    "drop_aggregates": "drop_aggregates is the option --drop-aggregate UUID.",
    "in requires": "To state needs: placement constraints set UUID --requires FRAGMENT",
    '"movable"': "To let a consumer move: placement constraints set UUID --movable",
}
"""The server's sentences name fields of a request. By a phrase in them, this is what to type instead."""
_MEASURES = {
    "defragment": "how many more fit",
    "consolidate": "empty hosts",
    "balance": "highest load",
    "repair": "faults and unmet preferences",
}


def show_drain(plan: DrainPlan) -> None:
    stuck = plan["stuck"]
    _steps([], plan["moves"], _servers(plan))
    if stuck:
        _stuck(stuck, len(stuck), "", _servers(plan))
        terminal.say()
    states = Counter(map(_state, stuck))
    _verdict(plan, "; ".join(f"{_counted(count, 'consumer')} {state}" for state, count in states.items()))
    _name_options(stuck)


def show_room(plan: RoomPlan) -> None:
    evictions, candidate, cluster = plan["evictions"], plan["candidate"], plan["cluster"]
    _steps(evictions, plan["moves"], _servers(plan))
    _verdict(plan, _counted(len(evictions), "eviction") if evictions else "")
    when, caveat = (
        ("then", " The room is not reserved, so other work can take it.")
        if evictions or plan["moves"]
        else ("already", "")
    )
    if candidate:
        terminal.say(f"The request {when} fits on {candidate['root_provider_name']}.{caveat}")
    elif cluster:
        terminal.say(f"The cluster {when} fits as follows.{caveat}")
        terminal.say()
        groups.show_cluster(cluster)
    if types := plan["would_fit_by_evicting"]:
        terminal.say(f"To allow that, add: {shlex.join(word for one in types for word in ('--evictable', one))}")


def show_rebalance(plan: RebalancePlan, goal: str) -> None:
    _steps([], plan["moves"], _servers(plan))
    before, after, at_best = (_figure(one, goal) for one in (plan["before"], plan["after"], plan["at_best"]))
    bound = f" (at best {at_best})" if at_best != after else ""
    summary = f"{_MEASURES[goal]}: {before} before, {after} after {_counted(len(plan['moves']), 'move')}{bound}"
    terminal.say(summary, _VERDICTS[plan["verdict"]][1])
    _notes([note.replace('set "survive" to null', "add --no-survive") for note in plan["notes"]])


def gain_made(first: RebalancePlan, last: RebalancePlan, goal: str) -> str:
    return f"{_MEASURES[goal]}: {_figure(first['before'], goal)} before, {_figure(last['before'], goal)} now"


def _figure(value: float, goal: str) -> str:
    return f"{value:.1%}" if goal == "balance" else f"{value:,.0f}"


def show_roll(plan: RollingPlan, done: int, with_moves: bool) -> None:
    """`done` is how many hosts have had their turn."""
    waves, stuck = plan["waves"], plan["stuck"]
    for number, wave in enumerate(waves, 1):
        terminal.say(f"wave {number}: {', '.join(wave['host_names'])} ({_counted(len(wave['moves']), 'move')})", "bold")
        _steps([], wave["moves"] if with_moves else [], _servers(plan))
    if stuck:
        _stuck(stuck, _NAMED_IN_A_DOMAIN, "", _servers(plan))
        terminal.say()
    hosts, moves = done + sum(len(one["hosts"]) for one in waves), sum(len(one["moves"]) for one in waves)
    verdict, style = _VERDICTS[plan["verdict"]]
    terminal.say(
        f"{verdict}: {_counted(len(waves), 'wave')}, {_counted(moves, 'move')}; hosts done: {done:,} before, "
        f"{hosts - len({one['from'] for one in stuck}):,} of {hosts:,} after",
        style,
    )
    _notes(plan["notes"])
    _name_options(stuck)


def migration(kind: str | None, reboot: str | None) -> str | None:
    """Returns the words for a kind of migration, which say whether it reboots the server."""
    return _REBOOTS.get(reboot or "no", kind)


def before_execution() -> None:
    terminal.say("This is the plan. Nothing has been moved yet.")


def execution_begins(is_complete: bool) -> None:
    """Says that the plan above is now carried out, since its verdict alone reads like a result."""
    terminal.say_now(
        "The plan is now carried out."
        if is_complete
        else "The plan does not reach the whole goal. The steps that can be taken are now carried out."
    )


def still_cordoned(drained: Sequence[str], cordoned: Sequence[str]) -> str:
    """Returns the sentences that end a drain. A cordon may be on the host of a drained cell or device."""
    empty = f"{listed(drained)} {'is' if len(drained) == 1 else 'are'} empty"
    if not cordoned:
        return f"{empty}."
    state = " and still cordoned" if set(drained) == set(cordoned) else f", and a cordon is still on {listed(cordoned)}"
    return f"{empty}{state}. When the work is done: {uncordon_command(cordoned)}"


def uncordon_command(names: Iterable[str]) -> str:
    return shlex.join(["placement", "cordon", "remove", *names])


def after_a_wave(names: Sequence[str]) -> str:
    return f"Cordoned: {', '.join(names)}. When the work there is done, run this command with: {_as_done(names)}"


def failed_host(name: str, reason: str) -> str:
    return f"{name} stays cordoned: {reason}. The next run tries again, unless you add: {_as_done([name])}"


def _as_done(names: Sequence[str]) -> str:
    return shlex.join(word for name in names for word in ("--done", name))


def suggest_cordon(names: Sequence[str]) -> None:
    if names:
        command = shlex.join(["placement", "cordon", "add", *names, "--reason", "drain"])
        terminal.note(f"New work can still be placed on the drained providers. To prevent that: {command}", "yellow")


def show_survival(survival: Survival, keys: str | Sequence[str] | None) -> None:
    label = None if keys is None else label_name(keys)
    domains = survival["domains"]
    failing, unknown = ([one for one in domains if one["survives"] is verdict] for verdict in (False, None))
    for some, verdict, style in (failing, "does not survive", "red"), (unknown, "unknown", "yellow"):
        for domain in some:
            name = domain["name"] if label is None else f"{label}={domain['name']}"
            terminal.say(f"{name}: {verdict} ({_counted(domain['consumers'], 'consumer')})", style)
            _stuck(domain["stuck"], _NAMED_IN_A_DOMAIN, "  ", _servers(survival))
            terminal.say()
    kind, surviving = "hosts" if label is None else f"values of {label}", len(domains) - len(failing) - len(unknown)
    summary = f"{kind}: {len(domains):,}; survive: {surviving:,}; fail: {len(failing):,}; unknown: {len(unknown):,}"
    terminal.say(summary, "red" if failing else "yellow" if unknown else "green")
    _notes(survival["notes"])
    _name_options([one for domain in domains for one in domain["stuck"]])


def _servers(plan: Mapping[str, Any]) -> _Servers:
    return dict(plan.get("servers", {}))


def _steps(evictions: Sequence[Eviction], moves: Sequence[Move], servers: _Servers) -> None:
    steps = [(one, "(evicted)") for one in evictions] + [(one, one["to_name"]) for one in moves]
    rows: list[tuple[object, ...]] = [
        (number, one["consumer_uuid"], one["consumer_type"] or "-", one["from_name"], target)
        for number, (one, target) in enumerate(steps, 1)
    ]
    if servers:
        for at, (one, _) in enumerate(steps):
            server = servers.get(one["consumer_uuid"], {})
            rows[at] += (
                server.get("name") or "-",
                ("to" in one and migration(server.get("migration"), server.get("reboot"))) or "-",
            )
    if rows:
        terminal.table(("STEP", "CONSUMER", "TYPE", "FROM", "TO", *(("SERVER", "MIGRATION") if servers else ())), rows)
        terminal.say()


def _stuck(stuck: Sequence[Stuck], most_named: int, indent: str, servers: _Servers) -> None:
    """Under their reasons, which are long and often shared."""
    by_reason: defaultdict[str, list[Stuck]] = defaultdict(list)
    for one in stuck:
        by_reason[one["reason"]].append(one)
    for reason, alike in by_reason.items():
        terminal.say(f"{indent}{len(alike):,} {_state(alike[0])}: {reason}")
        for one in alike[:most_named]:
            name = servers.get(one["consumer_uuid"], {}).get("name") or one["consumer_type"] or "no type"
            terminal.say(f"{indent}  {one['consumer_uuid']} ({name}) on {one['from_name']}")
        if len(alike) > most_named:
            terminal.say(f"{indent}  and {len(alike) - most_named:,} more; --format json lists all", "dim")


def _state(one: Stuck) -> str:
    return "waiting" if one["waiting"] else "stuck"


def _name_options(stuck: Sequence[Stuck]) -> None:
    reasons = {one["reason"] for one in stuck}
    _notes([advice for phrase, advice in _OPTION_FOR.items() if any(phrase in reason for reason in reasons)])


def _verdict(plan: DrainPlan | RoomPlan, rest: str) -> None:
    (verdict, style), count = _VERDICTS[plan["verdict"]], len(plan["moves"])
    moves = _counted(count, "move") if count or plan["complete"] else ""
    if plan["complete"] and 0 < plan["at_least"] < count:
        moves += f" (no plan has fewer than {plan['at_least']:,})"
    details = "; ".join(filter(None, [moves, rest]))
    terminal.say(f"{verdict}: {details}" if details else verdict, style)
    _notes(plan["notes"])


def _notes(notes: Sequence[str]) -> None:
    for note in notes:
        terminal.say(note)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
