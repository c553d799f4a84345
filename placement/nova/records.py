"""What Nova says of a server, a host, a group, an aggregate and a migration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

SUCCEEDED = ("completed", "confirmed", "done")
FAILED = ("error", "failed", "cancelled", "reverted")
UNCONFIRMED = "finished"
_RUNNING = 1
"""A power state."""


@dataclass(frozen=True)
class Server:
    uuid: str
    name: str
    project_id: str
    state: str | None
    """Nova's `vm_state`, or None while the server's cell is down."""
    task: str | None
    is_running: bool
    host: str | None
    """The name of its compute service."""
    zone: str | None
    is_zone_pinned: bool
    specs: Mapping[str, str]
    """The extra specs that its flavor had when the server was made."""
    image: str | None
    volumes: Sequence[str]
    root_device: str | None
    group: str | None

    @classmethod
    def of(cls, shown: Mapping[str, Any], group: str | None = None) -> Self:
        """A list of servers does not show their groups, so `group` may come from elsewhere."""
        zone = shown.get("OS-EXT-AZ:availability_zone") or None
        pinned = shown.get("pinned_availability_zone", zone)  # An older Nova does not say, so the zone is kept.
        return cls(
            uuid=shown["id"],
            name=shown.get("name", ""),
            project_id=shown["tenant_id"],
            state=shown.get("OS-EXT-STS:vm_state"),
            task=shown.get("OS-EXT-STS:task_state"),
            is_running=shown.get("OS-EXT-STS:power_state") == _RUNNING,
            host=shown.get("OS-EXT-SRV-ATTR:host"),
            zone=pinned or zone,
            is_zone_pinned=bool(pinned),
            specs=shown.get("flavor", {}).get("extra_specs", {}),
            image=(shown.get("image") or {}).get("id"),
            volumes=[one["id"] for one in shown.get("os-extended-volumes:volumes_attached", ())],
            root_device=shown.get("OS-EXT-SRV-ATTR:root_device_name"),
            group=next(iter(shown.get("server_groups") or ()), group),
        )

    @property
    def is_stopped(self) -> bool:
        return self.state == "stopped" and not self.is_running


class Host(NamedTuple):
    uuid: str
    """Of the compute node, which is also its provider's."""
    service: str
    is_up: bool
    is_enabled: bool
    is_bare_metal: bool

    @classmethod
    def of(cls, shown: Mapping[str, Any]) -> Self:
        is_up, is_enabled = shown["state"] == "up", shown["status"] == "enabled"
        return cls(shown["id"], shown["service"]["host"], is_up, is_enabled, shown["hypervisor_type"] == "ironic")

    @property
    def takes_servers(self) -> bool:
        return self.is_up and self.is_enabled


class Group(NamedTuple):
    uuid: str
    policy: str
    most_per_host: int
    members: Sequence[str]

    @classmethod
    def of(cls, shown: Mapping[str, Any]) -> Self:
        most = int((shown.get("rules") or {}).get("max_server_per_host", 1))
        return cls(shown["id"], shown["policy"], most, shown["members"])


class Aggregate(NamedTuple):
    uuid: str
    name: str
    services: frozenset[str]
    metadata: Mapping[str, str]

    @classmethod
    def of(cls, shown: Mapping[str, Any]) -> Self:
        return cls(shown["uuid"], shown["name"], frozenset(shown["hosts"] or ()), shown["metadata"] or {})


class Migration(NamedTuple):
    uuid: str
    server: str
    status: str
    kind: str
    """`live-migration`, `migration`, `resize` or `evacuation`."""
    source: str | None
    target: str | None
    """Both are compute services."""
    user_id: str | None

    @classmethod
    def of(cls, shown: Mapping[str, Any]) -> Self:
        fields = "uuid", "instance_uuid", "status", "migration_type", "source_compute", "dest_compute", "user_id"
        return cls(*(shown[name] for name in fields))

    @property
    def has_ended(self) -> bool:
        return self.status in SUCCEEDED + FAILED
