"""A real MariaDB Galera cluster on loopback, in a folder of its own."""

import contextlib
import getpass
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from tests.harness import eventually, free_ports

PROVIDER = "/usr/lib/galera/libgalera_smm.so"
_COMMON = [
    "--no-defaults",
    f"--user={getpass.getuser()}",
    "--innodb-buffer-pool-size=64M",
    "--innodb-log-file-size=16M",
    "--innodb-flush-log-at-trx-commit=0",
]


@dataclass
class Node:
    port: int
    process: subprocess.Popen

    @property
    def admin_url(self):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/mysql"

    def sql(self, statement):
        """The rows, or None if the node does not answer."""
        engine = sa.create_engine(
            f"{self.admin_url}?read_timeout=10", poolclass=sa.NullPool, isolation_level="AUTOCOMMIT"
        )
        with contextlib.suppress(sa.exc.OperationalError), engine.connect() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else []

    def status(self, name):
        assert self.process.poll() is None, "the node has stopped"
        return dict(self.sql(f"SHOW STATUS LIKE 'wsrep_{name}'") or ()).get(f"wsrep_{name}")

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def running_cluster(folder, size=3):
    """The nodes start from copies of a first node's folder."""
    seed = folder / "seed"
    install = ["mariadb-install-db", *_COMMON, f"--datadir={seed}", "--auth-root-authentication-method=normal"]
    subprocess.run(install, check=True, capture_output=True)
    ports = free_ports(3 * size)
    with contextlib.ExitStack() as stack:
        first = _start(stack, seed, "", *ports[:3])
        first.process.terminate()
        first.process.wait(120)
        state = dict(re.findall(r"(\w+): +(\S+)", (seed / "grastate.dat").read_text()))
        (seed / "copied-position").write_text(f"{state['uuid']}:{state['seqno']}\n")
        nodes = []
        for number in range(size):
            data = shutil.copytree(seed, folder / f"node{number}")
            members = f"127.0.0.1:{ports[1]}" if number else ""
            nodes.append(_start(stack, data, members, *ports[3 * number : 3 * number + 3]))
        yield nodes


def _start(stack, data, members, port, group_port, transfer_port):
    provider_options = [
        f"gmcast.listen_addr=tcp://127.0.0.1:{group_port}",
        f"ist.recv_addr=127.0.0.1:{transfer_port}",
        "gcache.size=32M",
    ]
    command = [
        "/usr/sbin/mariadbd",
        *_COMMON,
        f"--datadir={data}",
        "--socket=mariadb.sock",
        "--log-error=error.log",
        "--bind-address=127.0.0.1",
        f"--port={port}",
        "--binlog-format=ROW",
        "--innodb-autoinc-lock-mode=2",
        "--wsrep-on=ON",
        f"--wsrep-provider={PROVIDER}",
        f"--wsrep-provider-options={';'.join(provider_options)}",
        f"--wsrep-cluster-address=gcomm://{members}",
        f"--wsrep-node-address=127.0.0.1:{group_port}",
        f"--wsrep-node-name={data.name}",
        "--wsrep-sst-method=copied",
    ]
    environment = os.environ | {"PATH": f"{Path(__file__).parent}:{os.environ['PATH']}"}
    node = Node(port, subprocess.Popen(command, cwd=data, env=environment, stderr=subprocess.DEVNULL))
    stack.callback(node.kill)
    eventually(lambda: node.status("local_state_comment") == "Synced")
    return node
