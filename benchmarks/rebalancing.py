"""Rebalancing: `defragment` beside a plain integer program, and each goal on a large fleet beside loading it."""

import itertools
import random
import time
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import fleets
import highspy
import rig
from stage import OURS, Stage

Size = tuple[int, int]
"""CPUs, and gigabytes of memory."""


class Flavor(NamedTuple):
    cells: int
    size: Size
    """Of each cell."""


class Churned(NamedTuple):
    """Two-cell hosts. Cells are numbered, and host `n` has the cells `2n` and `2n + 1`."""

    cell: Size
    free: list[Size]
    held: list[tuple[Flavor, tuple[int, ...]]]


_HOSTS, _MOVES, _SLOT = 280, (10, 50), (16, 32)
_BY_CPUS = {(1, 2): 15, (1, 4): 40, (1, 8): 20, (1, 16): 10, (1, 32): 3, (2, 4): 3, (2, 8): 3, (2, 16): 3, (2, 32): 3}
"""How common a number of cells is, with so many CPUs of each."""
_MIXES = {"CPUs bind": ((44, 180), {2: 1}), "memory binds too": ((44, 128), {2: 5, 4: 3, 1: 2})}
"""A cell's size, and how common each number of gigabytes for a CPU is."""
_SECONDS_FOR_THE_PROGRAM = 60
_GOALS: list[dict[str, Any]] = [
    {"goal": "defragment", "request": "resources=VCPU:48,MEMORY_MB:196608"},
    {"goal": "consolidate"},
    {"goal": "balance"},
    {"goal": "repair"},
]
_MOST_LOADS, _MOST_MB = 10, 500


def measure_defragment(stage: Stage) -> None:
    request = f"resources_C=VCPU:{_SLOT[0]},MEMORY_MB:{_SLOT[1] * 1024}"
    for name, (cell, ratios) in _MIXES.items():
        books = _churned(int(_HOSTS * stage.scale), cell, ratios, random.Random(stage.seed))
        print(f"{name}: {len(books.held):,} consumers of {len({flavor for flavor, _ in books.held})} flavors")
        with rig.serve(OURS, stage.database(OURS, _as_rows(books, stage.seed))) as server:
            server.timed("POST", "/plans/rebalance", {"goal": "defragment", "request": request, "max_moves": 1})
            for moves in _MOVES:
                plan, ours = _planned(server, {"goal": "defragment", "request": request, "max_moves": moves})
                found, bound, theirs = _plain_program(books, moves)
                gain, best = plan["after"] - plan["before"], found - plan["before"]
                verdict = stage.judge(f"defragment, {name}, {moves}", gain >= 0.95 * best and ours < theirs)
                print(
                    f"  {moves} moves: gains {gain} (at best {plan['at_best'] - plan['before']}) in {ours:.1f} s; "
                    f"the plain program {best} (at best {bound - plan['before']}) in {theirs:.1f} s; "
                    f"{gain / max(best, 1):.0%} of its gain in {ours / theirs:.2f}x its time{verdict}",
                    flush=True,
                )


def measure_large(stage: Stage) -> None:
    fleet = _unlike(int(10_000 * stage.scale), stage.seed)
    print(f"{len(fleet.roots):,} hosts with {len(fleet.rows['consumers']):,} consumers")
    url = stage.database(OURS, fleet)
    for body in _GOALS:
        with rig.serve(OURS, url) as server:
            # The first refusal only starts the process for plans. The second comes once that has loaded the fleet.
            assert server.call("POST", "/plans/drain", {}).status == 400
            start = server.cpu_seconds(with_background=True)
            assert server.call("POST", "/plans/drain", {"hosts": [fleet.uuid()]}).status == 400
            loading = server.cpu_seconds(with_background=True) - start
            plan, cost = _planned(server, body)
            cost += loading
            memory = server.peak_memory_mb()
        verdict = stage.judge(f"large {body['goal']}", cost <= _MOST_LOADS * loading and memory < _MOST_MB)
        print(
            f"{body['goal']:12}{len(plan['moves'])} moves, from {plan['before']:g} to {plan['after']:g} "
            f"(at best {plan['at_best']:g}); {cost:.1f} s of CPU, {cost / loading:.1f}x the {loading:.2f} s of loading "
            f"(at most {_MOST_LOADS}); {memory} MB{verdict}",
            flush=True,
        )


def _planned(server: rig.Server, body: dict[str, Any]) -> tuple[dict[str, Any], float]:
    """Returns a plan, and the CPU seconds that it cost."""
    before = server.cpu_seconds(with_background=True)
    plan = server.timed("POST", "/plans/rebalance", body)[1].json
    return plan, server.cpu_seconds(with_background=True) - before


