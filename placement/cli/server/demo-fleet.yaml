# The demo fleet: 24 hosts in three zones, and a pool of storage and of addresses for each zone.
# A host reaches its zone's pools because they have the same zone label.

x-cell: &cell
  traits: [HW_NUMA_ROOT]
  inventories:
    VCPU: {total: 32, allocation_ratio: 4.0}
    MEMORY_MB: {total: 131072, reserved: 4096}

x-nics:
  - &nic-a
    name: "{parent}_NIC_A"
    traits: [HW_NIC_SRIOV, CUSTOM_PHYSNET_A]
    inventories: {SRIOV_NET_VF: 16}
  - &nic-b
    name: "{parent}_NIC_B"
    traits: [HW_NIC_SRIOV, CUSTOM_PHYSNET_B]
    inventories: {SRIOV_NET_VF: 16}

# One network on each cell.
x-compute-host: &compute-host
  traits: [HW_CPU_X86_AVX2]
  children:
    - {<<: *cell, name: "{parent}_NUMA0", children: [*nic-a]}
    - {<<: *cell, name: "{parent}_NUMA1", children: [*nic-b]}

# Both networks and two GPUs on each cell.
x-gpu-host: &gpu-host
  traits: [HW_CPU_X86_AVX2, HW_CPU_X86_AVX512F]
  children:
    - <<: *cell
      name: "{parent}_NUMA[0:1]"
      children:
        - *nic-a
        - *nic-b
        - name: "{parent}_GPU[0:1]"
          inventories: {PGPU: 1}

x-storage: &storage
  traits: [MISC_SHARES_VIA_AGGREGATE, STORAGE_DISK_SSD]
  inventories: {DISK_GB: 100000}

x-addresses: &addresses
  traits: [MISC_SHARES_VIA_AGGREGATE]
  inventories: {IPV4_ADDRESS: 250}

providers:
  - {<<: *compute-host, name: "compute-a[01:03]", labels: {zone: a, rack: a1}}
  - {<<: *compute-host, name: "compute-a[04:06]", labels: {zone: a, rack: a2}}
  - {<<: *gpu-host, name: "gpu-a[01:02]", labels: {zone: a, rack: a3}}
  - {<<: *storage, name: storage-a, labels: {zone: a}}
  - {<<: *addresses, name: addresses-a, labels: {zone: a}}

  - {<<: *compute-host, name: "compute-b[01:03]", labels: {zone: b, rack: b1}}
  - {<<: *compute-host, name: "compute-b[04:06]", labels: {zone: b, rack: b2}}
  - {<<: *gpu-host, name: "gpu-b[01:02]", labels: {zone: b, rack: b3}}
  - {<<: *storage, name: storage-b, labels: {zone: b}}
  - {<<: *addresses, name: addresses-b, labels: {zone: b}}

  - {<<: *compute-host, name: "compute-c[01:03]", labels: {zone: c, rack: c1}}
  - {<<: *compute-host, name: "compute-c[04:05]", labels: {zone: c, rack: c2}}
  - <<: *compute-host
    name: compute-c06
    labels: {zone: c, rack: c2}
    traits: [HW_CPU_X86_AVX2, COMPUTE_STATUS_DISABLED]
  - {<<: *gpu-host, name: "gpu-c[01:02]", labels: {zone: c, rack: c3}}
  - {<<: *storage, name: storage-c, labels: {zone: c}}
  - {<<: *addresses, name: addresses-c, labels: {zone: c}}
