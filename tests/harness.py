"""Scratch databases, servers, and one client for the application in this process or over a socket."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import sqlalchemy as sa
import webob
from oslo_middleware import cors, http_proxy_to_wsgi

from placement import config
from placement.db import tables
from placement.db.core.connections import DatabaseSettings
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import derived, shards
from placement.services.upkeep import Upkeep
from placement.wsgi import wiring
from tests import contract

ADMIN_URL = os.environ.get("PLACEMENT_TEST_DATABASE")
BIN = Path(sys.executable).parent


def new_uuid():
    return str(uuid.uuid4())


def eventually(condition, seconds=120):
    """Waits for `condition()` to be true, and returns what it gave."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def scratch_database(folder, admin_url=ADMIN_URL):
    name = f"placement_test_{uuid.uuid4().hex[:12]}"
    if not admin_url:
        yield f"sqlite:///{folder / name}.db"
        return
    admin = sa.create_engine(admin_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield admin.url.set(database=name).render_as_string(hide_password=False)
    finally:
        with admin.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name}{' WITH (FORCE)' if admin.name == 'postgresql' else ''}")


def open_database(url):
    return Database(DatabaseSettings(url, sqlite_synchronous=False))


def wipe(database):
    """Leaves only the standard classes and traits."""

    def delete_rows(tx):
        tx.run(tables.providers.update(), parent_provider_id=None, root_provider_id=None)
        for table in dict.fromkeys([tables.provider_traits, tables.consumers, *tables.metadata.tables.values()]):
            vocabulary = table in (tables.traits, tables.resource_classes)
            tx.run(table.delete().where(table.c.name.like("CUSTOM%") if vocabulary else sa.true()))

    database.write(delete_rows)
    database.write(derived.recount, range(shards.LABELS + 1))


def claim_body(allocations, **fields):
    """`allocations` is {provider: {class: amount}}."""
    return {
        "allocations": {provider: {"resources": amounts} for provider, amounts in allocations.items()},
        "project_id": "project",
        "user_id": "user",
        "consumer_generation": None,
        "consumer_type": "INSTANCE",
    } | fields


@contextlib.contextmanager
def statements():
    """Lists the single statements that this process runs meanwhile, without those that come by the clock."""
    seen, execute = [], Transaction._execute

    def noted(tx, statement, values):
        if threading.current_thread().name != "placement-leases":
            seen.append(statement)
        return execute(tx, statement, values)

    with mock.patch.object(Transaction, "_execute", noted), mock.patch.object(Upkeep, "__call__"):
        yield seen


def stored_rows(database):
    """Every row of every table."""
    everything = tables.metadata.tables.items()
    return database.read(lambda tx: {name: set(tx.rows(table.select())) for name, table in everything})


@dataclass
class Reply:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["errors"][0]


class Api:
    """Calls as an administrator at the latest microversion, unless told otherwise."""

    def call(self, method, path, body=None, version="1.39", headers=None, expect=None):
        """`body` is sent as JSON, or as it is if bytes. A header set to None is left out."""
        sent = {"X-Auth-Token": "admin", "X-Roles": "admin,service", "OpenStack-API-Version": f"placement {version}"}
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
        reply = self._send(method, path, body, sent)
        assert expect in (None, reply.status), f"{method} {path}: {reply.status} {reply.body[:500]!r}"
        contract.check(method, path, reply)
        return reply

    def get(self, path, **options):
        return self.call("GET", path, expect=200, **options).json

    def provider(self, name=None, parent=None, traits=(), aggregates=(), uuid=None, **inventories):
        """Creates a provider and returns its UUID. An inventory is a total or all its fields."""
        provider = uuid or new_uuid()
        path, body = f"/resource_providers/{provider}", {"name": name or provider, "parent_provider_uuid": parent}
        self.call("POST", "/resource_providers", body | {"uuid": provider}, expect=200)
        for collection, names in ("traits", traits), ("resource_classes", inventories):
            for custom in (name for name in names if name.startswith("CUSTOM_")):
                self.call("PUT", f"/{collection}/{custom}")
        fields = {name: {"total": given} if isinstance(given, int) else given for name, given in inventories.items()}
        parts = {"inventories": fields, "traits": list(traits), "aggregates": list(aggregates)}
        for generation, part in enumerate(filter(parts.get, parts)):
            self.call(
                "PUT", f"{path}/{part}", {part: parts[part], "resource_provider_generation": generation}, expect=200
            )
        return provider

    def claim(self, allocations, consumer=None, expect=204, **fields):
        body = claim_body(allocations, **fields)
        return self.call("PUT", f"/allocations/{consumer or new_uuid()}", body, expect=expect)

    def candidates(self, query, **options):
        """Each as {provider: {class: amount}}."""
        requests = self.get(f"/allocation_candidates?{query}", **options)["allocation_requests"]
        return [{uuid: entry["resources"] for uuid, entry in one["allocations"].items()} for one in requests]


@dataclass
class LocalApi(Api):
    application: object
    database: Database

    def _send(self, method, path, body, headers):
        request = webob.Request.blank(path, method=method, headers=headers)
        if body is not None:
            request.body = body
        response = request.get_response(self.application)
        return Reply(response.status_code, response.headers, response.body)


def local_api(url, **groups):
    conf = config.new_config()
    conf.register_opts(cors.CORS_OPTS, "cors")
    conf.register_opts(http_proxy_to_wsgi.OPTS, "oslo_middleware")
    conf([], default_config_files=[], default_config_dirs=[])
    defaults = {
        "api": {"auth_strategy": "noauth2"},
        "placement_database": {"connection": url, "sqlite_synchronous": False},
        "refusals": {"max_entries": 0},  # its thread could write into the next test's database
    }
    for group, options in [*defaults.items(), *groups.items()]:
        for name, value in options.items():
            conf.set_override(name, value, group)
    database = Database(config.database_settings(conf))
    return LocalApi(wiring.build(conf, database), database)


@dataclass
class Server(Api):
    port: int
    process: subprocess.Popen
    log: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def _send(self, method, path, body, headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())


def write_config(folder, url, extra=""):
    path = folder / f"placement-{uuid.uuid4().hex[:8]}.conf"
    path.write_text(f"[api]\nauth_strategy = noauth2\n[placement_database]\nconnection = {url}\n{extra}\n")
    return path


def running_server(url, folder, workers=1, extra=""):
    """`extra` is more of placement.conf, continuing [placement_database]."""
    return serving(["--config-file", write_config(folder, url, extra), "--workers", str(workers)], folder)


@contextlib.contextmanager
def serving(arguments, folder, program=(BIN / "placement",)):
    """`placement serve` with these arguments, on a free loopback port."""
    log = folder / f"server-{uuid.uuid4().hex[:8]}.log"
    with log.open("wb") as output:
        command = [*program, "serve", "--port", "0", *arguments]
        environ = os.environ | {"TMPDIR": str(folder)}  # a killed server leaves its metrics folder
        process = subprocess.Popen(
            command, stdout=output, stderr=output, cwd=folder, env=environ, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not (started := re.search(r"Serving on http://127.0.0.1:(\d+)\s", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield Server(int(started[1]), process, log)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
