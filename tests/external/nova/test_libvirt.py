"""Servers with pinned cells and PCI devices, on Nova's real libvirt driver over its pretend libvirt."""

import json

from tests.external.nova.rig import provider_of, running_cloud

DEVICE = {"vendor_id": "8086", "product_id": "1533"}
OPTIONS = {
    "pci": {
        "report_in_placement": True,
        "device_spec": [json.dumps(DEVICE)],
        "alias": [json.dumps(DEVICE | {"name": "card", "device_type": "type-PCI"})],
    },
    "compute": {"cpu_dedicated_set": "0-7"},
    "filter_scheduler": {
        "pci_in_placement": True,
        "enabled_filters": ["ComputeFilter", "NUMATopologyFilter", "PciPassthroughFilter"],
    },
}


def test_servers_with_devices_move_cold_and_a_running_one_only_when_allowed(tmp_path):
    hosts = {"old": {"devices": 2}, "bare": {"devices": 0}, "new": {"devices": 3}}
    with running_cloud(tmp_path, hosts, options=OPTIONS, libvirt=True) as cloud:
        flavor = cloud.flavor(2, specs={"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "card:1"})
        running, stopped = (cloud.boot(name, "old", flavor) for name in ("running", "stopped"))
        cloud.act(stopped, "os-stop")
        cloud.settled(stopped)
        drain = ("plan", "drain", provider_of("old"), "--execute")
        assert "has a PCI device passed through" in cloud.command(*drain, status=2)
        assert cloud.servers() == {"running": ("old", "ACTIVE"), "stopped": ("new", "SHUTOFF")}
        cloud.command(*drain, "--allow-reboot")
        assert cloud.servers() == {"running": ("new", "ACTIVE"), "stopped": ("new", "SHUTOFF")}
        assert cloud.migrations(running) == cloud.migrations(stopped) == ["confirmed"]

        # Nova cannot give a server another device of its host, so draining one device takes the server elsewhere.
        cloud.command("cordon", "remove", provider_of("old"))
        [held] = cloud.placement.get(f"/consumers?uuid={stopped}")["consumers"]
        [device] = held["allocations"].keys() - set(held["hosts"])
        cloud.command("plan", "drain", device, "--execute")
        assert cloud.servers() == {"running": ("new", "ACTIVE"), "stopped": ("old", "SHUTOFF")}
