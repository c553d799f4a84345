"""Whether the residents of a failed domain could all go elsewhere at once, with nobody making way."""

import itertools
from collections import Counter
from collections.abc import Sequence, Set
from typing import NamedTuple

from placement.engine.constraints.ties import Tie
from placement.engine.planners import drain as draining
from placement.engine.planners import reasons
from placement.engine.scheduler.exact import Program, Scope
from placement.engine.state.state import Board
from placement.engine.state.workloads import Request, Resident
from placement.model.tree import Tree

_REMEMBERED = 8
_HOSTS_IN_A_PROOF = 200
_NODES = 500


class Survival(NamedTuple):
    survives: bool | None
    stuck: Sequence[tuple[Resident, str]]


class Failures:
    """Tries one after another on one board, which it leaves as it was."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._roomiest: dict[Request, list[Tree]] = {}
        self._is_all: set[Request] = set()
        """Those for which no other host ever has room."""

    def of(self, hosts: Sequence[Tree], residents: Sequence[Resident]) -> Survival:
        board = self._board
        board.closed = set(hosts)
        try:
            movers = sorted(residents, key=board.size, reverse=True)
            if doomed := board.doomed_ties(movers):
                return Survival(False, self._stuck_by(doomed, movers))
            stuck = [one for one in movers if one.pinned or not self._move(one)]
            return self._harder(movers, stuck) if stuck else Survival(True, [])
        finally:
            board.take_back(board.planned)

    def _move(self, resident: Resident) -> bool:
        """In a fleet with room to spare, the hosts that served a request before nearly always serve it again."""
        board, request = self._board, resident.request
        if request not in self._roomiest:
            hosts = self._roomiest[request] = list(itertools.islice(board.rooms.at_first(request), _REMEMBERED))
            if len(hosts) < _REMEMBERED:
                self._is_all.add(request)
        moved = board.move_to_first(resident, self._roomiest[request], carefully=False)
        if moved or request in self._is_all:
            return moved
        roomiest = (host for host in board.rooms.roomiest(request) if host not in board.closed)
        self._roomiest[request] = list(itertools.islice(roomiest, _REMEMBERED))
        return board.move_to_first(resident, itertools.chain(self._roomiest[request], roomiest), carefully=False)

    def _stuck_by(self, doomed: Set[Tie], movers: Sequence[Resident]) -> list[tuple[Resident, str]]:
        """Their consumers are not tried, since each would be refused by host after host."""
        bound = {one: reasons.of_doomed(tie) for one in movers for tie in one.ties if tie in doomed}
        stuck = [one for one in movers if one in bound or one.pinned or not self._move(one)]
        told = reasons.Reasons(self._board)
        return [(one, bound.get(one) or told.of(one)) for one in stuck]

    def _harder(self, movers: Sequence[Resident], stuck: Sequence[Resident]) -> Survival:
        board, free = self._board, [one for one in movers if not one.pinned]
        told = reasons.Reasons(board)
        found = [(one, told.of(one)) for one in stuck]
        board.take_back(board.planned)
        if board.budget.exhausted or self._is_refuted(free, [one for one in stuck if not one.pinned]):
            return Survival(None if board.budget.exhausted else False, found)
        drained = draining.drain(board, movers, None)
        if not drained.stuck:
            return Survival(True, [])
        told = reasons.Reasons(board)
        found = [(one, told.of(one)) for one in drained.stuck]
        board.take_back(board.planned)
        return Survival(False if drained.is_impossible or self._has_no_solution(free) else None, found)

    def _is_refuted(self, movers: Sequence[Resident], stuck: Sequence[Resident]) -> bool:
        """One of them has no host even as the first to go, and no other's move could give it one."""
        board, ties = self._board, Counter(tie for one in movers for tie in one.ties)
        on_pools = sum([bool(one.pooled) for one in movers])
        for one in {one.sort: one for one in stuck}.values():
            hosts = self._roomiest[one.request] if one.request in self._is_all else board.rooms.at_first(one.request)
            if on_pools > bool(one.pooled):  # another's move may free a pool
                if not any(map(board.is_open, hosts)):
                    return True
            elif not any(board.hosts_with_room(one, hosts, heeding_ties=all(ties[tie] == 1 for tie in one.ties))):
                return True
        return draining.exceeds_the_fleet(board, movers)

    def _has_no_solution(self, movers: Sequence[Resident]) -> bool:
        """Even for those alone that have few hosts to choose from."""
        board, choosy = self._board, set()
        hosts: dict[Tree, None] = {}
        for request in dict.fromkeys(one.request for one in movers):
            own = list(itertools.islice(filter(board.is_open, board.rooms.at_first(request)), _HOSTS_IN_A_PROOF + 1))
            if len(hosts.keys() | own) <= _HOSTS_IN_A_PROOF:
                hosts |= dict.fromkeys(own)
                choosy.add(request)
        kept = [one for one in movers if one.request in choosy]
        if any(one.ties or one.pooled for one in movers if one.request not in choosy):
            return False  # their moves could help the others
        solved = Program(board, Scope(kept, list(hosts))).solve(_NODES)
        return bool(solved and solved.bounds and solved.bounds.movers < len(kept))
