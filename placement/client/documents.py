"""The JSON that the client sends and gets, as typed dictionaries. api-ref says what the fields mean."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, Required, TypedDict


class Allocation(TypedDict):
    resources: dict[str, int]


class AllocationRequest(TypedDict):
    allocations: dict[str, Allocation]
    mappings: dict[str, list[str]]


class Usage(TypedDict):
    capacity: int
    used: int


class ProviderSummary(TypedDict):
    resources: dict[str, Usage]
    traits: list[str]
    parent_provider_uuid: str | None
    root_provider_uuid: str


class Candidates(TypedDict):
    allocation_requests: list[AllocationRequest]
    provider_summaries: dict[str, ProviderSummary]
    truncated: NotRequired[str]
    """The header Placement-Truncated: why the server stopped early, if it did."""


class ConstraintCount(TypedDict):
    constraint: str
    alone: int
    remaining: int


class NearMiss(TypedDict):
    uuid: str
    name: str
    reasons: list[str]


class Suggestion(TypedDict):
    query: str
    verdict: Literal["fits", "full"]
    why: str


class Explanation(TypedDict):
    verdict: Literal["fits", "full", "impossible", "unknown"]
    trees: int
    viable_trees: int
    constraints: list[ConstraintCount]
    conflict: list[str]
    nearest: list[NearMiss]
    suggestions: list[Suggestion]
    notes: list[str]
    truncated: bool


class Count(TypedDict):
    fits: int
    at_most: int


class Capacity(Count):
    limiting_resource: str | None
    by: dict[str, Count]
    notes: list[str]
    truncated: bool


class Provider(TypedDict):
    uuid: str
    name: str
    generation: int
    parent_provider_uuid: str | None
    root_provider_uuid: str


class Inventory(Usage):
    total: int
    reserved: int
    min_unit: int
    max_unit: int
    step_size: int
    allocation_ratio: float


class TreeProvider(Provider):
    inventories: dict[str, Inventory]
    usages: dict[str, int]
    traits: list[str]
    aggregates: list[str]
    labels: dict[str, str]


class FreeRoom(Usage):
    free: int


class TreeHeading(TypedDict):
    root_provider_uuid: str
    name: str
    cordon: str | None
    disabled: bool
    is_pool: bool
    resources: dict[str, FreeRoom]


class Tree(TreeHeading):
    providers: list[TreeProvider]
    shared_pools: list[TreeProvider]


class LightTree(TreeHeading):
    labels: dict[str, str]


MatchKind = Literal["root", "child", "consumer", "node_group", "cluster"]


class Match(TypedDict):
    kind: MatchKind
    uuid: str | None
    name: str | None
    root_provider_uuid: str | None
    root_provider_name: str | None
    project_id: str | None
    cluster: str | None


class Matches(TypedDict):
    matches: list[Match]
    more: list[MatchKind]


class Aggregate(TypedDict):
    uuid: str
    label: str | None
    members: int


class FieldChange(TypedDict):
    before: Any
    after: Any


class ProviderChange(TypedDict):
    action: Literal["create", "update", "delete"]
    provider: str
    fields: dict[str, FieldChange]


class FleetWarning(TypedDict):
    code: str
    provider: str
    detail: str


class FleetChanges(TypedDict):
    changed: bool
    changes: list[ProviderChange]
    warnings: NotRequired[list[FleetWarning]]


class OnHost(TypedDict):
    root_provider_uuid: str
    root_provider_name: str


class PlacedOn(TypedDict):
    root_provider_uuid: str | Any
    """None where the policy hides the host, as `root_provider_name` is. Any spares all other callers the check."""
    root_provider_name: str | Any


class Apart(TypedDict):
    key: str
    label: NotRequired[str | None]


class ClaimOptions(TypedDict, total=False):
    consumer_uuid: str
    consumer_type: str
    project_id: str
    user_id: str
    strategy: str
    prefer: list[str]
    apart: Apart


class Choice(PlacedOn, AllocationRequest):
    project_id: str
    user_id: str
    consumer_type: str | None
    request: str | Any
    """None if another project made the claim, and the policy hides that."""
    strategy: str
    prefer: list[str]
    apart: Apart | None
    provider_names: dict[str, str]
    preferred: list[str]
    expires_at: str | None
    lease_id: str | None


class Claim(Choice):
    consumer_uuid: str


class RunnerUp(OnHost):
    score: float
    preferred: list[str]


class ClaimPreview(Choice):
    consumer_uuid: str | None
    score: NotRequired[float]
    """Missing when the claim exists already, or the policy hides the host."""
    why: str
    runners_up: list[RunnerUp]


class Cordon(OnHost):
    reason: str
    user_id: str
    created_at: str


class Spread(TypedDict, total=False):
    label: str
    values: list[str]
    max_per_host: int
    max_skew: int


class NodeGroupSpec(TypedDict, total=False):
    name: Required[str]
    node_count: Required[int]
    request: Required[str]
    cluster: str
    description: str
    project_id: str
    user_id: str
    spread: Spread
    replication_factor: int
    allow_shrink: bool
    strategy: str


class Member(PlacedOn, AllocationRequest):
    consumer_uuid: str | None
    """None for a member that a dry run would add."""
    domain: str | None


class Violation(TypedDict):
    field: str
    rule: str
    detail: str


class Domain(TypedDict):
    label: str
    value: str | Any
    """None in a dry run, if the policy hides labels."""


class NodeGroup(TypedDict):
    uuid: str | Any
    """None in the dry run of a new group, as `generation` is. Any spares all other callers the check."""
    generation: int | Any
    name: str
    node_count: int
    request: str
    cluster: str
    description: str
    project_id: str
    user_id: str
    spread: Spread
    replication_factor: int
    allow_shrink: bool
    strategy: str
    within: Domain | None
    domains: list[str]
    missing: int
    violations: list[Violation]
    members: list[Member]


class NodeGroupTotals(TypedDict):
    node_groups: int
    node_count: int
    members: int
    resources: dict[str, int]


class NodeGroupListing(TypedDict):
    node_groups: list[NodeGroup]
    totals: NodeGroupTotals


class Summary(TypedDict):
    name: str
    project_id: str
    node_count: int
    missing: int
    violations: list[Violation]


class NodeGroupSummary(Summary):
    uuid: str
    cluster: str


class ClusterSummary(Summary):
    node_groups: int


class SummaryFilters(TypedDict, total=False):
    q: str | None
    healthy: bool | None
    limit: int | None
    offset: int | None


class SummaryPage(TypedDict):
    total: int
    unhealthy: int


class NodeGroupSummaries(SummaryPage):
    node_groups: list[NodeGroupSummary]


class ClusterSummaries(SummaryPage):
    clusters: list[ClusterSummary]


class ClusterSpec(TypedDict, total=False):
    name: Required[str]
    node_groups: Required[list[NodeGroupSpec]]
    within: list[str]
    project_id: str
    user_id: str


class Cluster(TypedDict):
    name: str
    project_id: str
    within: Domain | None
    node_groups: list[NodeGroup]


class PlanOptions(TypedDict, total=False):
    assuming: dict[str, Any] | None
    keep_labels: list[str]
    keep_traits: list[str]


# `from` is a keyword, so no class can declare it.
_Leaving = TypedDict("_Leaving", {"from": str})


class Resident(_Leaving):
    consumer_uuid: str
    consumer_type: str | None
    from_name: str


class Stuck(Resident):
    reason: str


class Eviction(Resident):
    consumer_generation: int
    project_id: str
    user_id: str


class Move(Eviction, AllocationRequest):
    to: str
    to_name: str


class Plan(TypedDict):
    complete: bool
    verdict: Literal["complete", "impossible", "gave_up"]
    moves: list[Move]
    at_least: int
    notes: list[str]


class DrainPlan(Plan):
    stuck: list[Stuck]


class Room(OnHost, AllocationRequest):
    pass


class RoomPlan(Plan):
    evictions: list[Eviction]
    candidate: Room | None


class FailureDomain(TypedDict):
    name: str
    survives: bool | None
    consumers: int
    stuck: list[Stuck]


class Survival(TypedDict):
    domains: list[FailureDomain]
    notes: list[str]


class Consumer(TypedDict):
    uuid: str
    generation: int
    project_id: str
    user_id: str
    consumer_type: str | None
    created_at: str | None
    expires_at: str | None
    node_group_uuid: str | None
    resources: dict[str, int]
    hosts: list[str]
    """Empty where the policy hides providers, as `allocations` and `provider_names` are."""
    allocations: dict[str, Allocation]
    provider_names: dict[str, str]


class ConsumerFilters(TypedDict, total=False):
    in_tree: str | None
    label: Sequence[str]
    """Each is `key=value`, which the host must have."""
    project_id: str | None


class Spared(TypedDict):
    consumer: Consumer
    reason: str


class Leaks(TypedDict):
    live: int
    """How many consumers the list accounts for."""
    leaked: list[Consumer]
    spared: list[Spared]
    doubt: str | None
    """Why the list looks incomplete."""


class Event(TypedDict):
    cursor: str
    time: str
    user_id: str | None
    request_id: str | None
    kind: str
    subject: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    trees: list[str]
    names: dict[str, str]
    text: str


class EventFilters(TypedDict, total=False):
    since: str | None
    in_tree: str | None
    consumer_uuid: str | None
    project_id: str | None
    kind: Sequence[str]


class EventPage(TypedDict):
    events: list[Event]
    next: str
    more: bool
