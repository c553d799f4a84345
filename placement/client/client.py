"""A method for each route."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, Self, TypedDict, Unpack, cast
from uuid import uuid4

from placement.client import leaks
from placement.client.discovery import find_endpoint
from placement.client.documents import (
    Aggregate,
    Allocation,
    AllocationCandidates,
    AppliedMoves,
    Capacity,
    Claim,
    ClaimPreview,
    Cluster,
    ClusterSpec,
    ClusterSummaries,
    Constraints,
    Consumer,
    ConsumerConstraints,
    Cordon,
    DrainPlan,
    Event,
    EventPage,
    Eviction,
    Explanation,
    FleetChanges,
    HeldMove,
    LightTree,
    Matches,
    MatchKind,
    Move,
    NodeGroup,
    NodeGroupSpec,
    NodeGroupSummaries,
    NodeGroupTotals,
    Provider,
    QueuePage,
    Quota,
    RebalanceGoal,
    RebalancePlan,
    RefusalPage,
    Reservation,
    ReservationPage,
    RollingPlan,
    RoomPlan,
    Survival,
    Tree,
    UsageHistory,
)
from placement.client.errors import ClientError, Conflict, Invalid, NotFound, Unavailable, refusal
from placement.client.keywords import (
    ClaimOptions,
    ClaimSpec,
    ConsumerFilters,
    EventFilters,
    PlanOptions,
    ReservationOptions,
    SummaryFilters,
)
from placement.client.leaks import Leaks
from placement.client.lease import Lease, held
from placement.client.targets import target
from placement.client.tenure import Tenure, wait_for_turn

_EVENTS_PER_PAGE = 1000
_POLL_SECONDS = 1


class Candidates(AllocationCandidates):
    truncated: NotRequired[str]
    """The header Placement-Truncated: why the server stopped early, if it did."""


class NodeGroupListing(TypedDict):
    node_groups: list[NodeGroup]
    totals: NodeGroupTotals


class Client:
    """Calls one server. Threads may share it, and every failure is a `ClientError`.

    A query or request is the query string of /allocation_candidates, such as `resources=VCPU:4&required=CUSTOM_FAST`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        cloud: str | None = None,
        timeout: float = 60,
        retries: int = 3,
    ) -> None:
        """What is not given comes from PLACEMENT_URL, PLACEMENT_TOKEN and OS_CLOUD, as for the command.

        `cloud` names one in clouds.yaml. `timeout` is how many seconds each attempt waits for the server, and
        `retries` how many more attempts a call gets if it is safe to repeat.
        """
        from placement.client.transport import Transport  # requests is slow to load, and some commands call nothing

        if not 0 < timeout < float("inf") or retries < 0:
            raise Invalid("timeout must be a positive number of seconds, and retries 0 or more.")
        self._http = Transport(find_endpoint(url, token, cloud, timeout), timeout, retries)

    @property
    def url(self) -> str:
        return self._http.url

    def close(self) -> None:
        """Closes idle connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Questions

    def candidates(self, query: str, *, limit: int | None = None) -> Candidates:
        response = self._http.send("GET", target("allocation_candidates", query=query, limit=limit), repeatable=True)
        answer: Candidates = self._http.json_of(response)
        if cause := response.headers.get("Placement-Truncated"):
            answer["truncated"] = cause
        return answer

    def explain(self, query: str) -> Explanation:
        return cast(Explanation, self._http.get(target("allocation_candidates", "explain", query=query)))

    def capacity(self, query: str, *, by: str | None = None, at: datetime | str | None = None) -> Capacity:
        """How many more such requests fit, in all and for each value of the label `by`: now, or `at` a later time."""
        path = target("allocation_candidates", "capacity", query=query, by=by, at=_moment("at", at))
        return cast(Capacity, self._http.get(path))

    def extract_query(self, text: str) -> str:
        """The query in a URL or a log line, as the commands read it. Raises `Invalid` if there is none."""
        return cast(
            str, self._http.call("POST", target("queries", "extract"), {"text": text}, repeatable=True)["query"]
        )

    def search(self, text: str, *, kind: MatchKind | None = None, limit: int | None = None) -> Matches:
        """What has `text` in its name or at the start of its UUID, up to `limit` of each kind."""
        return cast(Matches, self._http.get(target("search", q=text, kind=kind, limit=limit)))

    # Claims

    def create_claim(self, request: str, *, ttl: int | None = None, **options: Unpack[ClaimOptions]) -> Claim:
        """Claims the best candidate, for `ttl` seconds or until it is released. With `wait`, see its `state`."""
        # With the consumer named here, the server knows a retry from a second claim.
        consumer = options.get("consumer_uuid") or str(uuid4())
        body = _given(request=request, ttl=ttl, **options) | {"consumer_uuid": consumer}
        try:
            return cast(Claim, self._http.call("POST", target("claims"), body, repeatable=True))
        except Unavailable as error:
            error.detail += f" If the claim was made, its consumer is {consumer}."
            raise

    def create_claims(self, claims: Iterable[str | ClaimSpec]) -> list[Claim | ClientError]:
        """Makes up to 1,000 claims in one call, as if one after another. Each is a request, or a `ClaimSpec`.

        Returns, in their order, each claim or the error that `create_claim` would have raised for it.
        """
        if isinstance(claims, str | Mapping):
            raise Invalid("create_claims takes a list of claims. For one claim, use create_claim.")
        bodies = list(map(_body_of_claim, claims))
        consumers = [str(body.setdefault("consumer_uuid", str(uuid4()))) for body in bodies]
        try:
            results = self._http.call("POST", target("claims", "batch"), {"claims": bodies}, repeatable=True)["results"]
        except Unavailable as error:
            error.detail += ' If claims were made, their consumers are among the UUIDs in error["consumer_uuids"].'
            error.error = {**error.error, "consumer_uuids": consumers}
            raise
        return [_claim_or_error(result, consumer) for result, consumer in zip(results, consumers, strict=True)]

    def preview_claim(self, request: str, *, ttl: int | None = None, **options: Unpack[ClaimOptions]) -> ClaimPreview:
        """What `create_claim` would choose and why, with the runners-up. Claims nothing."""
        body = _given(request=request, ttl=ttl, **options)
        return cast(ClaimPreview, self._post("claims", body=body, dry_run=True))

    def iter_claims(self, *, project_id: str | None = None) -> Iterator[Consumer]:
        """Yields the consumers of the running claims, and fetches pages as they are needed."""
        return (one for page in self._pages("claims", project_id=project_id) for one in page["consumers"])

    def get_claim(self, consumer_uuid: str) -> Claim:
        return cast(Claim, self._http.get(target("claims", consumer_uuid)))

    def renew_claim(
        self, consumer_uuid: str, ttl: int, *, lease_id: str | None = None, take_over: bool | None = None
    ) -> Claim:
        """Makes it expire `ttl` seconds from now. Raises `NotFound` if it has expired, or has another `lease_id`.

        To `take_over` gives it a new `lease_id`.
        """
        path, body = target("claims", consumer_uuid, "renew"), _given(ttl=ttl, lease_id=lease_id, take_over=take_over)
        return cast(Claim, self._http.call("POST", path, body, repeatable=True))

    def resize_claim(self, consumer_uuid: str, request: str) -> Claim:
        """Gives a claim another request on its host. Raises `NoRoom` or `Conflict`, and then changes nothing."""
        path = target("claims", consumer_uuid, "resize")
        return cast(Claim, self._http.call("POST", path, {"request": request}, repeatable=True))

    def release_claim(self, consumer_uuid: str, *, lease_id: str | None = None) -> None:
        """Raises `NotFound` if it has expired, or has another `lease_id`."""
        self._http.delete(target("claims", consumer_uuid, lease_id=lease_id))

    @contextlib.contextmanager
    def lease(
        self,
        request: str | ClusterSpec,
        *,
        ttl: int,
        wait_timeout: float | None = None,
        on_wait: Callable[[Claim | Cluster], object] | None = None,
        **options: Unpack[ClaimOptions],
    ) -> Iterator[Lease]:
        """Holds a claim, or a cluster, for the length of a `with` block, and renews it from a thread.

        If this process dies, the room is free after `ttl` seconds. If the lease is lost, the block is not interrupted:
        it can ask the `Lease`, and `LeaseLost` is raised when it ends.

        With `wait`, the block begins when its turn has come. `on_wait` is told each new position or reason. After
        `wait_timeout` seconds it leaves the line, and raises `NoRoom`.
        """
        if not isinstance(ttl, int):
            raise Invalid(f"A lease needs a ttl in whole seconds, not {ttl!r}.")
        if wait_timeout is not None and not wait_timeout >= 0:
            raise Invalid(f"wait_timeout must be 0 or more seconds, not {wait_timeout!r}.")
        if wait_timeout is not None:
            options.setdefault("wait", True)
        asked_at = time.monotonic()
        work: Claim | Cluster
        renew: Callable[..., Claim | Cluster]
        if isinstance(request, Mapping):
            work = self.create_cluster(cast(ClusterSpec, {**request, **_given(ttl=ttl, **options)}))
            renew = functools.partial(self.renew_cluster, work["name"], project_id=work["project_id"])
        else:
            work = self.create_claim(request, ttl=ttl, **options)
            renew = functools.partial(self.renew_claim, work["consumer_uuid"])
        # A claim that existed keeps its old expiry, and one that was slow to make has used up much of its own.
        is_new = not options.get("consumer_uuid") and time.monotonic() - asked_at <= ttl / 2
        if not is_new:
            asked_at = time.monotonic()
            work = renew(ttl, take_over=True)
        tenure = Tenure.of(self._http, work, ttl)
        if work.get("state") == "waiting":
            (work, asked_at), is_new = wait_for_turn(tenure, work, wait_timeout, on_wait), False
        with held(tenure, work, asked_at, is_new) as lease:
            yield lease

    # Quotas and the line

    def set_quota(
        self,
        project_id: str,
        limit: Mapping[str, int],
        *,
        guaranteed: Mapping[str, int] | None = None,
        max_priority: int | None = None,
    ) -> Quota:
        """Replaces a project's whole quota. A class that `guaranteed` lacks is guaranteed up to its limit."""
        body = _given(limit=dict(limit), guaranteed=dict(guaranteed or {}), max_priority=max_priority)
        return cast(Quota, self._http.call("PUT", target("quotas", project_id), body, repeatable=True))

    def get_quota(self, project_id: str) -> Quota:
        return cast(Quota, self._http.get(target("quotas", project_id)))

    def list_quotas(self) -> list[Quota]:
        return cast(list[Quota], self._http.get(target("quotas"))["quotas"])

    def delete_quota(self, project_id: str) -> None:
        self._http.delete(target("quotas", project_id))

    def list_queue(
        self, *, project_id: str | None = None, limit: int | None = None, offset: int | None = None
    ) -> QueuePage:
        """Returns one page of the claims and clusters that wait, in the order of the line."""
        return cast(QueuePage, self._http.get(target("queue", project_id=project_id, limit=limit, offset=offset)))

    # Reservations

    def create_reservation(
        self,
        request: str,
        *,
        start: datetime | str | None = None,
        end: datetime | str | None = None,
        dry_run: bool = False,
        **options: Unpack[ReservationOptions],
    ) -> Reservation:
        """Books room from `start`, or from now, until `end` or for `duration` seconds.

        If that cannot be had, it raises `NoRoom` or `OverQuota`, whose `earliest_start` says when it could.
        """
        body = _given(request=request, start=_moment("start", start), end=_moment("end", end), **options)
        return cast(Reservation, self._post("reservations", body=body, dry_run=dry_run))

    def get_reservation(self, reservation_uuid: str) -> Reservation:
        return cast(Reservation, self._http.get(target("reservations", reservation_uuid)))

    def list_reservations(
        self, *, project_id: str | None = None, limit: int | None = None, offset: int | None = None
    ) -> ReservationPage:
        """Returns one page of the reservations that have not ended, in the order of their starts."""
        path = target("reservations", project_id=project_id, limit=limit, offset=offset)
        return cast(ReservationPage, self._http.get(path))

    def delete_reservation(self, reservation_uuid: str) -> None:
        """Gives a reservation up. The claims and clusters that run in it end with it."""
        self._http.delete(target("reservations", reservation_uuid))

    # Constraints

    def get_constraints(self, consumer_uuid: str) -> ConsumerConstraints:
        """Returns any consumer's constraints, with the `violations` that it has where it is now."""
        return cast(ConsumerConstraints, self._http.get(target("consumers", consumer_uuid, "constraints")))

    def find_constraints(self, consumer_uuid: str) -> Constraints | None:
        """Returns a consumer's constraints as `set_constraints` takes them, or None if there is no such consumer."""
        with contextlib.suppress(NotFound):
            shown = self.get_constraints(consumer_uuid)
            return cast(
                Constraints, {name: value for name, value in shown.items() if name in Constraints.__annotations__}
            )
        return None

    def set_constraints(self, consumer_uuid: str, constraints: Constraints) -> ConsumerConstraints:
        """Replaces all of a consumer's constraints. It moves nothing."""
        path = target("consumers", consumer_uuid, "constraints")
        return cast(ConsumerConstraints, self._http.call("PUT", path, constraints, repeatable=True))

    def clear_constraints(self, consumer_uuid: str) -> None:
        self._http.delete(target("consumers", consumer_uuid, "constraints"))

    # Cordons

    def add_cordon(self, root_uuid: str, reason: str) -> Cordon:
        """Keeps new work off a host, a cell or a device, or changes the reason. `root_uuid` is that provider's."""
        path = target("cordons", root_uuid)
        return cast(Cordon, self._http.call("PUT", path, {"reason": reason}, repeatable=True))

    def remove_cordon(self, root_uuid: str) -> None:
        self._http.delete(target("cordons", root_uuid))

    def list_cordons(self) -> list[Cordon]:
        return cast(list[Cordon], self._http.get(target("cordons"))["cordons"])

    # Node groups and clusters

    def create_node_group(self, spec: NodeGroupSpec, *, dry_run: bool = False) -> NodeGroup:
        return cast(NodeGroup, self._post("node_groups", body=spec, dry_run=dry_run))

    def list_node_groups(
        self, *, name: str | None = None, cluster: str | None = None, project_id: str | None = None
    ) -> NodeGroupListing:
        """The groups of every page, and their totals."""
        pages = list(self._pages("node_groups", name=name, cluster=cluster, project_id=project_id))
        return {"node_groups": [one for page in pages for one in page["node_groups"]], "totals": pages[-1]["totals"]}

    def summarize_node_groups(self, **filters: Unpack[SummaryFilters]) -> NodeGroupSummaries:
        """One page of groups without their members: the unhealthy ones first, and then by name."""
        return cast(NodeGroupSummaries, self._http.get(target("node_groups", "summaries", **filters)))

    def get_node_group(self, uuid: str) -> NodeGroup:
        return cast(NodeGroup, self._http.get(target("node_groups", uuid)))

    def update_node_group(
        self,
        uuid: str,
        *,
        name: str | None = None,
        description: str | None = None,
        allow_shrink: bool | None = None,
        max_skew: int | None = None,
        generation: int | None = None,
    ) -> NodeGroup:
        spread = _given(max_skew=max_skew) or None
        body = _given(name=name, description=description, allow_shrink=allow_shrink, spread=spread)
        body |= _given(generation=generation)
        return cast(NodeGroup, self._http.call("PATCH", target("node_groups", uuid), body, repeatable=False))

    def scale_node_group(self, uuid: str, node_count: int, *, generation: int, dry_run: bool = False) -> NodeGroup:
        body = {"node_count": node_count, "generation": generation}
        return cast(NodeGroup, self._post("node_groups", uuid, "scale", body=body, dry_run=dry_run))

    def delete_node_group(self, uuid: str, *, generation: int | None = None) -> None:
        self._http.delete(target("node_groups", uuid, generation=generation))

    def create_cluster(self, spec: ClusterSpec, *, dry_run: bool = False) -> Cluster:
        """Places all its node groups, or none."""
        return cast(Cluster, self._post("clusters", body=spec, dry_run=dry_run))

    def summarize_clusters(self, **filters: Unpack[SummaryFilters]) -> ClusterSummaries:
        """As `summarize_node_groups`."""
        return cast(ClusterSummaries, self._http.get(target("clusters", **filters)))

    def get_cluster(self, name: str, *, project_id: str | None = None) -> Cluster:
        return cast(Cluster, self._http.get(target("clusters", name, project_id=project_id)))

    def renew_cluster(
        self,
        name: str,
        ttl: int,
        *,
        project_id: str | None = None,
        lease_id: str | None = None,
        take_over: bool | None = None,
    ) -> Cluster:
        """Renews a cluster as `renew_claim` renews a claim."""
        path = target("clusters", name, "renew", project_id=project_id)
        body = _given(ttl=ttl, lease_id=lease_id, take_over=take_over)
        return cast(Cluster, self._http.call("POST", path, body, repeatable=True))

    def delete_cluster(self, name: str, *, project_id: str | None = None, lease_id: str | None = None) -> None:
        """Releases a cluster, or withdraws it from the line. Raises `NotFound` if it has another `lease_id`."""
        self._http.delete(target("clusters", name, project_id=project_id, lease_id=lease_id))

    # Plans

    def plan_drain(
        self, hosts: Sequence[str] | None = None, *, label: str | None = None, **options: Unpack[PlanOptions]
    ) -> DrainPlan:
        """Plans the moves that empty these hosts, cells or devices, or else the hosts with the label `key=value`."""
        return cast(DrainPlan, self._plan("drain", hosts=hosts, label=label, **options))

    def plan_make_room(
        self,
        request: str | None = None,
        *,
        cluster: ClusterSpec | None = None,
        evictable: Sequence[str] = (),
        **options: Unpack[PlanOptions],
    ) -> RoomPlan:
        """Plans the moves after which the request, or else the cluster, fits.

        If no moves would do, it may evict consumers of the `evictable` types.
        """
        return cast(RoomPlan, self._plan("make_room", request=request, cluster=cluster, evictable=evictable, **options))

    def plan_rebalance(
        self,
        goal: RebalanceGoal,
        *,
        request: str | None = None,
        cluster: ClusterSpec | None = None,
        classes: Sequence[str] | None = None,
        max_moves: int | None = None,
        label: str | None = None,
        survive: str | list[str] | Literal[False] | None = None,
        **options: Unpack[PlanOptions],
    ) -> RebalancePlan:
        """Plans up to `max_moves` moves that improve the fleet, or the hosts with the label `key=value`, by a goal.

        `survive` is "host" or label keys, whose loss the fleet must go on surviving. False switches that check off.
        """
        fields = {"request": request, "cluster": cluster, "classes": classes, "max_moves": max_moves, "label": label}
        return cast(RebalancePlan, self._plan("rebalance", goal=goal, survive=survive, **fields, **options))

    def plan_rolling(
        self,
        *,
        max_hosts: int | None = None,
        label: str | None = None,
        done: Sequence[str] | None = None,
        next_wave: Sequence[str] | None = None,
        **options: Unpack[PlanOptions],
    ) -> RollingPlan:
        """Plans waves of up to `max_hosts` hosts, in which each host that is not `done` is empty once.

        With `next_wave` it plans only one wave: of these hosts, or if the list is empty, of its own choice.
        """
        fields = {"max_hosts": max_hosts, "label": label, "done": done, "next_wave": next_wave}
        return cast(RollingPlan, self._plan("rolling", **fields, **options))

    def plan_survive(self, *, label: str | list[str] | None = None, **options: Unpack[PlanOptions]) -> Survival:
        """Says whether the fleet could lose each host, or each domain of a label key or of keys from loose to tight."""
        return cast(Survival, self._plan("survive", label=label, **options))

    def plan_capacity(self, request: str, *, by: str | None = None, assuming: dict[str, Any] | None = None) -> Capacity:
        """As `capacity`, as if the fleet document `assuming` were applied."""
        return cast(Capacity, self._plan("capacity", request=request, by=by, assuming=assuming))

    def apply_moves(
        self,
        moves: Sequence[Move] = (),
        *,
        evictions: Sequence[Eviction] = (),
        constraints: Mapping[str, Constraints] | None = None,
        hold: bool = False,
    ) -> AppliedMoves:
        """Writes a plan's evictions and then its moves, all or none. `constraints` are those that the plan was given.

        A consumer that no longer exists is skipped. Raises `NoRoom` if a target is full, and `Conflict` if a consumer
        has changed or a constraint would break. With `hold`, each moved consumer keeps its old room as well, until
        `confirm_move` or `revert_move`.
        """
        body = _given(evictions=evictions, moves=moves, constraints=constraints, hold=hold or None)
        # A second attempt would take the first one's success for a conflict.
        return cast(AppliedMoves, self._http.call("POST", target("moves"), body, repeatable=False))

    def list_held_moves(self) -> list[HeldMove]:
        return cast(list[HeldMove], self._http.get(target("moves"))["moves"])

    def confirm_move(self, consumer_uuid: str) -> None:
        """Frees the old room of a held move. Raises `NotFound` if the consumer has no held move."""
        self._http.send("POST", target("moves", consumer_uuid, "confirm"), repeatable=False)

    def revert_move(self, consumer_uuid: str) -> None:
        """Frees the new room of a held move. Raises `NotFound` if the consumer has no held move."""
        self._http.send("POST", target("moves", consumer_uuid, "revert"), repeatable=False)

    def set_allocations(
        self,
        consumer_uuid: str,
        allocations: Mapping[str, Allocation],
        *,
        generation: int | None,
        project_id: str,
        user_id: str,
        consumer_type: str | None = None,
    ) -> None:
        """Replaces all that a consumer holds; `{}` releases it. Without `consumer_type`, its type stays.

        Raises `Conflict` if there is no room, or the consumer is not at `generation`, which is None for a new one.
        """
        body = {
            "allocations": dict(allocations),
            "consumer_generation": generation,
            "project_id": project_id,
            "user_id": user_id,
            "consumer_type": consumer_type or "unknown",
        }
        # A second attempt would take the first one's success for a conflict.
        self._http.send("PUT", target("allocations", consumer_uuid), body, repeatable=False)

    # Consumers and history

    def iter_consumers(
        self, *, consumer_type: str | None = None, older_than: int | None = None, **filters: Unpack[ConsumerFilters]
    ) -> Iterator[Consumer]:
        """Fetches pages as they are needed. `older_than` is in seconds."""
        pages = self._pages("consumers", consumer_type=consumer_type, older_than=older_than, **filters)
        return (consumer for page in pages for consumer in page["consumers"])

    def find_consumer(self, uuid: str) -> Consumer | None:
        """Returns a consumer, or None if it holds nothing."""
        return next(iter(self._http.get(target("consumers", uuid=uuid))["consumers"]), None)

    def list_events(
        self,
        *,
        after: str | None = None,
        latest: bool = False,
        limit: int | None = None,
        **filters: Unpack[EventFilters],
    ) -> EventPage:
        """One page, oldest first: the first events after the cursor, or with `latest` the last."""
        parameters: dict[str, Any] = {"after": after, "latest": latest or None, "limit": limit, **filters}
        page = self._http.get(target("events", **parameters))
        earlier, wanted = page.pop("earlier", None), limit or _EVENTS_PER_PAGE
        while earlier and (missing := wanted - len(page["events"])) > 0:
            parameters.update(before=earlier, limit=missing)
            older = self._http.get(target("events", **parameters))
            page["events"], earlier = older["events"] + page["events"], older.get("earlier")
        return cast(EventPage, page)

    def iter_events(
        self, *, after: str | None = None, follow: bool = False, **filters: Unpack[EventFilters]
    ) -> Iterator[Event]:
        """Every event after the cursor, once. With `follow` it waits for more, and never ends."""
        while True:
            page = self.list_events(after=after, **filters)
            yield from page["events"]
            after = page["next"]
            if not page["more"]:
                if not follow:
                    return
                time.sleep(_POLL_SECONDS)

    def list_refusals(
        self,
        *,
        request_id: str | None = None,
        since: str | None = None,
        until: str | None = None,
        project_id: str | None = None,
        limit: int | None = None,
    ) -> RefusalPage:
        """Returns the requests that found no room, newest first. `request_id` is the server's or the caller's."""
        path = target("refusals", request_id=request_id, since=since, until=until, project_id=project_id, limit=limit)
        return cast(RefusalPage, self._http.get(path))

    def usage_history(
        self, *, since: str | None = None, until: str | None = None, project_id: str | None = None
    ) -> UsageHistory:
        """Returns unit-seconds by project and class, with the interval that they cover."""
        path = target("usages", "history", since=since, until=until, project_id=project_id)
        return cast(UsageHistory, self._http.get(path))

    def find_leaks(
        self,
        live: Iterable[str],
        *,
        deleted: Mapping[str, str] | None = None,
        gone: Iterable[str] = (),
        migrations: Iterable[str] | None = None,
        trust_list: bool = False,
        listed_at: datetime | None = None,
        written_at: datetime | None = None,
        older_than: int = 3600,
        consumer_type: str | None = None,
        **filters: Unpack[ConsumerFilters],
    ) -> Leaks:
        """Finds Nova's consumers, or those of `consumer_type`, whose servers no longer exist. It changes nothing.

        `deleted` has the status of each server that Nova lists as deleted, and `gone` the consumers that you have
        checked yourself. Any other untyped consumer that is not `live` is only doubtful, unless you `trust_list`.
        `listed_at` is when the listing began, and `written_at` when its file was written.
        """
        evidence = leaks.Evidence.from_lists(
            live,
            deleted=deleted,
            gone=gone,
            migrations=migrations,
            trust_list=trust_list,
            listed_at=listed_at,
            written_at=written_at,
        )
        return judge_leaks(self, lambda _: evidence, older_than=older_than, consumer_type=consumer_type, **filters)

    def release_leaks(self, found: Leaks, *, force: bool = False, tell: Callable[[str], object] = str) -> list[str]:
        """Returns the UUIDs that were released, and tells each at once. One that has changed since is left.

        Unless forced, it refuses if there is a `doubt` of the list.
        """
        if found["doubt"] and not force:
            raise Invalid(f"Nothing was released. {found['doubt']} If the list is right, force the release.")
        released = []
        for one in found["leaked"]:
            with contextlib.suppress(Conflict):
                self.set_allocations(
                    one["uuid"], {}, generation=one["generation"], project_id=one["project_id"], user_id=one["user_id"]
                )
                released.append(one["uuid"])
                tell(one["uuid"])
        return released

    # The fleet

    def apply_fleet(self, document: dict[str, Any] | str, *, dry_run: bool = False) -> FleetChanges:
        """`document` is a fleet document, or its text in YAML."""
        return cast(FleetChanges, self._post("fleet", body=document, dry_run=dry_run))

    def export_fleet(self) -> dict[str, Any]:
        return cast(dict[str, Any], self._http.get(target("fleet")))

    def list_aggregates(self) -> list[Aggregate]:
        return cast(list[Aggregate], self._http.get(target("aggregates"))["aggregates"])

    def label_aggregate(self, uuid: str, label: str | None) -> Aggregate:
        """`label` is `key=value`, or None to take it away."""
        path = target("aggregates", uuid)
        return cast(Aggregate, self._http.call("PUT", path, {"label": label}, repeatable=True))

    def iter_trees(
        self,
        *,
        name: str | None = None,
        labels: Sequence[str] = (),
        root_labels: Sequence[str] = (),
        shared_pools: bool = True,
    ) -> Iterator[Tree]:
        """Fetches pages as they are needed. A label is `key=value`."""
        return self._trees(name=name, label=labels, root_label=root_labels, shared_pools=shared_pools)

    def iter_light_trees(
        self, *, name: str | None = None, labels: Sequence[str] = (), root_labels: Sequence[str] = ()
    ) -> Iterator[LightTree]:
        """As `iter_trees`, with each class summed over the tree."""
        return self._trees(name=name, label=labels, root_label=root_labels, detail=False)

    def get_tree(self, provider_uuid: str) -> Tree:
        """The whole tree that a provider stands in."""
        return cast(Tree, self._http.get(target("provider_trees", provider_uuid)))

    def list_providers(
        self, *, name: str | None = None, in_tree: str | None = None, required: str | None = None
    ) -> list[Provider]:
        """`required` has traits, separated by commas."""
        answer = self._http.get(target("resource_providers", name=name, in_tree=in_tree, required=required))
        return cast(list[Provider], answer["resource_providers"])

    def find_host(self, name: str) -> str | None:
        """Returns the UUID of the root provider that has this name, if there is one. A project's member may ask."""
        return next((one["uuid"] for one in self._http.get(target("hosts", name=name))["hosts"]), None)

    def list_traits(self) -> list[str]:
        return cast(list[str], self._http.get(target("traits"))["traits"])

    def get_provider(self, uuid: str) -> Provider:
        return cast(Provider, self._http.get(target("resource_providers", uuid)))

    def get_provider_allocations(self, uuid: str) -> dict[str, Allocation]:
        """What each consumer holds of this provider, by the consumer's UUID."""
        answer = self._http.get(target("resource_providers", uuid, "allocations"))
        return cast(dict[str, Allocation], answer["allocations"])

    # The service

    def check_health(self) -> None:
        """Raises `Unavailable` unless the server and its database answer. It asks once."""
        self._http.call("GET", target("healthcheck"), repeatable=False)

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._http.send("GET", target("metrics"), repeatable=True).text

    def _post(self, *segments: str, body: object, dry_run: bool) -> Any:
        """For the routes whose second answer would differ from the first, so that only a dry run is repeated."""
        return self._http.call("POST", target(*segments, dry_run=dry_run or None), body, repeatable=dry_run)

    def _plan(self, question: str, **fields: object) -> Any:
        for name in "evictable", "immovable":
            fields[name] = {"consumer_types": types} if (types := fields.get(name)) else None
        body = _given(**fields) | ({"survive": None} if fields.get("survive") is False else {})
        return self._http.call("POST", target("plans", question), body, repeatable=True)

    def _trees(self, **filters: Any) -> Iterator[Any]:
        return (tree for page in self._pages("provider_trees", **filters) for tree in page["provider_trees"])

    def _pages(self, collection: str, **filters: Any) -> Iterator[Mapping[str, Any]]:
        page = self._http.get(target(collection, **filters))
        yield page
        while page["next_marker"]:
            page = self._http.get(target(collection, **filters, marker=page["next_marker"]))
            yield page


