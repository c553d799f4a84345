"""Measures claims on a three-node Galera cluster on loopback: with a worker on each node, and with all on one node.

Each worker has one client, which sends its next request when the last is answered. It needs Debian's mariadb-server and
galera-4. Run nothing else meanwhile.
"""

import argparse
import contextlib
import random
import re
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import costs
import rig
import sqlalchemy as sa
from stage import OURS

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.external.galera.cluster import running_cluster
from tests.harness import scratch_database

_BATCH = 100
_CLAIM = {"request": "resources=VCPU:1,MEMORY_MB:256,DISK_GB:1", **costs.OWNER}
_RETRIES = re.compile(rb"^placement_transaction_retries_total (\S+)$", re.MULTILINE)

Send = Callable[[rig.Client, Sequence[str]], tuple[int, int]]
"""Sends one request, given the hosts. Returns how many claims were granted, and how many were asked for."""


def _one_claim(client: rig.Client, hosts: Sequence[str]) -> tuple[int, int]:
    return client.call("POST", "/claims", _CLAIM).status == 201, 1


def _one_allocation(client: rig.Client, hosts: Sequence[str]) -> tuple[int, int]:
    body = costs.allocation_on(random.choice(hosts), VCPU=1, MEMORY_MB=256, DISK_GB=1)
    return client.call("PUT", f"/allocations/{uuid.uuid4()}", body).status == 204, 1


def _one_batch(client: rig.Client, hosts: Sequence[str]) -> tuple[int, int]:
    reply = client.call("POST", "/claims/batch", {"claims": [_CLAIM] * _BATCH})
    assert reply.status in (200, 503), reply.body[:300]
    return sum("errors" not in one for one in reply.json.get("results", ())), _BATCH


# Allocations go first, on random hosts, since the claims fill some hosts.
_WAYS: dict[str, Send] = {
    "`PUT /allocations`": _one_allocation,
    "`POST /claims`": _one_claim,
    f"`POST /claims/batch`, {_BATCH} at a time": _one_batch,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    args = parser.parse_args()
    with running_cluster(rig.SCRATCH) as nodes:
        print("| Workers | Request | Claims a second | Retries per claim | Not granted |\n|---|---|---:|---:|---:|")
        for title, used in ("One on each node", nodes), ("Three on one node", nodes[:1] * len(nodes)):
            with scratch_database(rig.SCRATCH, nodes[0].admin_url) as url, contextlib.ExitStack() as stack:
                rig.db_sync(OURS, rig.write_config(url))
                urls = [str(sa.make_url(url).set(port=node.port)) for node in used]
                servers = [stack.enter_context(rig.serve(OURS, one)) for one in urls]
                hosts = costs.add_racks(servers[0], range(max(1, args.hosts // costs.RACK)), random.Random(1))
                for server in servers * 3:  # Each loads the fleet.
                    server.timed("POST", "/claims", _CLAIM)
                for name, send in _WAYS.items():
                    print(f"| {title} | {name} | {_measured(servers, hosts, send, args.seconds)} |", flush=True)


def _measured(servers: Sequence[rig.Server], hosts: Sequence[str], send: Send, seconds: float) -> str:
    before = _retries(servers)
    with ProcessPoolExecutor(len(servers)) as pool:
        clients = [pool.submit(_keep_sending, server.port, hosts, send, seconds) for server in servers]
        granted, asked, elapsed = zip(*(one.result() for one in clients), strict=True)
    retries = (_retries(servers) - before) / max(1, sum(granted))
    return f"{sum(granted) / max(elapsed):,.0f} | {retries:.3f} | {sum(asked) - sum(granted):,}"


def _keep_sending(port: int, hosts: Sequence[str], send: Send, seconds: float) -> tuple[int, int, float]:
    """Returns how many claims were granted and asked for, and in how many seconds."""
    client, start, counts = rig.Client(port), time.perf_counter(), []
    while (elapsed := time.perf_counter() - start) < seconds:
        counts.append(send(client, hosts))
    return sum(granted for granted, _ in counts), sum(asked for _, asked in counts), elapsed


def _retries(servers: Sequence[rig.Server]) -> float:
    return sum(float(_RETRIES.findall(server.timed("GET", "/metrics")[1].body)[0]) for server in servers)


if __name__ == "__main__":
    main()
