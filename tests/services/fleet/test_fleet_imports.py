"""Importing a host again changes what its hardware decides, and nothing else."""

from placement.cli.commands.import_ import fleet_document
from placement.importers.hwloc import Corrections, read_hwloc
from placement.importers.machine import GIB, Cell, Device, Machine, Pages
from tests.services.fleet.test_fleet import apply, listed, refusal
from tests.services.fleet.test_fleet_properties import flattened

GPU, CELL = "n_0000:3B:00.0", "n_NUMA0"
A100 = Device("0000:3b:00.0", 0, "10de", "20b0", "A100", is_gpu=True)


def imported(importer="hwloc", devices=(A100,), pages=2, **facts):
    machine = Machine("n", 0b1111, [Cell(0, 0b1111, 8192, [Pages(GIB, pages)])], devices, **facts)
    return fleet_document([machine], importer)["providers"][0]


def stored(api):
    return dict(flattened(api.get("/fleet")["providers"]))


def test_what_an_operator_added_stays(api):
    apply(api, imported())
    tuned = {"VCPU": {"allocation_ratio": 4, "reserved": 1}, "MEMORY_MB": {"reserved": 2048 + 512}, "CUSTOM_SEAT": 3}
    apply(api, edits=[{"name": CELL, "inventories": tuned}, {"name": GPU, "traits": ["CUSTOM_FAULTY"]}])
    assert apply(api, imported()) == []
    apply(api, imported(pages=0))
    assert stored(api)[CELL]["inventories"] == {
        "VCPU": {"total": 4, "reserved": 1, "allocation_ratio": 4.0},
        "MEMORY_MB": {"total": 8192, "reserved": 512},
        "CUSTOM_SEAT": 3,
    }


def test_hugepages_stay_when_hwloc_no_longer_counts_them(api):
    cell = '<object type="NUMANode" os_index="0" cpuset="0xf" local_memory="8589934592"/>'
    xml = f'<topology version="3.0"><object type="Machine" cpuset="0xf">{cell}</object></topology>'.encode()

    def again(*hugepages):
        machine = read_hwloc(xml, "n", Corrections(hugepages=hugepages))
        return apply(api, fleet_document([machine], "hwloc")["providers"][0])

    apply(api, imported(devices=()))
    assert again() == []
    again((0, Pages(GIB, 0)))
    assert stored(api)[CELL]["inventories"] == {"VCPU": 4, "MEMORY_MB": 8192}


def test_decort_decides_its_own_labels_traits_and_ratios(api):
    apply(api, imported("decort", labels={"zone": "1"}, traits=frozenset({"COMPUTE_STATUS_DISABLED"}), cpu_ratio=4.0))
    apply(api, edits=[{"name": "n", "labels": {"rack": "r1"}, "traits": ["CUSTOM_GOLD"]}])
    apply(api, imported("decort", labels={"zone": "2"}, traits=frozenset()))
    now = stored(api)
    assert (now["n"]["labels"], now["n"]["traits"]) == ({"rack": "r1", "zone": "2"}, ["CUSTOM_GOLD"])
    assert now[CELL]["inventories"]["VCPU"] == 4


def test_another_card_in_the_slot_loses_the_old_ones_traits(api):
    apply(api, imported())
    apply(api, imported(devices=[A100._replace(product="2335", model="H200")]))
    assert stored(api)[GPU]["traits"] == ["CUSTOM_H200", "CUSTOM_PCI_10DE_2335"]


def test_a_device_that_is_gone_is_not_offered_until_it_is_back(api):
    apply(api, imported())
    apply(api, {"name": "n", "children": [{"name": "n_mine", "inventories": {"VCPU": 1}}]})
    before = stored(api)
    assert [change["provider"] for change in apply(api, imported(devices=[]))] == [GPU]
    assert api.candidates("resources=PGPU:1") == []
    apply(api, imported())
    assert stored(api) == before
    api.claim({listed(api)[GPU]["uuid"]: {"PGPU": 1}})
    assert refusal(api, imported(devices=[]))[:2] == (409, "inventory.inuse")


def test_a_nova_host_does_not_get_its_hardware_twice(api):
    api.provider("n", traits=["COMPUTE_NODE"], VCPU=4)
    assert refusal(api, imported())[:2] == (409, "fleet.reported_by_agent")
