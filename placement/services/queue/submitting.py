"""Places a claim or a cluster at once, or puts it into the line if it may wait."""

import contextlib
import uuid
from collections.abc import Callable
from typing import TypeVar

from placement.db.database import Database
from placement.model.claims import ClaimOrder, ClaimState
from placement.model.errors import NotFound, Unavailable
from placement.model.records import Owner
from placement.services.clusters import changes
from placement.services.clusters.changes import ClusterState
from placement.services.clusters.planning import ClusterDraft
from placement.services.context import Context
from placement.services.queue import waiting
from placement.services.queue.admission import MustWait, Ticket
from placement.services.scheduling import claiming, lookup

Result = TypeVar("Result")

_ATTEMPTS = 4


def claim(database: Database, context: Context, order: ClaimOrder, ticket: Ticket) -> tuple[ClaimState, bool]:
    """Returns the claim, which may be waiting, and whether this call created it."""
    if ticket.may_wait:
        order = order._replace(consumer_uuid=order.consumer_uuid or str(uuid.uuid4()))

    def show() -> tuple[ClaimState, bool]:
        return database.read(lookup.show, context, order.consumer_uuid or "", _of(order.owner)), True

    return _submit(database, context, order, ticket, lambda: claiming.claim(database, context, order, ticket), show)


def cluster(database: Database, context: Context, draft: ClusterDraft, ticket: Ticket) -> ClusterState:
    def show() -> ClusterState:
        return database.read(changes.show, context, draft.owner.project_id, draft.name, _of(draft.owner))

    return _submit(database, context, draft, ticket, lambda: changes.create(database, context, draft, ticket), show)


def _submit(
    database: Database,
    context: Context,
    asked: ClaimOrder | ClusterDraft,
    ticket: Ticket,
    place: Callable[[], Result],
    show: Callable[[], Result],
) -> Result:
    for _ in range(_ATTEMPTS):
        try:
            return place()
        except MustWait as wait:
            amounts = wait.amounts
        if database.write(waiting.join, context, asked, amounts, ticket.is_member):
            # The job is stored, so the answer must say so even if the line cannot be served just now.
            with contextlib.suppress(Unavailable):
                context.advance_line()
            try:
                return show()
            except NotFound:
                raise Unavailable("The request joined the line, but another request withdrew it at once.") from None
    raise Unavailable(
        f"The request conflicted {_ATTEMPTS} times with other requests that have the same name. Try again."
    )


def _of(owner: Owner) -> Callable[[Owner], bool]:
    return lambda one: one.project_id == owner.project_id
