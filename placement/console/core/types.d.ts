// The console's own types, and what several of the API's answers have in common.

declare namespace Api {
  type Amounts = Record<string, number>;
  type Rule = Exclude<keyof Inventory, keyof Usage | "total">;
  type TreeHeading = Omit<LightTree, "labels">;
  type Plan = Omit<DrainPlan, "stuck"> & Partial<DrainPlan & RoomPlan>;
  type Preview = Required<ClaimPreview>;
  type Health = Pick<NodeGroup, "node_count" | "missing" | "violations">;
  type Summaries = Omit<ClusterSummaries, "clusters"> & Partial<ClusterSummaries & NodeGroupSummaries>;
}

/** Whatever can be drawn. */
type Content = import("preact").ComponentChildren;
