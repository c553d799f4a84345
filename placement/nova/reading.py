"""Reads from Nova what a plan or a search for leaks needs, and remembers it.

A few servers or hosts are read one by one, and many are read in pages, so the cost follows the question.
"""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from placement.nova.api import PAGE, Api, Document
from placement.nova.records import Aggregate, Group, Host, Migration, Server

Key = TypeVar("Key")
Value = TypeVar("Value")

FEW = 200
"""Up to so many servers, or hosts, are read one by one."""
_THREADS = 8
_HOSTS_VERSION = "2.53"
"""It has UUIDs. Later ones ask each hypervisor for its uptime."""
_TOLD_EVERY = 100


class Reader:
    def __init__(self, api: Api, tell: Callable[[str], object]) -> None:
        """`tell` gets a line of progress now and then during a long reading."""
        self.api, self._tell = api, tell
        self.servers: dict[str, Server | None] = {}
        """By UUID, with None for a consumer that is no server."""
        self._hosts: dict[str, Host | None] = {}
        self.has_all_hosts = False
        self._groups: dict[str, Group | None] = {}
        self._group_of: dict[str, str] | None = None
        self._images: dict[str, Document | None] = {}
        self._migrations: dict[str, list[Migration]] = {}

    def read_servers(self, hosts_by_uuid: Mapping[str, Collection[str]]) -> None:
        """Reads the consumers that have not been read yet. Each comes with the UUIDs of the hosts that it holds."""
        wanted = hosts_by_uuid.keys() - self.servers.keys()
        hosts = self.hosts({host for uuid in wanted for host in hosts_by_uuid[uuid]})
        if len(wanted) > FEW:
            group_of, services = self._all_groups(), {host.service for host in hosts.values() if host}
            for listed in self.each("the servers of hosts", self.servers_on, services).values():
                self.servers |= {one["id"]: Server.of(one, group_of.get(one["id"])) for one in listed}
        self.servers |= self.each("servers", self.fresh_server, wanted - self.servers.keys())

    def fresh_server(self, uuid: str) -> Server | None:
        found = self.api.find(f"/servers/{uuid}")
        return Server.of(found["server"]) if found else None

    def is_deleted(self, uuid: str) -> bool:
        """Returns whether Nova still has the record of a deleted server with this UUID."""
        listed = self.api.get("/servers/detail", all_tenants=1, deleted=True, uuid=uuid, limit=1)["servers"]
        return any(one["id"] == uuid and one["status"] == "DELETED" for one in listed)

    def hosts(self, uuids: Collection[str]) -> dict[str, Host | None]:
        """Returns hosts by their providers' UUIDs, with None where Nova has no such hypervisor."""
        unread = set(uuids) - self._hosts.keys()
        if len(unread) > FEW:
            self.all_hosts()
        if not self.has_all_hosts:
            self._hosts |= self.each("hosts", self._host, unread)
        return {uuid: self._hosts.get(uuid) for uuid in uuids}

    def host(self, uuid: str) -> Host | None:
        return self.hosts([uuid])[uuid]

    def all_hosts(self) -> list[Host]:
        if not self.has_all_hosts:
            listed = self.api.pages("/os-hypervisors/detail", "hypervisors", "id", _HOSTS_VERSION)
            self._hosts, self.has_all_hosts = {one["id"]: Host.of(one) for one in listed}, True
        return list(filter(None, self._hosts.values()))

    def has_down_cell(self) -> bool:
        return any(one["status"] == "UNKNOWN" for one in self.api.get("/os-services")["services"])

    def group(self, uuid: str) -> Group | None:
        if uuid not in self._groups:
            found = self.api.find(f"/os-server-groups/{uuid}")
            self._groups[uuid] = Group.of(found["server_group"]) if found else None
        return self._groups[uuid]

    @functools.cached_property
    def aggregates(self) -> list[Aggregate]:
        return [Aggregate.of(one) for one in self.api.get("/os-aggregates")["aggregates"]]

    def image_properties(self, server: Server) -> Mapping[str, Any] | None:
        """Returns the properties of a server's image or boot volume, or None if they cannot be read."""
        if server.image:
            if server.image not in self._images:
                self._images[server.image] = self.api.image(server.image)
            return self._images[server.image]
        for volume in filter(None, map(self.api.volume, server.volumes)):
            if any(one["device"] == server.root_device for one in volume["attachments"]):
                return dict(volume.get("volume_image_metadata", {}))
        return None

    def migration(self, uuid: str, hosts: Collection[str]) -> Migration | None:
        """Returns the migration with this UUID. Nova cannot look it up, so the lists of its `hosts` are read."""
        for service in {host.service for host in self.hosts(hosts).values() if host}:
            if service not in self._migrations:
                self._migrations[service] = self.migrations(source_compute=service)
            for one in self._migrations[service]:
                if one.uuid == uuid:
                    return one
        return None

    def migrations(self, **filters: object) -> list[Migration]:
        """Returns migrations as they are now, newest first."""
        return [Migration.of(one) for one in self.api.pages("/os-migrations", "migrations", "uuid", None, **filters)]

    def forget(self, uuids: Iterable[str]) -> None:
        """Forgets these consumers with their groups, and all hosts and migrations."""
        for uuid in uuids:
            if (server := self.servers.pop(uuid, None)) and server.group:
                self._groups.pop(server.group, None)
        self._hosts, self.has_all_hosts, self._migrations = {}, False, {}
        self._group_of = None

    def each(self, noun: str, read: Callable[[Key], Value], keys: Collection[Key]) -> dict[Key, Value]:
        """Reads several things side by side, and tells how far it is."""
        found: dict[Key, Value] = {}
        with contextlib.ExitStack() as stack:
            pool = ThreadPoolExecutor(_THREADS)
            stack.callback(pool.shutdown, cancel_futures=True)
            for key, value in zip(keys, pool.map(read, keys), strict=True):
                found[key] = value
                if len(found) % max(_TOLD_EVERY, len(keys) // 20) == 0:
                    self._tell(f"Reading {noun}: {len(found):,} of {len(keys):,}")
        return found

    def _host(self, uuid: str) -> Host | None:
        found = self.api.find(f"/os-hypervisors/{uuid}", _HOSTS_VERSION)
        return Host.of(found["hypervisor"]) if found else None

    def servers_on(self, service: str) -> list[Document]:
        return self.api.pages("/servers/detail", "servers", "id", all_tenants=1, host=service)

    def _all_groups(self) -> Mapping[str, str]:
        """Returns each server's group. This list has no links to further pages, so it is read until one is empty."""
        if self._group_of is None:
            groups: list[Group] = []
            while page := self.api.get("/os-server-groups", all_projects=1, limit=PAGE, offset=len(groups))[
                "server_groups"
            ]:
                groups += map(Group.of, page)
            self._groups |= {group.uuid: group for group in groups}
            self._group_of = {member: group.uuid for group in groups for member in group.members}
        return self._group_of
