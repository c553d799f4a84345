"""Why a resident is stuck, in words that say what to change."""

import itertools
from collections.abc import Hashable

from placement.engine.constraints.ties import Tie
from placement.engine.explain.constraints import constraints_of
from placement.engine.planners.drain import is_hopeless
from placement.engine.state.state import Board
from placement.engine.state.workloads import Resident
from placement.model.names import DISABLED_TRAIT
from placement.model.phrases import listed

_HOSTS_ASKED = 200


class Reasons:
    """On the board as it is, with the moves that could be made."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._known: dict[Hashable, str] = {}

    def of(self, resident: Resident) -> str:
        key = resident.sort, resident.ties and resident.host
        if not (resident.pinned or key in self._known):
            self._known[key] = self._found(resident)
        return resident.pinned or self._known[key]

    def _found(self, resident: Resident) -> str:
        board = self._board
        objectors: dict[str, None] = {}
        for host in itertools.islice(board.rooms.roomiest(resident.request), _HOSTS_ASKED):
            tie = board.books.objector(resident, host)
            if tie and tie.name not in objectors and any(board.hosts_with_room(resident, [host], heeding_ties=False)):
                objectors[tie.name] = None
        if objectors:
            return f"every other host with room would break {' or '.join(objectors)}"
        needs = _in_words(resident)
        if is_hopeless(board, resident):
            within = "".join(f" under {tie.name}" for tie in resident.ties[-1:] if not tie.counts_hosts)
            return f"no other host in service{within} could hold {needs}, even if it were empty"
        nearest = next(filter(board.is_open, board.rooms.nearest(resident.request)))
        after = " once the others have moved" if board.planned else ""
        return f"no other host has room for {needs}{after}; {nearest.root.name} comes nearest"


def of_doomed(tie: Tie) -> str:
    return f"no way to move everything here keeps {tie.name}"


def _in_words(resident: Resident) -> str:
    request = resident.request
    amounts = ",".join(f"{name}:{amount}" for name, amount in sorted(request.amounts.items()))
    conditions = [one for one in constraints_of(request.query.as_written()) if one.names != (DISABLED_TRAIT,)]
    words = [str(one) for one in conditions if one.key != "resources"]
    if request.is_shape:  # whose suffixes would mean nothing to its owner
        words = [name for one in conditions if one.key not in ("resources", "same_subtree") for name in one.names]
        words += ["its parts under one cell"] * bool(request.query.same_subtree)
    return f"{amounts} with {listed(list(dict.fromkeys(words)))}" if words else amounts
