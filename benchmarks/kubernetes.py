"""Runs a Kubernetes control plane on loopback, with nodes that exist only as objects, and times its scheduler."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import requests
import rig

Size = tuple[int, int]
"""CPUs and GiB."""

_TOKEN = "benchmark"
_NO_RATE_LIMIT = {"qps": 5000, "burst": 5000}
_START_SECONDS = 120


def bindings_a_second(programs: Path, hosts: Sequence[Size], pods: Sequence[Size]) -> float:
    """Returns the scheduler's rate from its first binding to its last. All pods exist before it starts."""
    folder = Path(tempfile.mkdtemp(dir=rig.SCRATCH))
    with _api_server(programs, folder) as (url, api):

        def create(path: str, name: str, fields: dict[str, Any]) -> None:
            api.post(url + path, json={"metadata": {"name": name}, **fields}).raise_for_status()

        def node(number: int, size: Size) -> None:
            create("/api/v1/nodes", f"host{number}", {"status": {"allocatable": {**_amounts(size), "pods": "110"}}})

        def pod(number: int, size: Size) -> None:
            container = {"name": "work", "image": "none", "resources": {"requests": _amounts(size)}}
            create("/api/v1/namespaces/default/pods", f"pod{number}", {"spec": {"containers": [container]}})

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(node, range(len(hosts)), hosts))
            list(threads.map(pod, range(len(pods)), pods))
        watch = api.get(f"{url}/api/v1/pods", params={"watch": 1, "fieldSelector": "spec.nodeName!="}, stream=True)
        with watch, _running(programs, folder, "kube-scheduler", config=_scheduler_config(folder, url), secure_port=0):
            times = [time.perf_counter() for _ in zip(pods, filter(None, watch.iter_lines(None)), strict=False)]
    return (len(times) - 1) / (times[-1] - times[0])


def _amounts(size: Size) -> dict[str, str]:
    return {"cpu": str(size[0]), "memory": f"{size[1]}Gi"}


@contextlib.contextmanager
def _api_server(programs: Path, folder: Path) -> Iterator[tuple[str, requests.Session]]:
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
    url, store, member = f"https://127.0.0.1:{ports[0]}", *(f"http://127.0.0.1:{port}" for port in ports[1:])
    key, tokens = folder / "accounts.key", folder / "tokens.csv"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    tokens.write_text(f"{_TOKEN},admin,1,system:masters\n")
    etcd = {"listen_client_urls": store, "advertise_client_urls": store, "initial_cluster": f"default={member}"}
    etcd |= {"listen_peer_urls": member, "initial_advertise_peer_urls": member, "data_dir": folder / "etcd"}
    server = {"etcd_servers": store, "secure_port": ports[0], "cert_dir": folder, "token_auth_file": tokens}
    server |= {"bind_address": "127.0.0.1", "advertise_address": "127.0.0.1", "endpoint_reconciler_type": "none"}
    server |= {"service_account_key_file": key, "service_account_signing_key_file": key, "service_account_issuer": url}
    # No controller runs that would make service accounts, or take the taints off new nodes.
    server |= {"disable_admission_plugins": "ServiceAccount,TaintNodesByCondition"}
    with (
        _running(programs, folder, "etcd", **etcd),
        _running(programs, folder, "kube-apiserver", **server),
        requests.Session() as api,
    ):
        api.trust_env, api.verify = False, str(folder / "apiserver.crt")
        api.headers["Authorization"] = f"Bearer {_TOKEN}"
        deadline = time.monotonic() + _START_SECONDS
        while not _is_ready(api, url):
            assert time.monotonic() < deadline, (folder / "kube-apiserver.log").read_text()[-2000:]
            time.sleep(0.5)
        yield url, api


def _is_ready(api: requests.Session, url: str) -> bool:
    with contextlib.suppress(OSError):
        return api.get(f"{url}/api/v1/namespaces/default").ok
    return False


def _scheduler_config(folder: Path, url: str) -> Path:
    cluster = {"server": url, "certificate-authority": str(folder / "apiserver.crt")}
    entries = {"cluster": cluster, "user": {"token": _TOKEN}, "context": {"cluster": "own", "user": "own"}}
    access = {f"{kind}s": [{"name": "own", kind: entry}] for kind, entry in entries.items()}
    (folder / "access.json").write_text(json.dumps({"current-context": "own", **access}))
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(folder / "access.json"), **_NO_RATE_LIMIT},
    }
    (folder / "scheduler.json").write_text(json.dumps(settings))
    return folder / "scheduler.json"


@contextlib.contextmanager
def _running(programs: Path, folder: Path, name: str, **options: object) -> Iterator[None]:
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
    with (
        (folder / f"{name}.log").open("w") as log,
        subprocess.Popen([programs / name, *flags], stdout=log, stderr=log, env={"HOME": str(folder)}) as process,
    ):
        try:
            yield
        finally:
            process.kill()
