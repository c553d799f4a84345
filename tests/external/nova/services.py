"""Runs Nova's API, conductor, scheduler and computes in one process, on pretend hypervisors and a loopback port.

`rig.py` starts this script with a folder that holds `settings.json`. The port also answers as the least of a Keystone,
which signs anybody in as an administrator, and of a Glance.
"""

from nova import monkey_patch

monkey_patch.patch()

import io  # noqa: E402
import json  # noqa: E402
import logging  # noqa: E402
import sys  # noqa: E402
import time  # noqa: E402
import unittest  # noqa: E402
from pathlib import Path  # noqa: E402
from uuid import uuid4  # noqa: E402

import eventlet.wsgi  # noqa: E402
import fixtures  # noqa: E402
import webob.dec  # noqa: E402
from keystoneauth1 import adapter, session, token_endpoint  # noqa: E402
from nova import test  # noqa: E402
from nova.tests import fixtures as nova_fixtures  # noqa: E402
from nova.tests.fixtures import libvirt as pretend_libvirt  # noqa: E402
from nova.virt import fake  # noqa: E402

FOLDER = Path(sys.argv[1])
SETTINGS = json.loads((FOLDER / "settings.json").read_text())
URL = f"http://127.0.0.1:{SETTINGS['port']}"
PLAIN_IMAGE = "155d900f-4e14-4e4c-a73d-069cbf4541e6"


class Driver(fake.FakeDriver):
    """A live migration lasts while the folder has a file `hold-NAME`, and fails if it has a file `fail-NAME`."""

    def init_host(self, host):
        self._host, self._wanted = host, {"vcpus": 16, "memory_mb": 65536} | SETTINGS["hosts"][host]
        self._set_nodes([f"{host}.example.org"])
        self.vcpus, self.memory_mb = self._wanted["vcpus"], self._wanted["memory_mb"]
        self.resources = fake.Resources(self.vcpus, self.memory_mb, self.local_gb)

    def update_provider_tree(self, provider_tree, nodename, allocations=None):
        super().update_provider_tree(provider_tree, nodename, allocations)
        more = {name: {"total": total} for name, total in self._wanted.get("inventories", {}).items()}
        provider_tree.update_inventory(nodename, provider_tree.data(nodename).inventory | more)
        provider_tree.add_traits(nodename, *self._wanted.get("traits", ()))

    def live_migration(self, context, instance, dest, post_method, recover_method, block_migration, migrate_data):
        while (FOLDER / f"hold-{instance.display_name}").exists():
            time.sleep(0.05)
        if (FOLDER / f"fail-{instance.display_name}").exists():
            recover_method(context, instance, dest, migrate_data, migration_status="failed")
        else:
            post_method(context, instance, dest, block_migration, migrate_data)

    def post_live_migration(self, context, instance, block_device_info, migrate_data=None):
        self.destroy(context, instance, None, block_device_info)

    def post_live_migration_at_destination(self, context, instance, *_, **__):
        self.instances[instance.uuid] = fake.FakeInstance(instance.name, instance.power_state, instance.uuid)


def identity(request):
    if request.method == "GET":
        return webob.Response(json={"version": {"id": "v3.14", "status": "stable", "links": [link("/identity/v3/")]}})
    urls = {"compute": f"{URL}/v2.1", "image": f"{URL}/image", "placement": SETTINGS["placement"]}
    admin = {"id": "admin", "name": "admin", "domain": {"id": "default", "name": "Default"}}
    token = {
        "expires_at": "2100-01-01T00:00:00Z",
        "user": admin,
        "project": admin,
        "catalog": [{"type": kind, "endpoints": [{"interface": "public", "url": url}]} for kind, url in urls.items()],
    }
    response = webob.Response(json={"token": token}, status=201)
    response.headers["X-Subject-Token"] = "admin"
    return response


def image(request, images):
    if "/images/" not in request.path:
        return webob.Response(json={"versions": [{"id": "v2.0", "status": "CURRENT", "links": [link("/image/v2/")]}]})
    found = images.get(request.path.rpartition("/")[2])
    return webob.Response(json={"id": found["id"], **found["properties"]}) if found else webob.Response(status=404)


def link(path):
    return {"rel": "self", "href": URL + path}