def judge_leaks(
    client: Client,
    gather: Callable[[Sequence[Consumer]], leaks.Evidence],
    *,
    older_than: int = 3600,
    consumer_type: str | None = None,
    **filters: Unpack[ConsumerFilters],
) -> Leaks:
    """Does what `Client.find_leaks` does, with the evidence that `gather` finds for the consumers that are compared."""
    listing = functools.partial(client.iter_consumers, consumer_type=consumer_type, **filters)
    compared = [one for one in listing() if consumer_type or one["consumer_type"] in leaks.NOVA_TYPES]
    evidence = gather(compared)
    # The server's clock made the consumers' dates, so the server is asked which are old.
    old = {one["uuid"] for one in listing(older_than=older_than + evidence.age(datetime.now(UTC)))}
    is_narrowed = not evidence.is_from_nova and (consumer_type or any(filters.values()))
    everyone = client.iter_consumers() if is_narrowed else compared
    unlisted = [] if consumer_type else [one for one in compared if one["uuid"] not in evidence.live]
    ours = {one["uuid"] for one in unlisted if _was_placed_here(client, one)}
    return leaks.compare(compared, everyone, evidence, old=old, ours=ours)


def _was_placed_here(client: Client, consumer: Consumer) -> bool:
    """Whether the consumer is a claim or a node group's member. Both always have a type."""
    if consumer["consumer_type"] and not consumer["node_group_uuid"]:
        with contextlib.suppress(NotFound):
            return bool(client.get_claim(consumer["uuid"]))
    return bool(consumer["node_group_uuid"])


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _moment(name: str, time: datetime | str | None) -> str | None:
    if not isinstance(time, datetime):
        return time
    if time.utcoffset() is None:
        raise Invalid(f"{name} has no zone. Give it a tzinfo, such as datetime.UTC.")
    return time.isoformat()


def _body_of_claim(claim: str | ClaimSpec) -> dict[str, object]:
    if not isinstance(claim, str | Mapping):
        raise Invalid(f"Each claim must be a request or a dictionary, not {type(claim).__name__}. Nothing was claimed.")
    return _given(request=claim) if isinstance(claim, str) else _given(**claim)


def _claim_or_error(result: dict[str, Any], consumer: str) -> Claim | ClientError:
    if "errors" not in result:
        return cast(Claim, result)
    error = refusal(result["errors"][0]["status"], result["errors"][0])
    if isinstance(error, Unavailable):
        error.detail += f" If the claim was made, its consumer is {consumer}."
    return error