def _churned(hosts: int, cell: Size, ratios: dict[int, int], draw: random.Random) -> Churned:
    """Consumers arrive at random hosts, and others leave whenever less than a tenth of the CPUs is free."""
    books = Churned(cell, [cell] * (2 * hosts), [])
    weights = {
        Flavor(cells, (cpus, cpus * ratio)): often * share
        for ((cells, cpus), often), (ratio, share) in itertools.product(_BY_CPUS.items(), ratios.items())
    }

    def book(flavor: Flavor, cells: tuple[int, ...], sign: int) -> None:
        for at in cells:
            books.free[at] = books.free[at][0] - sign * flavor.size[0], books.free[at][1] - sign * flavor.size[1]

    for flavor in draw.choices(list(weights), list(weights.values()), k=40 * hosts):
        for cells in (way for host in draw.sample(range(hosts), min(hosts, 40)) for way in _ways(flavor, host)):
            if all(books.free[at][axis] >= flavor.size[axis] for at in cells for axis in (0, 1)):
                books.held.append((flavor, cells))
                book(flavor, cells, 1)
                break
        while sum(cpus for cpus, _ in books.free) < 0.1 * len(books.free) * cell[0]:
            book(*books.held.pop(draw.randrange(len(books.held))), -1)
    return books


def _ways(flavor: Flavor, host: int) -> list[tuple[int, ...]]:
    return list(itertools.combinations((2 * host, 2 * host + 1), flavor.cells))


def _as_rows(books: Churned, seed: int) -> fleets.Fleet:
    fleet, ids = fleets.Fleet(seed), []
    for number in range(len(books.free) // 2):
        host, sizes = fleet.provider(f"host{number}"), _amounts(books.cell)
        ids += [fleet.provider(f"host{number}-{at}", host, ["HW_NUMA_ROOT"], (), **sizes) for at in (0, 1)]
    for flavor, cells in books.held:
        fleet.consume(*(ids[at] for at in cells), **_amounts(flavor.size))
    return fleet


def _amounts(size: Size) -> dict[str, int]:
    return {"VCPU": size[0], "MEMORY_MB": size[1] * 1024}


def _plain_program(books: Churned, moves: int) -> tuple[int, int, float]:
    """Returns the most slots that HiGHS finds, its bound, and its CPU seconds. The moves need not have any order.

    The program counts, for each flavor and each place, how many arrive and how many leave.
    """
    solver, present = highspy.Highs(), Counter(books.held)  # type: ignore[no-untyped-call]
    solver.silent()
    solver.setOptionValue("threads", 1)
    solver.setOptionValue("time_limit", _SECONDS_FOR_THE_PROGRAM)
    rows: defaultdict[Any, dict[int, int]] = defaultdict(dict)

    def variable(most: int, gain: int, cells: tuple[int, ...], size: Size, *terms: tuple[Any, int]) -> None:
        column = solver.getNumCol()
        solver.addVariable(0, most, -gain, highspy.HighsVarType.kInteger)
        for row, factor in [*terms, *(((at, axis), size[axis]) for at in cells for axis in (0, 1))]:
            rows[row][column] = factor

    flavors = sorted({flavor for flavor, _ in present})
    for at in range(len(books.free)):
        variable(books.cell[0] // _SLOT[0], 1, (at,), _SLOT)
    for flavor, host in itertools.product(flavors, range(len(books.free) // 2)):
        for cells in _ways(flavor, host):
            variable(books.cell[0] // flavor.size[0], 0, cells, flavor.size, (flavor, 1))
            if count := present[flavor, cells]:
                variable(count, 0, cells, (-flavor.size[0], -flavor.size[1]), (flavor, -1), ("moves", 1))
    limits: dict[Any, tuple[float, float]] = {"moves": (0, moves), **dict.fromkeys(flavors, (0, 0))}
    limits |= {(at, axis): (-highspy.kHighsInf, free[axis]) for at, free in enumerate(books.free) for axis in (0, 1)}
    for row, terms in rows.items():
        solver.addRow(*limits[row], len(terms), list(terms), list(terms.values()))
    start = time.process_time()
    solver.run()
    info = solver.getInfo()
    return round(-info.objective_function_value), int(0.01 - info.mip_dual_bound), time.process_time() - start


def _unlike(hosts: int, seed: int) -> fleets.Fleet:
    """Hosts of random sizes with consumers of some hundred sizes. One host in a hundred has had its CPUs cut."""
    fleet = fleets.Fleet(seed)
    draw = fleet.random
    for number in range(hosts):
        left = total = draw.randint(48, 160), draw.randint(200, 900)
        sizes = []
        for size in ((draw.choice([1, 2, 4, 8, 12, 16]), draw.randint(2, 64)) for _ in range(draw.randint(6, 16))):
            if size[0] <= left[0] and size[1] <= left[1]:
                left = left[0] - size[0], left[1] - size[1]
                sizes.append(size)
        cpus = total[0] if number % 100 else max(16, total[0] - left[0] - 4)
        host = fleet.provider(f"host{number}", None, (), (), **_amounts((cpus, total[1])))
        for size in sizes:
            fleet.consume(host, **_amounts(size))
    return fleet