class Services(test.TestCase):
    """Nova's own test case gives it databases and a message bus in memory."""

    def runTest(self):
        (log := logging.StreamHandler(sys.__stderr__)).setLevel(logging.WARNING)
        logging.getLogger().addHandler(log)
        self.flags(service_down_time=86400, reserved_host_memory_mb=0, cpu_allocation_ratio=1, ram_allocation_ratio=1)
        self.flags(group="quota", instances=-1, cores=-1, ram=-1, server_groups=-1, server_group_members=-1)
        self.flags(group="wsgi", api_paste_config=f"{sys.prefix}/etc/nova/api-paste.ini")
        for group, options in SETTINGS["options"].items():
            self.flags(group=None if group == "DEFAULT" else group, **options)
        token = session.Session(token_endpoint.Token(SETTINGS["placement"], "admin"))
        placement = adapter.Adapter(token, service_type="placement", raise_exc=False)
        self.patch_with("nova.utils.get_sdk_adapter", return_value=placement)
        self.useFixture(nova_fixtures.RealPolicyFixture())
        self.useFixture(nova_fixtures.NeutronFixture(self))
        self.useFixture(nova_fixtures.CinderFixture(self))
        glance = self.useFixture(nova_fixtures.GlanceFixture(self))
        for uuid, properties in SETTINGS["images"].items():
            glance.create(None, glance.images[PLAIN_IMAGE] | {"id": uuid, "properties": properties})
        api = self.useFixture(nova_fixtures.OSAPIFixture()).app()
        self.start_service("conductor")
        self.start_service("scheduler")
        (self.start_libvirt_hosts if SETTINGS["libvirt"] else self.start_hosts)()

        @webob.dec.wsgify
        def route(request):
            if request.path.startswith("/identity"):
                return identity(request)
            if request.path.startswith("/image"):
                return image(request, glance.images)
            request.headers.setdefault("X-Auth-User", "admin")
            request.headers.setdefault("X-Auth-Project-Id", "admin")
            request.headers["X-Roles"] = "admin,member,reader"
            return api

        eventlet.wsgi.server(eventlet.listen(("127.0.0.1", SETTINGS["port"])), route, log_output=False)

    def start_hosts(self):
        fake.Driver = Driver
        self.flags(compute_driver="fake.Driver")
        for name in SETTINGS["hosts"]:
            self.start_service("compute", host=name)

    def start_libvirt_hosts(self):
        """Starts Nova's real libvirt driver on hosts of two cells, with `devices` PCI devices each."""
        self.flags(compute_driver="libvirt.LibvirtDriver", instances_path=str(FOLDER))
        for name in "LibvirtImageBackendFixture", "CGroupsFixture", "LibvirtFixture", "OSBrickFixture":
            self.useFixture(getattr(nova_fixtures, name)())
        driver = "nova.virt.libvirt.driver.LibvirtDriver"
        self.patch_with(f"{driver}._create_image", return_value=(False, False))
        self.patch_with(f"{driver}._get_local_gb_info", return_value={"total": 100, "used": 0, "free": 100})
        self.patch_with(f"{driver}.migrate_disk_and_power_off", return_value="{}")
        self.patch_with("nova.privsep.utils.supports_direct_io", return_value=True)
        self.patch_with("nova.virt.libvirt.utils.file_open", side_effect=lambda *_, **__: io.BytesIO())
        self.patch_with("nova.pci.utils.is_physical_function", return_value=False)
        self.patch_with("nova.virt.libvirt.host.Host.get_online_cpus", return_value=set(range(8)))
        connect = self.patch_with("nova.virt.libvirt.host.Host.get_connection")
        node = self.patch_with("nova.virt.node.get_local_node_uuid")
        for name, wanted in SETTINGS["hosts"].items():
            node.return_value = str(uuid4())
            connect.return_value = connection = pretend_libvirt.Connection(
                "qemu:///system",
                host_info=pretend_libvirt.HostInfo(cpu_nodes=2, cpu_cores=4),
                pci_info=pretend_libvirt.HostPCIDevicesInfo(num_pci=wanted["devices"], num_pfs=0, num_vfs=0),
                hostname=f"{name}.example.org",
            )
            self.start_service("compute", host=name).driver._host.get_connection = lambda own=connection: own

    def patch_with(self, name, **behaviour):
        return self.useFixture(fixtures.MockPatch(name, **behaviour)).mock


# Nova's test case keeps the log, and shows it only through a runner.
unittest.TextTestRunner(sys.__stderr__).run(Services())
