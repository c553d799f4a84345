"""A small stand-in for Nova and Glance, on the socket of `wire`. It keeps its allocations in the real application.

It checks no rule of its own: tests/external/nova does that with a real Nova.
"""

import json
import re
import threading
from collections import defaultdict

import pytest
import webob

from placement.cli.main import main
from placement.nova import pacing
from tests.harness import new_uuid

HOST, STATE, TASK = "OS-EXT-SRV-ATTR:host", "OS-EXT-STS:vm_state", "OS-EXT-STS:task_state"


class StandIn:
    def __init__(self, api):
        self.api, self.lock = api, threading.RLock()
        self.hosts, self.servers, self.groups, self.images, self.volumes = {}, {}, {}, {}, {}
        self.aggregates, self.migrations, self.deleted, self.services = [], [], [], []
        self.page, self.version, self.calls, self.actions = 1000, "2.104", [], []
        self.fates = defaultdict(list)
        """By server name, the status that each of its next migrations gets, or an HTTP status for the request."""
        self.before = lambda request: None
        """May give a whole response."""
        self.pick = lambda host: self.hosts[host]["id"]
        """Returns the provider that a server gets on a host."""

    def host(self, name, vcpus=16, state="up", kind="QEMU", traits=()):
        uuid = self.api.provider(f"{name}.org", traits=["COMPUTE_NODE", *traits], **({"VCPU": vcpus} if vcpus else {}))
        shown = {"id": uuid, "service": {"host": name}, "state": state, "status": "enabled", "hypervisor_type": kind}
        self.hosts[name] = shown
        return uuid

    def aggregate(self, *hosts, name="some", **metadata):
        self.aggregates.append({"uuid": (uuid := new_uuid()), "name": name, "hosts": hosts, "metadata": metadata})
        for host in hosts:
            edit = {"uuid": self.hosts[host]["id"], "aggregates": [uuid]}
            self.api.call("POST", "/fleet", {"edits": [edit]}, expect=200)
        return uuid

    def server(self, name, host, vcpus=1, state="active", specs=None, on=None, **shown):
        uuid = new_uuid()
        self.api.claim({on or self.hosts[host]["id"]: {"VCPU": vcpus}}, uuid, consumer_type="unknown")
        self.servers[uuid] = {
            "id": uuid,
            "name": name,
            "tenant_id": "project",
            "status": state.upper(),
            HOST: host,
            STATE: state,
            "flavor": {"extra_specs": specs or {}},
            "image": {"id": "plain"},
            "pinned_availability_zone": None,
            **shown,
        }
        self.images.setdefault("plain", {})
        return uuid

    def group(self, policy, *members):
        uuid = new_uuid()
        self.groups[uuid] = {"id": uuid, "policy": policy, "rules": {}, "members": members}

    def record(self, server, status, source, target=None, kind="live-migration"):
        fields = {"uuid": new_uuid(), "instance_uuid": server, "status": status, "migration_type": kind}
        self.migrations.insert(0, fields | {"source_compute": source, "dest_compute": target, "user_id": None})
        return self.migrations[0]

    def places(self):
        return {one["name"]: one[HOST] for one in self.servers.values()}

    def arrive(self, record, status="completed"):
        """Ends a migration well."""
        with self.lock:
            uuid, target = record["instance_uuid"], record["dest_compute"]
            held = self.api.get(f"/allocations/{uuid}")
            [amounts] = (one["resources"] for one in held["allocations"].values())
            generation = held["consumer_generation"]
            self.api.claim({self.pick(target): amounts}, uuid, consumer_generation=generation, consumer_type="unknown")
            self.servers[uuid] |= {HOST: target, TASK: None}
            record["status"] = status

    def __call__(self, request):
        if not request.path.startswith(("/compute", "/image", "/volume")):
            return None
        with self.lock:
            self.calls.append(request.path_qs)
            answer = self.before(request) or self._answer(request)
        if isinstance(answer, int):
            return webob.Response(status=answer, json={"fault": {"message": "It says no."}})
        return answer if isinstance(answer, webob.Response) else webob.Response(json=answer)

    def _answer(self, request):
        path, asked = re.sub(r"^/\w+(/v[0-9.]+)?", "", request.path).strip("/"), request.GET
        match path.split("/"):
            case [""]:
                links = [{"rel": "self", "href": request.path_url}]
                versions = {"min_version": "2.1", "version": self.version}
                return {"version": {"id": "v2.1", "status": "CURRENT", "links": links, **versions}}
            case ["servers", "detail"] if asked.get("deleted"):
                return {
                    "servers": [{"id": uuid, "status": "DELETED"} for uuid in self.deleted if uuid == asked["uuid"]]
                }
            case ["servers", "detail"]:
                return self._page("servers", "id", self.servers.values(), asked, {HOST: asked["host"]})
            case ["servers", uuid] if uuid in self.servers:
                groups = [one["id"] for one in self.groups.values() if uuid in one["members"]]
                return {"server": self.servers[uuid] | {"server_groups": groups}}
            case ["servers", uuid, "action"]:
                return self._act(uuid, *request.json.popitem())
            case ["servers", _, "os-instance-actions", _]:
                return {"instanceAction": {"events": [{"details": None}, {"details": "No valid host was found."}]}}
            case ["os-hypervisors", "detail"]:
                return self._page("hypervisors", "id", self.hosts.values(), asked, {})
            case ["os-hypervisors", uuid]:
                return next(({"hypervisor": one} for one in self.hosts.values() if one["id"] == uuid), 404)
            case ["os-server-groups"]:
                return {"server_groups": list(self.groups.values())[int(asked["offset"]) :][: self.page]}
            case ["os-server-groups", uuid]:
                return {"server_group": self.groups[uuid]}
            case ["os-migrations"]:
                wanted = {name: value for name, value in asked.items() if name not in ("limit", "marker")}
                return self._page("migrations", "uuid", self.migrations, asked, wanted)
            case ["os-aggregates"]:
                return {"aggregates": self.aggregates}
            case ["os-services"]:
                return {"services": self.services}
            case ["images", uuid] if uuid in self.images:
                return {"id": uuid, **self.images[uuid]}
            case ["volumes", uuid]:
                return {"volume": self.volumes[uuid]}
        return 404

    def _page(self, key, marker, entries, asked, wanted):
        entries = [one for one in entries if wanted.items() <= one.items()]
        start = [one[marker] for one in entries].index(asked["marker"]) + 1 if "marker" in asked else 0
        page = entries[start:][: self.page]
        return {key: page} | ({f"{key}_links": [{"rel": "next"}]} if len(page) == self.page else {})

    def _act(self, uuid, action, body):
        server = self.servers[uuid]
        self.actions.append((server["name"], action, body and body["host"]))
        if action == "confirmResize":
            next(one for one in self.migrations if one["instance_uuid"] == uuid)["status"] = "confirmed"
            server[STATE] = server["status"].lower()
            return 202
        assert "force" not in body
        fate = self.fates[server["name"]].pop(0) if self.fates[server["name"]] else None
        if isinstance(fate, int) and fate < 500:
            return fate
        is_cold = action == "migrate"
        record = self.record(uuid, fate, server[HOST], body["host"], "migration" if is_cold else "live-migration")
        if not isinstance(fate, str):
            self.arrive(record, "finished" if is_cold else "completed")
            server[STATE] = "resized" if is_cold else server[STATE]
        elif fate == "running":
            server[TASK] = "migrating"
        return (
            fate if isinstance(fate, int) else webob.Response(status=202, headers={"X-OpenStack-Request-ID": "req-1"})
        )


@pytest.fixture
def nova(api, wire, tmp_path, monkeypatch):
    wire.intercept = made = StandIn(api)
    cloud = {"auth_type": "admin_token", "auth": {"endpoint": wire.url, "token": "admin"}}
    services = {"compute": "compute/v2.1", "image": "image/v2", "block_storage": "volume/v3"}
    overrides = {f"{service}_endpoint_override": f"{wire.url}/{path}" for service, path in services.items()}
    (tmp_path / "clouds.json").write_text(json.dumps({"clouds": {"lab": cloud | overrides, "no-nova": cloud}}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.json"))
    monkeypatch.setattr(pacing, "FIRST_PAUSE", 0.005)
    return made


@pytest.fixture
def command(nova, capsys):
    """Runs `placement` on the stand-in's cloud, and returns what it printed, or with `json` its answer."""

    def run(*words, status=0, cloud="lab"):
        actual = main(["--os-cloud", cloud, *words])
        printed = capsys.readouterr()
        assert actual == status, printed
        return json.loads(printed.out) if "json" in words else printed.out + printed.err

    return run
