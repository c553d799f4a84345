"""Seeded fleets, as rows of OpenStack Placement's tables, so that every server is measured on the same data."""

import collections
import datetime
import itertools
import random
import uuid
from collections.abc import Callable, Iterable

import os_resource_classes
import os_traits
from rig import Rows

CREATED = datetime.datetime(2026, 1, 1)
HOST_TRAITS = sorted(
    trait
    for trait in os_traits.get_traits()
    if trait.startswith(("HW_CPU_X86_", "COMPUTE_")) and trait != "COMPUTE_STATUS_DISABLED"
)
COMMON_TRAITS = ["COMPUTE_IMAGE_TYPE_QCOW2", "COMPUTE_VOLUME_MULTI_ATTACH", "HW_CPU_X86_AVX2"]
_AGGREGATES = 100


class Fleet:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.rows: Rows = collections.defaultdict(list)
        self.roots: list[str] = []
        self._ids: dict[tuple[str, str], int] = {}
        for number, name in enumerate(os_resource_classes.STANDARDS):
            self._ids["resource_classes", name] = number
            self.rows["resource_classes"].append({"id": number, "created_at": CREATED, "name": name})
        self._add("projects", external_id="project")
        self._add("users", external_id="user")
        self._add("consumer_types", name="INSTANCE")

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def _add(self, table: str, **values: object) -> int:
        number = len(self.rows[table]) + (10_000 if table == "resource_classes" else 1)
        self.rows[table].append({"id": number, "created_at": CREATED, **values})
        return number

    def _named(self, table: str, column: str, name: str) -> int:
        if (table, name) not in self._ids:
            self._ids[table, name] = self._add(table, **{column: name})
        return self._ids[table, name]

    def provider(
        self,
        name: str,
        parent: int | None = None,
        traits: Iterable[str] = (),
        aggregates: Iterable[str] = (),
        **inventories: int | dict[str, float],
    ) -> int:
        providers = self.rows["resource_providers"]
        root = providers[parent - 1]["root_provider_id"] if parent else len(providers) + 1
        provider = self._add(
            "resource_providers",
            uuid=self.uuid(),
            name=name,
            generation=1,
            root_provider_id=root,
            parent_provider_id=parent,
        )
        if not parent:
            self.roots.append(providers[-1]["uuid"])
        for trait in sorted(set(traits)):
            self.rows["resource_provider_traits"].append(
                {"resource_provider_id": provider, "trait_id": self._named("traits", "name", trait)}
            )
        for aggregate in aggregates:
            self.rows["resource_provider_aggregates"].append(
                {
                    "resource_provider_id": provider,
                    "aggregate_id": self._named("placement_aggregates", "uuid", aggregate),
                }
            )
        for resource_class, fields in inventories.items():
            given = {"total": fields} if isinstance(fields, int) else fields
            defaults = {
                "reserved": 0,
                "min_unit": 1,
                "max_unit": given["total"],
                "step_size": 1,
                "allocation_ratio": 1.0,
            }
            self._add(
                "inventories",
                resource_provider_id=provider,
                resource_class_id=self._named("resource_classes", "name", resource_class),
                **defaults | given,
            )
        return provider

    def consume(self, *providers: int, **amounts: int) -> None:
        """Adds a consumer that holds these amounts of each provider."""
        consumer = self.uuid()
        self._add("consumers", uuid=consumer, project_id=1, user_id=1, generation=1, consumer_type_id=1)
        for provider, (resource_class, used) in itertools.product(providers, amounts.items()):
            self._add(
                "allocations",
                resource_provider_id=provider,
                consumer_id=consumer,
                used=used,
                resource_class_id=self._ids["resource_classes", resource_class],
            )

    def host_traits(self) -> list[str]:
        """About fifty traits, from one of eight hardware generations; one host in fifty is disabled."""
        generation = random.Random(self.random.randrange(8))
        disabled = ["COMPUTE_STATUS_DISABLED"] if self.random.random() < 0.02 else []
        return COMMON_TRAITS + generation.sample(HOST_TRAITS, 47) + disabled


def zone(number: int) -> str:
    return str(uuid.UUID(int=number + 1, version=4))


def flat(hosts: int, seed: int) -> Fleet:
    """Hosts without children in three zones, each running up to twenty instances; one in a hundred is empty."""
    fleet = Fleet(seed)
    for number in range(hosts):
        host = fleet.provider(
            f"host{number}",
            traits=fleet.host_traits(),
            aggregates=[zone(number % 3)],
            VCPU={"total": 64, "allocation_ratio": 4.0},
            MEMORY_MB={"total": 524288, "reserved": 4096},
            DISK_GB=4000,
        )
        for _ in range(0 if fleet.random.random() < 0.01 else fleet.random.randint(2, 20)):
            fleet.consume(
                host,
                VCPU=fleet.random.choice([2, 4, 8]),
                MEMORY_MB=fleet.random.choice([16384, 20480, 24576]),
                DISK_GB=fleet.random.randint(20, 160),
            )
    return fleet


