"""A real Nova in front of `placement serve`, and what tests do with the two.

Nova is in this environment, or in the one that PLACEMENT_TEST_NOVA names.
"""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import requests

from placement.services import schema
from tests import harness
from tests.harness import eventually, new_uuid

PLAIN_IMAGE = "155d900f-4e14-4e4c-a73d-069cbf4541e6"
HOST = "OS-EXT-SRV-ATTR:host"
_ROOT = Path(__file__).parents[3]


def provider_of(host):
    """A compute service and its provider have different names, as they often do."""
    return f"{host}.example.org"


@dataclass
class Cloud:
    url: str
    placement: harness.Server
    folder: Path

    def call(self, method, path, body=None, project="admin", user="admin"):
        headers = {"OpenStack-API-Version": "compute 2.96", "X-Auth-Project-Id": project, "X-Auth-User": user}
        reply = requests.request(method, f"{self.url}/v2.1{path}", json=body, headers=headers, timeout=120)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def aggregate(self, hosts, **metadata):
        made = self.call("POST", "/os-aggregates", {"aggregate": {"name": new_uuid()}})["aggregate"]
        for action in [{"set_metadata": {"metadata": metadata}}, *({"add_host": {"host": one}} for one in hosts)]:
            self.call("POST", f"/os-aggregates/{made['id']}/action", action)
        return made["uuid"]

    def flavor(self, vcpus=1, ram=512, specs=None):
        fields = {"id": new_uuid(), "name": new_uuid(), "vcpus": vcpus, "ram": ram, "disk": 1}
        self.call("POST", "/flavors", {"flavor": fields})
        if specs:
            self.call("POST", f"/flavors/{fields['id']}/os-extra_specs", {"extra_specs": specs})
        return fields["id"]

    def group(self, policy, **rules):
        fields = {"name": policy, "policy": policy} | ({"rules": rules} if rules else {})
        return self.call("POST", "/os-server-groups", {"server_group": fields})["server_group"]["id"]

    def boot(self, name, host=None, flavor=None, group=None, project="admin", **fields):
        """Returns the UUID of a server that has become active."""
        fields = {"name": name, "flavorRef": flavor or self.flavor(), "imageRef": PLAIN_IMAGE, **fields}
        body = {"server": fields | {"networks": "none"} | ({"host": host} if host else {})}
        body["os:scheduler_hints"] = {"group": group} if group else {}
        server = self.settled(self.call("POST", "/servers", body, project)["server"]["id"])
        assert server["status"] == "ACTIVE", server.get("fault")
        return server["id"]

    def act(self, uuid, action, body=None, **who):
        self.call("POST", f"/servers/{uuid}/action", {action: body}, **who)

    def settled(self, uuid):
        """Returns a server once it has no task."""

        def idle():
            server = self.call("GET", f"/servers/{uuid}")["server"]
            return server if server["status"] != "BUILD" and not server["OS-EXT-STS:task_state"] else None

        return eventually(idle)

    def servers(self):
        """Returns each server's compute service and status, by name."""
        listed = self.call("GET", "/servers/detail?all_tenants=1")["servers"]
        return {one["name"]: (one[HOST], one["status"]) for one in listed}

    def migrations(self, uuid):
        """Returns the statuses of a server's migrations, newest first."""
        return [one["status"] for one in self.call("GET", f"/os-migrations?instance_uuid={uuid}")["migrations"]]

    def start(self, *words):
        """Starts the `placement` command on this cloud."""
        environ = os.environ | {"OS_CLIENT_CONFIG_FILE": str(self.folder / "clouds.yaml")}
        command = [harness.BIN / "placement", "--os-cloud", "test", *words]
        return subprocess.Popen(command, env=environ, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def command(self, *words, status=0):
        """Runs the `placement` command, and returns all that it printed."""
        with self.start(*words) as process:
            printed = process.stdout.read()
        assert process.returncode == status, printed
        return printed

    def clear(self):
        """Deletes the servers, aggregates and cordons, so that the next test finds empty hosts."""
        for flag in [*self.folder.glob("hold-*"), *self.folder.glob("fail-*")]:
            flag.unlink()
        for server in self.call("GET", "/servers?all_tenants=1")["servers"]:
            self.act(server["id"], "forceDelete")
        eventually(lambda: not self.servers())
        for one in self.call("GET", "/os-aggregates")["aggregates"]:
            for host in one["hosts"]:
                self.call("POST", f"/os-aggregates/{one['id']}/action", {"remove_host": {"host": host}})
            self.call("DELETE", f"/os-aggregates/{one['id']}")
        for cordon in self.placement.get("/cordons")["cordons"]:
            self.placement.call("DELETE", f"/cordons/{cordon['provider_uuid']}", expect=204)


@contextlib.contextmanager
def running_cloud(folder, hosts, *, options=None, images=None, libvirt=False, placement_conf=""):
    """`hosts` has, by name, any of `vcpus`, `memory_mb`, `traits` and `inventories`; or with `libvirt`, `devices`.

    `options` is nova.conf by group, `images` has properties by UUID, and `placement_conf` is more of placement.conf.
    """
    with harness.scratch_database(folder) as database_url:
        with contextlib.closing(harness.open_database(database_url)) as database:
            schema.sync(database)
        with harness.running_server(database_url, folder, extra=placement_conf) as placement:
            [port] = harness.free_ports(1)
            settings = {"port": port, "placement": placement.url, "hosts": hosts, "libvirt": libvirt}
            settings |= {"options": options or {}, "images": images or {}}
            (folder / "settings.json").write_text(json.dumps(settings))
            cloud = Cloud(f"http://127.0.0.1:{port}", placement, folder)
            auth = {"auth_url": f"{cloud.url}/identity/v3", "user_id": "admin", "password": "-", "project_id": "admin"}
            (folder / "clouds.yaml").write_text(json.dumps({"clouds": {"test": {"auth": auth}}}))
            with _nova(cloud):
                yield cloud


@contextlib.contextmanager
def _nova(cloud):
    python = Path(os.environ.get("PLACEMENT_TEST_NOVA") or sys.prefix) / "bin/python"
    command, log = [python, "-P", Path(__file__).with_name("services.py"), cloud.folder], cloud.folder / "nova.log"
    environ = os.environ | {"PYTHONPATH": str(_ROOT), "OS_NOVA_DISABLE_EVENTLET_PATCHING": "false"}
    environ["TMPDIR"] = str(cloud.folder)

    def answers():
        assert process.poll() is None, log.read_text()[-4000:]
        with contextlib.suppress(requests.ConnectionError):
            return cloud.call("GET", "/flavors")

    with log.open("wb") as output, subprocess.Popen(command, env=environ, stdout=output, stderr=output) as process:
        try:
            eventually(answers, seconds=300)
            yield
        finally:
            process.kill()
