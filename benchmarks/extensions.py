"""What the peer has no route for, beside the nearest thing that it can do."""

import time
import uuid
from typing import Any

import fleets
import rig
from stage import OURS, Stage, usual
from workloads import BY_NAME

_FLAT = BY_NAME["flat"]
_LOADING_TARGET = 50
_PEER_HOSTS = 200
_MEMBERS = 1000


def measure_answers(stage: Stage) -> None:
    """Each is the first request after start-up, and then repeated; both must beat the peer's usual `flat` query."""
    query = _FLAT.query([], stage.draw).replace("&limit=1000", "")
    with stage.rivals(_FLAT) as (_, ours, peer):
        plain = usual([peer.timed("GET", f"/allocation_candidates?{query}&limit=1000")[0] for _ in range(4)])
        for number in range(3):
            ours.timed("PUT", f"/aggregates/{fleets.zone(number)}", {"label": f"zone={number}"})
    group = {"cluster": "c", "project_id": "project", "user_id": "user", "request": query}
    group |= {"node_count": int(_MEMBERS * stage.scale), "spread": {"label": "zone", "max_per_host": 1}}
    requests = {
        "explain, when it fits": ("GET", f"/allocation_candidates/explain?{query}", None),
        "explain, when nothing fits": ("GET", f"/allocation_candidates/explain?{query}&resources1=VCPU:65", None),
        "capacity by zone": ("GET", f"/allocation_candidates/capacity?{query}&by=zone", None),
        f"a group of {group['node_count']:,}": ("POST", "/node_groups", group),
    }
    print(f"the peer's flat query: {plain:.0f} ms")
    for name, (method, path, body) in requests.items():
        with rig.serve(OURS, ours.database_url) as server:
            times = [server.timed(method, path, body and body | {"name": str(uuid.uuid4())})[0] for _ in range(4)]
        verdict = stage.judge(name, max(times[0], usual(times)) < plain)
        print(f"{name:28} first {times[0]:6.0f} ms, then {usual(times):6.0f} ms, {plain / usual(times):.1f}x{verdict}")


def measure_loading(stage: Stage) -> None:
    """The flat fleet's hosts, each written out in full. The peer's time is extrapolated from its first 200."""
    source, count = fleets.Fleet(stage.seed), int(_FLAT.hosts * stage.scale)
    inventories = {
        "VCPU": {"total": 64, "allocation_ratio": 4.0},
        "MEMORY_MB": {"total": 524288, "reserved": 4096},
        "DISK_GB": {"total": 4000},
    }
    hosts = [
        {
            "name": f"host{number}",
            "labels": {"zone": str(number % 3)},
            "traits": sorted(set(source.host_traits())),
            "inventories": inventories,
        }
        for number in range(count)
    ]
    with rig.serve(rig.PEER, stage.database(rig.PEER, source)) as peer:
        start = time.perf_counter()
        for host in hosts[:_PEER_HOSTS]:
            _load_call_by_call(peer, host)
        theirs = (time.perf_counter() - start) * count / min(count, _PEER_HOSTS)
    print(f"the peer, call by call: {theirs:.0f} s for {count:,} hosts")
    with rig.serve(OURS, stage.database(OURS, source)) as ours:
        for name, changed in ("apply", True), ("apply again", False):
            elapsed, reply = ours.timed("POST", "/fleet", {"providers": hosts})
            assert reply.json["changed"] == changed
            ratio = theirs * 1000 / elapsed
            print(f"{name:12}{elapsed / 1000:6.1f} s, {ratio:.0f}x{stage.judge(name, ratio >= _LOADING_TARGET)}")


def _load_call_by_call(server: rig.Server, host: dict[str, Any]) -> None:
    provider = server.timed("POST", "/resource_providers", {"name": host["name"]})[1].json["uuid"]
    zone = fleets.zone(int(host["labels"]["zone"]))
    parts = {"inventories": host["inventories"], "traits": host["traits"], "aggregates": [zone]}
    for generation, (part, value) in enumerate(parts.items()):
        body = {part: value, "resource_provider_generation": generation}
        server.timed("PUT", f"/resource_providers/{provider}/{part}", body)
