"""Empties hosts: the largest residents first, each to the tightest host; and where that sticks, exactly, near by."""

import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

from placement.engine.planners import neighbourhoods
from placement.engine.scheduler.exact import Bounds, Scope, rearrange
from placement.engine.state.state import Board
from placement.engine.state.workloads import Resident, ResidentsOn, own_amounts
from placement.model.tree import Tree

_AT_A_TIME = 6
"""Stuck residents in one program."""
_TARGETS, _RECEIVERS, _BYSTANDERS = 4, 2, 16
"""Hosts for each stuck resident; for each sort that may be displaced; and others to which something has been moved."""
_FRUITLESS_ROUNDS = 6


class Drained(NamedTuple):
    """The moves are on the board."""

    stuck: Sequence[Resident]
    is_impossible: bool
    at_least: int


def drain(board: Board, movers: Sequence[Resident], residents_on: ResidentsOn | None) -> Drained:
    """Without `residents_on`, nobody but the movers is moved."""
    movers = sorted(movers, key=board.size, reverse=True)
    free = [one for one in movers if not one.pinned]
    if not (stuck := _move_directly(board, free)):
        return Drained(_unplanned(board, movers), False, len(movers))
    hopeless = {one for one in stuck if is_hopeless(board, one)}
    free = [one for one in free if one not in hopeless]
    is_impossible = bool(hopeless or board.doomed_ties(free)) or exceeds_the_fleet(board, free)
    at_least = len(movers)
    if hosts := neighbourhoods.all_open_hosts(board):
        if bounds := _solve_whole(board, free, hosts, residents_on):
            is_impossible |= bounds.movers < len(free)
            at_least += 0 if is_impossible else bounds.other_moves
    else:
        draw = random.Random(0)
        for others_on in [None, residents_on] if residents_on else [None]:
            _improve(board, free, others_on, draw, 1 if is_impossible else _FRUITLESS_ROUNDS)
    board.keep_what_has_an_order()
    return Drained(_unplanned(board, movers), is_impossible and not board.budget.exhausted, at_least)


def is_hopeless(board: Board, resident: Resident) -> bool:
    """Whether no open host would have room for it even if all of them were empty."""
    pools = [pool.provider for pool in board.snapshot.pools]
    for host in filter(board.is_open, board.rooms.nearest(resident.request)):
        stocks = ((one.id, name, stock) for one in (*host.providers, *pools) for name, stock in one.stocks.items())
        emptied = {(number, name): max(0, stock.capacity) + stock.used for number, name, stock in stocks}
        is_admitted = all(tie.admits(tie.domain_of(host)) for tie in resident.ties)
        if is_admitted and any(board.places(resident, host, emptied)):
            return False
    return True


def exceeds_the_fleet(board: Board, movers: Sequence[Resident]) -> bool:
    asked = own_amounts(movers)
    for provider in (one for host in board.closed for one in host.providers):
        asked.update({name: stock.free for name, stock in provider.stocks.items() if name in asked})
    return board.rooms.fleet_lacks(asked)


def _move_directly(board: Board, movers: Sequence[Resident]) -> list[Resident]:
    """A tie may allow a move once another has been made, so those that have one get more turns."""
    stuck, refused = [], set()
    for one in movers:
        if one.sort in refused or not board.move_to_first(one, board.rooms.tightest(one.request)):
            stuck.append(one)
            refused |= set() if one.ties else {one.sort}
    tied = [one for one in stuck if one.ties]
    if tied and len(stuck) < len(movers):
        _move_directly(board, tied)
    return _unplanned(board, stuck)


def _unplanned(board: Board, residents: Sequence[Resident]) -> list[Resident]:
    return [one for one in residents if one not in board.planned]


def _solve_whole(
    board: Board, movers: Sequence[Resident], hosts: Sequence[Tree], residents_on: ResidentsOn | None
) -> Bounds | None:
    if not _unplanned(board, movers):
        return None
    _, bounds = _replan(board, Scope(movers, hosts), list(board.planned), thoroughly=True)
    if not (residents_on and _unplanned(board, movers)):
        return bounds
    scope = Scope(movers, hosts, [one for one in residents_on(board.snapshot.trees) if one.host not in board.closed])
    return _replan(board, scope, list(board.planned), thoroughly=True)[1]


def _improve(
    board: Board, movers: Sequence[Resident], residents_on: ResidentsOn | None, draw: random.Random, patience: int
) -> None:
    is_mover, fruitless = set(movers), 0
    while fruitless < patience and board.can_solve and (stuck := _unplanned(board, movers)):
        find = board.rooms.nearest if residents_on else board.rooms.at_first
        if not residents_on:
            stuck = [one for one in stuck if any(map(board.is_open, find(one.request)))]
        stuck = draw.sample(stuck, min(len(stuck), _AT_A_TIME)) if fruitless else stuck[:_AT_A_TIME]
        wider = 1 + fruitless // 2
        targets = {
            host: None
            for one in stuck
            for host in neighbourhoods.some_of(board, find(one.request), _TARGETS * wider, draw)
        }
        if not targets:
            return
        arrivals = [one for one, place in board.planned.items() if place and place.host in targets]
        others = [one for one in residents_on(list(targets)) if one not in board.planned] if residents_on else []
        used = list(dict.fromkeys(place.host for place in board.planned.values() if place))
        hosts = targets | dict.fromkeys(neighbourhoods.receivers(board, arrivals + others, _RECEIVERS * wider))
        hosts |= dict.fromkeys(draw.sample(used, min(len(used), _BYSTANDERS)))
        reopened = [one for one, place in board.planned.items() if place and place.host in hosts]
        scope = Scope(
            [*stuck, *filter(is_mover.__contains__, reopened)],
            list(hosts),
            [*others, *itertools.filterfalse(is_mover.__contains__, reopened)],
        )
        fruitless = 0 if _replan(board, scope, reopened)[0] else fruitless + 1
        _move_directly(board, _unplanned(board, movers))


def _replan(
    board: Board, scope: Scope, reopened: Sequence[Resident], thoroughly: bool = False
) -> tuple[bool, Bounds | None]:
    """Keeps what was planned unless the solver does as well. Says whether it placed more."""

    def outcome() -> tuple[int, int]:
        return -len(_unplanned(board, scope.movers)), -len(board.planned)

    before, undone = outcome(), board.take_back(reopened)
    is_ordered, bounds = rearrange(board, scope, thoroughly)
    if is_ordered and outcome() >= before:
        return outcome()[0] > before[0], bounds
    board.take_back(one for one in [*scope.movers, *scope.others] if one in board.planned)
    board.plan_all(undone)
    return False, bounds
