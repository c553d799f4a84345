"""Says how Nova can move a server, or why it cannot, as Nova's API and conductor decide it."""

from collections.abc import Mapping, Set
from typing import Any, Literal, NamedTuple

from placement.nova.records import Host, Server

Kind = Literal["live", "cold"]
Reboot = Literal["no", "yes", "if_live_fails"]

_BY_STATE = {
    None: "the server's Nova cell is down",
    "suspended": "the server is suspended, and Nova migrates it only after: openstack server resume {uuid}",
    "rescued": "the server is in rescue mode, and Nova migrates it only after: openstack server unrescue {uuid}",
    "error": "the server is in the state ERROR; repair it, for example with: openstack server reboot --hard {uuid}",
    "shelved": "the server is shelved but still on its host; offload it with: openstack server shelve --offload {uuid}",
    "shelved_offloaded": (
        "the server is shelved and offloaded, but still holds room; "
        "Nova places it anew after: openstack server unshelve {uuid}"
    ),
    "soft-delete": "the server is soft-deleted; wait until Nova reclaims it, or run: openstack server restore {uuid}",
}
_TRUE = ("1", "t", "true", "on", "y", "yes")


class Stays(NamedTuple):
    reason: str
    is_waiting: bool = False
    """Whether something is under way, after which the consumer may move or be gone."""
    ends_by_itself: bool = False


class Traits(NamedTuple):
    """What decides a server's mobility, besides its state."""

    image: Mapping[str, Any]
    held: Set[str]
    """The traits of the providers that it holds."""


def how_to_move(server: Server, host: Host | None, traits: Traits, may_reboot: bool) -> Kind | Stays:
    """A lock is no obstacle, because it does not bind an administrator."""
    if server.task or server.state == "building":
        return Stays(f"Nova is busy with the server ({server.task or server.state})", True, True)
    if server.state == "resized":
        return Stays("the server's resize or migration waits for openstack server resize confirm, or revert", True)
    if server.state not in ("active", "paused", "stopped"):
        reason = _BY_STATE.get(server.state, "Nova does not migrate a server that is {state}")
        return Stays(reason.format(uuid=server.uuid, state=server.state))
    if not host or host.service != server.host:
        return Stays(
            f"Nova runs the server on {server.host}, but the server holds room on this host; see placement leaks"
        )
    if host.is_bare_metal:
        return Stays("the server is a bare-metal server")
    if not host.is_up:
        return Stays(
            f"the compute service {host.service} is down; "
            "if the host is dead, evacuate each server with openstack server evacuate"
        )
    if server.specs.get("accel:device_profile"):
        return Stays("the server has a Cyborg accelerator, and Nova migrates such a server neither live nor cold")
    if server.is_stopped:
        return "cold"
    if not (obstacle := _against_live(server, traits)):
        return "live"
    if may_reboot and server.state != "paused":
        return "cold"
    return Stays(f"the server {obstacle}, so it cannot move live. {how_to_move_cold(server, may_reboot)}")


def how_to_move_cold(server: Server, may_reboot: bool) -> str:
    """Returns sentences that tell the operator how to get a cold migration of a running or paused server."""
    if server.state == "paused":
        option = "" if may_reboot else "add --allow-reboot, and "
        return (
            "A paused server cannot move cold. To move it cold, with a reboot, "
            f"{option}first run: openstack server unpause {server.uuid}"
        )
    return (
        "To move the server cold, add --allow-reboot, which reboots it, "
        f"or first stop it with: openstack server stop {server.uuid}"
    )


def why_not_evacuable(server: Server, traits: Traits) -> Stays | None:
    """Returns why a server could not be rebuilt elsewhere after its host has failed. Its state does not matter."""
    return (
        Stays("the server has a virtual TPM, and Nova cannot evacuate it")
        if setting(server, traits.image, _TPM)
        else None
    )


def setting(server: Server, image: Mapping[str, Any], name: str) -> str:
    """Returns an option that a flavor gives as `hw:NAME` or an image as `hw_NAME`, in lower case, or else ""."""
    return str(server.specs.get(f"hw:{name}") or image.get(f"hw_{name}") or "").lower()


_TPM = "tpm_version"


def _against_live(server: Server, traits: Traits) -> str | None:
    if setting(server, traits.image, "mem_encryption") in _TRUE:
        return "has encrypted memory"
    if setting(server, traits.image, _TPM) and server.specs.get("hw:tpm_secret_security") != "host":
        return "has a virtual TPM"
    if server.specs.get("pci_passthrough:alias") and "HW_PCI_LIVE_MIGRATABLE" not in traits.held:
        return "has a PCI device passed through"
    return None
