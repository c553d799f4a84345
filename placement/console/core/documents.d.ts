// The parts of the API's answers that the console reads. api-ref says what the fields mean.

declare namespace Api {
  type Amounts = Record<string, number>;
  type Labels = Record<string, string>;
  type Allocations = Record<string, { resources: Amounts }>;
  type Use = { capacity: number; used: number };
  type Room = Use & { free: number };
  type Rule = "reserved" | "allocation_ratio" | "min_unit" | "max_unit" | "step_size";
  type Inventory = Use & Record<Rule | "total", number>;
  type OnHost = { root_provider_uuid: string; root_provider_name: string };

  interface Provider {
    uuid: string;
    name: string;
    parent_provider_uuid: string | null;
    inventories: Record<string, Inventory>;
    traits: string[];
    aggregates: string[];
    labels: Labels;
  }
  interface TreeHeading {
    root_provider_uuid: string;
    name: string;
    cordon: string | null;
    disabled: boolean;
    is_pool: boolean;
    resources: Record<string, Room>;
  }
  type LightTree = TreeHeading & { labels: Labels };
  type Tree = TreeHeading & { providers: Provider[]; shared_pools: Provider[] };
  type Cordon = OnHost & { reason: string; user_id: string; created_at: string };

  interface Consumer {
    uuid: string;
    project_id: string;
    user_id: string;
    consumer_type: string | null;
    created_at: string | null;
    expires_at: string | null;
    node_group_uuid: string | null;
    resources: Record<string, number>;
    hosts: string[];
    allocations: Allocations;
    provider_names: Record<string, string>;
  }
  type Consumers = { consumers: Consumer[]; next_marker: string | null };
  type Event = { cursor: string; time: string; user_id: string | null; kind: string; text: string };

  type Candidate = { allocations: Allocations; mappings: Record<string, string[]> };
  interface Candidates {
    allocation_requests: Candidate[];
    provider_summaries: Record<string, { root_provider_uuid: string; traits: string[] }>;
  }
  type Ranked = OnHost & { score: number };
  type Preview = Ranked & Candidate & { why: string; runners_up: Ranked[] };
  type Count = { fits: number; at_most: number };
  interface Capacity extends Count {
    limiting_resource: string | null;
    by: Record<string, Count>;
    notes: string[];
    truncated: boolean;
  }
  interface Explanation {
    verdict: "fits" | "full" | "impossible" | "unknown";
    trees: number;
    viable_trees: number;
    constraints: { constraint: string; alone: number; remaining: number }[];
    conflict: string[];
    nearest: { uuid: string; name: string; reasons: string[] }[];
    suggestions: { query: string; verdict: string; why: string }[];
    notes: string[];
    truncated: boolean;
  }

  interface Resident {
    consumer_uuid: string;
    consumer_type: string | null;
    project_id: string | null;
    from: string;
    from_name: string;
  }
  type Stuck = Resident & { reason: string };
  interface Plan {
    verdict: "complete" | "impossible" | "gave_up";
    moves: (Resident & { to: string; to_name: string })[];
    at_least: number;
    notes: string[];
    stuck?: Stuck[];
    evictions?: Resident[];
    candidate?: OnHost | null;
  }
  type Domain = { name: string; survives: boolean | null; consumers: number; stuck: Stuck[] };
  type Survival = { domains: Domain[]; notes: string[] };

  type Violation = { rule: string; detail: string };
  type Health = { node_count: number; missing: number; violations: Violation[] };
  type Summary = Health & { name: string; project_id: string };
  type GroupSummary = Summary & { uuid: string; cluster: string };
  type ClusterSummary = Summary & { node_groups: number };
  type Summaries = { total: number; unhealthy: number; node_groups?: GroupSummary[]; clusters?: ClusterSummary[] };
  type GroupTotals = { node_groups: number; node_count: number; members: number; resources: Amounts };
  type Member = OnHost & { consumer_uuid: string; domain: string | null };
  type Within = { label: string; value: string } | null;
  interface Group extends GroupSummary {
    generation: number;
    description: string;
    request: string;
    spread: { label?: string; max_per_host?: number; max_skew?: number } | null;
    strategy: string;
    replication_factor: number;
    domains: string[];
    within: Within;
    members: Member[];
  }

  type Kind = "root" | "child" | "consumer" | "node_group" | "cluster";
  interface Match {
    kind: Kind;
    uuid: string | null;
    name: string | null;
    root_provider_uuid: string | null;
    root_provider_name: string | null;
    project_id: string | null;
    cluster: string | null;
  }
  type Matches = { matches: Match[]; more: Kind[] };
}

/** Whatever can be drawn. */
type Content = import("preact").ComponentChildren;
