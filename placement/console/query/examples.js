// Queries that show something on the demo fleet.

export const EXAMPLES = {
  "A plain VM": "resources=VCPU:4,MEMORY_MB:8192,DISK_GB:100&root_required=!COMPUTE_STATUS_DISABLED",
  "CPUs, GPU and NIC on one cell":
    "resources_CPU=VCPU:8,MEMORY_MB:16384&resources_GPU=PGPU:1&resources_NIC=SRIOV_NET_VF:2" +
    "&required_NIC=CUSTOM_PHYSNET_A&same_subtree=_CPU,_GPU,_NIC&group_policy=none&resources=DISK_GB:500",
  "Two NUMA cells":
    "resources1=VCPU:16,MEMORY_MB:16384&resources2=VCPU:16,MEMORY_MB:16384&group_policy=isolate" +
    "&resources=IPV4_ADDRESS:1",
  "Wider than a cell": "resources_CPU=VCPU:48,MEMORY_MB:196608&can_split_CPU=2&root_member_of=zone=a",
  "Any four GPUs": "resources_GPU=PGPU:4&can_split_GPU=4",
  "Too much memory": "resources=VCPU:8,MEMORY_MB:200000",
  "Three GPUs on one cell":
    "resources_CPU=VCPU:8&resources_G1=PGPU:1&resources_G2=PGPU:1&resources_G3=PGPU:1" +
    "&same_subtree=_CPU,_G1,_G2,_G3&group_policy=none",
};
