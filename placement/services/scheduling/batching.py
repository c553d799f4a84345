"""Lets claims share a commit: those of one batch, and those that reach one worker at the same time.

A claim that is not plainly granted there is made alone, so its answer is always the one that it would get by itself.
"""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumers
from placement.model.claims import ClaimState
from placement.model.errors import InDoubt, PlacementError, Unavailable
from placement.model.jobs import NO_TERMS
from placement.services.commit import commit
from placement.services.context import Context
from placement.services.scheduling.proposal import ClaimProposal, Request

Granted = tuple[ClaimState, bool]
"""A claim, and whether this call created it."""
Alone = Callable[[Request], Granted]
"""Makes one claim in a commit of its own."""

_MOST_PER_COMMIT = 128
"""More would keep other writers waiting for the locks."""
_PATIENCE_SECONDS = 0.05
"""For so long a claim waits for its worker's commit in progress to end. Then it goes ahead by itself."""
_NOT_TRIED = "The claim was not tried, because the service failed at an earlier claim of the batch."


class _MustGoAlone(Exception):
    """The first of the claims is not plainly granted."""


def claim_each(
    database: Database, context: Context, requests: Sequence[Request], alone: Alone
) -> list[Granted | Exception]:
    """Makes claims in their order, and returns the outcome of each. It ends at the first for which the service fails.

    It raises nothing, since the caller must learn of the claims that have been committed.
    """
    outcomes: list[Granted | Exception] = []
    most = _MOST_PER_COMMIT
    while len(outcomes) < len(requests):
        some = requests[len(outcomes) : len(outcomes) + most]
        try:
            states = _claim_together(database, context, some)
        except Exception as error:
            outcomes += [error] * len(some)
            break
        try:
            outcomes += [(state, True) for state in states] or [alone(some[0])]
        except Exception as error:
            outcomes.append(error)
            if isinstance(error, Unavailable) or not isinstance(error, PlacementError):
                break
        # One claim can spoil the commit of all before it, so after a failure fewer are tried together.
        most = min(2 * most, _MOST_PER_COMMIT) if states else max(2, most // 2)
    return outcomes + [Unavailable(_NOT_TRIED)] * (len(requests) - len(outcomes))


class Arrivals:
    """The claims that a worker's threads are making. The thread whose turn it is commits all that have arrived."""

    def __init__(self, database: Database, context: Context) -> None:
        self._database, self._context = database, context
        self._turn, self._lock = threading.Lock(), threading.Lock()
        self._waiting: dict[Future[ClaimState | None], Request] = {}

    def claim(self, request: Request, alone: Alone) -> Granted:
        """Makes a claim, and returns once it is committed. The request must name its actor."""
        if not _may_share(request):
            return alone(request)
        own: Future[ClaimState | None] = Future()
        with self._taking(own, request) as taken:
            if len(taken) == 1:
                return alone(request)
            if taken:
                self._commit(taken)
        return (state, True) if (state := own.result()) else alone(request)

    @contextlib.contextmanager
    def _taking(
        self, own: Future[ClaimState | None], request: Request
    ) -> Iterator[dict[Future[ClaimState | None], Request]]:
        """Waits for the turn, and gives the claims that this thread must make: none if another has taken its own."""
        with self._lock:
            self._waiting[own] = request
        has_turn = self._turn.acquire(timeout=_PATIENCE_SECONDS)
        try:
            with self._lock:
                futures = [] if own not in self._waiting else list(self._waiting) if has_turn else [own]
                taken = {one: self._waiting.pop(one) for one in futures}
            yield taken
        finally:
            if has_turn:
                self._turn.release()

    def _commit(self, taken: dict[Future[ClaimState | None], Request]) -> None:
        try:
            states = _claim_together(self._database, self._context, list(taken.values())[:_MOST_PER_COMMIT])
        except BaseException as error:
            for future in taken:
                future.set_exception(error)
        else:
            for future, state in itertools.zip_longest(taken, states):
                future.set_result(state)


def _claim_together(database: Database, context: Context, requests: Sequence[Request]) -> list[ClaimState]:
    """Makes as many claims from the front as can share one commit. Returns none if the first must be made alone.

    The only `PlacementError` that it raises is `InDoubt`. After any other, nothing has been written.
    """
    if len(requests := list(itertools.takewhile(_may_share, requests))) < 2:
        return []

    def propose(tx: Transaction, spares: int) -> ClaimProposal:
        proposal = ClaimProposal(tx, context, requests[0], spares)
        new = _while_new(tx, requests, proposal.gate.finds_waiting)
        if not (next(new, None) and proposal.decide_first(tx)):
            raise _MustGoAlone
        with contextlib.suppress(PlacementError):
            all(proposal.decide_next(tx, request) for request in new)
        proposal.add_spares()
        return proposal

    try:
        return commit(database, propose)
    except InDoubt:
        raise
    except (_MustGoAlone, PlacementError):
        return []


def _may_share(request: Request) -> bool:
    """Returns whether a claim is no job. A job changes what the line and the reservations allow the next claim."""
    return request.order.terms == NO_TERMS and not request.ticket.may_wait


def _while_new(tx: Transaction, requests: Sequence[Request], is_waiting: Callable[[str], bool]) -> Iterator[Request]:
    """Yields the requests before the first whose consumer exists, waits in the line, or is named by an earlier one."""
    named = [one.order.consumer_uuid for one in requests if one.order.consumer_uuid]
    taken = {one.consumer_uuid for one in consumers.allocations_of(tx, named)}
    for request in requests:
        if uuid := request.order.consumer_uuid:
            if uuid in taken or is_waiting(uuid):
                return
            taken.add(uuid)
        yield request
