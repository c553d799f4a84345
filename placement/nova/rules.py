"""Works out which traits and aggregates Nova's scheduler asks of a server's next host.

Nova's API does not show which of its filters are switched on. So an aggregate that is reserved for others is always
kept clear. One that the server should be in is required if the server is in it now, and otherwise only preferred.
"""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from placement.nova.mobility import setting
from placement.nova.records import Aggregate, Server

_TRAIT_KEY = re.compile(r"trait([a-zA-Z0-9_-]{1,64})?:(.+)")
_ZONE = "availability_zone"
_TENANT = "filter_tenant_id"
_SPEC_SCOPE = "aggregate_instance_extra_specs:"
_SEGMENT = "Neutron segment id "
_OF_EVERY_HOST = ("COMPUTE_NODE", "OWNER_NOVA", "HW_ARCH_")
"""A server keeps these traits of its host, since it needs one of Nova's hosts, and of the same architecture."""
_BY_SETTING = {
    ("cpu_thread_policy", "require"): "HW_CPU_HYPERTHREADING",
    ("pci_numa_affinity_policy", "socket"): "COMPUTE_SOCKET_PCI_NUMA_AFFINITY",
    ("tpm_version", "1.2"): "COMPUTE_SECURITY_TPM_1_2",
    ("tpm_version", "2.0"): "COMPUTE_SECURITY_TPM_2_0",
    ("tpm_model", "crb"): "COMPUTE_SECURITY_TPM_CRB",
    ("maxphysaddr_mode", "emulate"): "COMPUTE_ADDRESS_SPACE_EMULATED",
    ("maxphysaddr_mode", "passthrough"): "COMPUTE_ADDRESS_SPACE_PASSTHROUGH",
    ("virtio_packed_ring", "true"): "COMPUTE_NET_VIRTIO_PACKED",
    ("firmware_stateless", "true"): "COMPUTE_SECURITY_STATELESS_FIRMWARE",
    ("sound_model", "virtio"): "COMPUTE_SOUND_MODEL_VIRTIO",
}


@dataclass
class Needs:
    traits: set[str] = field(default_factory=set)
    forbidden_traits: set[str] = field(default_factory=set)
    within: list[frozenset[str]] = field(default_factory=list)
    """The host must be in one aggregate of each set."""
    outside: set[str] = field(default_factory=set)
    preferably_within: list[frozenset[str]] = field(default_factory=list)


def needs_of(
    server: Server, image: Mapping[str, Any] | None, host_traits: Set[str], aggregates: Sequence[Aggregate]
) -> Needs:
    """If the `image` is not known, the server is taken to need its host's custom traits."""
    needs = Needs()
    _add_traits(needs, server, image or {})
    asked = set(needs.traits)
    kept = _OF_EVERY_HOST if image is not None else (*_OF_EVERY_HOST, "CUSTOM_")
    needs.traits |= {name for name in host_traits if name.startswith(kept)} - needs.forbidden_traits
    needs.outside |= {one.uuid for one in aggregates if not _isolating_traits(one) <= asked}

    def belongs_in(wanted: Iterable[Aggregate], is_binding: bool = False) -> None:
        if some := list(wanted):
            is_binding = is_binding or any(server.host in one.services for one in some)
            (needs.within if is_binding else needs.preferably_within).append(frozenset(one.uuid for one in some))

    zoned = [one for one in aggregates if one.metadata.get(_ZONE)]
    own_zone = [one for one in zoned if one.metadata[_ZONE] == server.zone]
    if server.is_zone_pinned:
        belongs_in(own_zone, is_binding=True)
        needs.outside |= set() if own_zone else {one.uuid for one in zoned}  # The default zone has no aggregate.
    elif own_zone:
        needs.preferably_within.append(frozenset(one.uuid for one in own_zone))

    reserved = [one for one in aggregates if _tenants(one)]
    belongs_in(own := [one for one in reserved if server.project_id in _tenants(one)])
    if not any(server.host in one.services for one in own):
        needs.outside |= {one.uuid for one in reserved if one not in own}

    for key, value in server.specs.items():
        if key.startswith(_SPEC_SCOPE) or ":" not in key:
            belongs_in(_matching(aggregates, key.removeprefix(_SPEC_SCOPE), value, server.host))
    for one in aggregates:
        if one.name.startswith(_SEGMENT) and server.host in one.services:
            belongs_in([one])
    return needs


def _add_traits(needs: Needs, server: Server, image: Mapping[str, Any]) -> None:
    for key, value in [*server.specs.items(), *image.items()]:
        if (found := _TRAIT_KEY.fullmatch(key)) and value in ("required", "forbidden"):
            (needs.traits if value == "required" else needs.forbidden_traits).add(found[2])
    needs.traits |= {trait for (name, value), trait in _BY_SETTING.items() if setting(server, image, name) == value}
    if "required" in (server.specs.get("os:secure_boot"), image.get("os_secure_boot")):
        needs.traits.add("COMPUTE_SECURITY_UEFI_SECURE_BOOT")
    if setting(server, image, "cpu_thread_policy") == "isolate":
        needs.forbidden_traits.add("HW_CPU_HYPERTHREADING")
    needs.forbidden_traits -= needs.traits  # One request group may forbid what another requires.


def _isolating_traits(aggregate: Aggregate) -> set[str]:
    required = (key for key, value in aggregate.metadata.items() if value == "required")
    return {key.removeprefix("trait:") for key in required if key.startswith("trait:")}


def _tenants(aggregate: Aggregate) -> set[str]:
    return {one for key, value in aggregate.metadata.items() if key.startswith(_TENANT) for one in _values(value)}


def _matching(aggregates: Sequence[Aggregate], key: str, asked: str, host: str | None) -> list[Aggregate]:
    """Returns the aggregates with the value that is asked for.

    If none has it, the flavor uses an operator such as `>= 2`, and the values of the present host are known to pass.
    """
    having = [one for one in aggregates if key in one.metadata]
    if equal := [one for one in having if asked in _values(one.metadata[key])]:
        return equal
    present = {one.metadata[key] for one in having if host in one.services}
    return [one for one in having if one.metadata[key] in present]


def _values(text: str) -> set[str]:
    return {one.strip() for one in text.split(",")}


def zone_of(service: str, aggregates: Sequence[Aggregate]) -> str | None:
    """Returns the availability zone of a compute service, or None for the default zone, which has no aggregate."""
    return next(
        (one.metadata[_ZONE] for one in aggregates if service in one.services and one.metadata.get(_ZONE)), None
    )