def unlike(hosts: int, seed: int) -> Fleet:
    """As `flat`, but no two hosts are alike, and hardly two consumers.

    Hosts differ in size, units, traits and aggregates. Each has three of a thousand custom classes, and up to eight
    devices of one of fifty more. Some consumers hold a device.
    """
    fleet = Fleet(seed)
    draw = fleet.random
    for number in range(hosts):
        memory = draw.randint(256, 768) * 1024
        host = fleet.provider(
            f"host{number}",
            traits=COMMON_TRAITS + draw.sample(HOST_TRAITS, 47) + ["COMPUTE_STATUS_DISABLED"] * (draw.random() < 0.02),
            aggregates=[zone(number % 3), *map(zone, draw.sample(range(3, _AGGREGATES), 2))],
            VCPU={"total": draw.randint(48, 128), "allocation_ratio": 4.0},
            MEMORY_MB={"total": memory, "reserved": 4096, "step_size": draw.choice([1, 64, 128, 256])},
            DISK_GB={"total": draw.randint(3500, 8000), "min_unit": draw.randint(1, 5)},
            **{f"CUSTOM_LICENCE_{kind}": draw.randint(1, 100) for kind in draw.sample(range(1000), 3)},
        )
        model = f"CUSTOM_DEVICE_{draw.randrange(50)}"
        for index in range(draw.choice([0, 0, 0, 0, 0, 0, 1, 2, 4, draw.randint(1, 8)])):
            device = fleet.provider(f"host{number}_device{index}", host, **{model: 4})
            if draw.random() < 0.2:
                fleet.consume(device, **{model: draw.randint(1, 2)})
        for _ in range(draw.randint(2, memory // 26000)):
            amounts = draw.randint(1, 8), draw.randint(64, 96) * 256, draw.randint(20, 120)
            fleet.consume(host, **dict(zip(("VCPU", "MEMORY_MB", "DISK_GB"), amounts, strict=True)))
    return fleet


def numa(hosts: int, seed: int) -> Fleet:
    """Two cells a host, two NICs and an FPGA a cell, and a storage pool shared by every hundred hosts."""
    fleet = Fleet(seed)
    for pool in range(0, hosts, 100):
        fleet.provider(f"pool{pool}", traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=[zone(pool)], DISK_GB=10**7)
    for number in range(hosts):
        host = fleet.provider(f"host{number}", traits=fleet.host_traits(), aggregates=[zone(number // 100 * 100)])
        for index in range(2):
            cell = fleet.provider(f"host{number}_NUMA{index}", host, ["HW_NUMA_ROOT"], VCPU=64, MEMORY_MB=262144)
            for _ in range(fleet.random.randint(0, 8)):
                fleet.consume(cell, VCPU=fleet.random.choice([4, 8]), MEMORY_MB=fleet.random.choice([8192, 32768]))
            for physnet in "AB":
                nic = fleet.provider(
                    f"host{number}_{index}_nic{physnet}",
                    cell,
                    [f"CUSTOM_PHYSNET_{physnet}"],
                    SRIOV_NET_VF=16,
                    NET_BW_EGR_KILOBIT_PER_SEC=25_000_000,
                )
                fleet.consume(nic, SRIOV_NET_VF=fleet.random.randint(1, 16))
            fpga = fleet.provider(f"host{number}_{index}_fpga", cell, FPGA=1)
            if fleet.random.random() < 0.3:
                fleet.consume(fpga, FPGA=1)
    return fleet


def gpu(hosts: int, seed: int) -> Fleet:
    """Eight GPUs a host, a provider each, as Nova reports PCI devices; half of the hosts are partly taken."""
    fleet = Fleet(seed)
    for number in range(hosts):
        host = fleet.provider(f"host{number}", traits=fleet.host_traits(), VCPU=192, MEMORY_MB=2097152, DISK_GB=30000)
        taken = fleet.random.sample(range(8), fleet.random.choice([0, 0, 0, 1, 2, 4]))
        for index in range(8):
            device = fleet.provider(
                f"host{number}_gpu{index}", host, ["COMPUTE_MANAGED_PCI_DEVICE"], CUSTOM_PCI_10DE_2330=1
            )
            if index in taken:
                fleet.consume(device, CUSTOM_PCI_10DE_2330=1)
    return fleet


def devices(units: int | None) -> Callable[[int, int], Fleet]:
    """Sixteen devices of `units` each, eight under each of two cells; six of them have a rare trait.

    With None, each has 12 to 40 units, in steps of 4 or 6.
    """

    def build(hosts: int, seed: int) -> Fleet:
        fleet = Fleet(seed)
        for number in range(hosts):
            host = fleet.provider(f"host{number}", traits=fleet.host_traits(), VCPU=192)
            cells = [
                fleet.provider(f"host{number}_NUMA{index}", host, ["HW_NUMA_ROOT"], PCPU=50 + number // 10**index % 10)
                for index in range(2)
            ]
            rare = fleet.random.sample(range(16), 6)
            for index in range(16):
                traits = ["CUSTOM_RARE"] if index in rare else []
                stock = units or {"total": fleet.random.randint(12, 40), "step_size": fleet.random.choice([4, 6])}
                fleet.provider(f"host{number}_device{index}", cells[index // 8], traits, PGPU=stock)
        return fleet

    return build
