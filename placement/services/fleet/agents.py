"""Recognises the providers that an agent, such as nova-compute, reports."""

from collections.abc import Mapping

from placement.db.core.transaction import Transaction
from placement.db.store.links import PROVIDER_TRAITS
from placement.fleet import ProviderSpec
from placement.services.fleet.stored import NOTHING, Stored

NOVA = "Nova"
_BY_TRAIT = {"COMPUTE_NODE": NOVA, "COMPUTE_MANAGED_PCI_DEVICE": NOVA, "OWNER_NOVA": NOVA, "OWNER_CYBORG": "Cyborg"}


def is_nova_host(traits: frozenset[str] | None) -> bool:
    return not {"COMPUTE_NODE", "OWNER_NOVA"}.isdisjoint(traits or NOTHING)


def agent_of(spec: ProviderSpec, on_nova_host: bool) -> str | None:
    """Returns the service that reports the provider, judged by the marks that each service leaves."""
    traits = spec.traits or NOTHING
    for trait, agent in _BY_TRAIT.items():
        if trait in traits:
            return agent
    if on_nova_host and "VGPU" in (spec.inventories or ()):
        return NOVA
    has_ports = on_nova_host and any(trait.startswith("CUSTOM_VNIC_TYPE_") for trait in traits)
    return "Neutron" if has_ports or spec.name.startswith("Neutron segment id ") else None


def on_nova_hosts(tx: Transaction, found: Mapping[str, Stored]) -> set[str]:
    """Returns the names of the providers whose root Nova reports."""
    traits = {held.record.id: held.spec.traits for held in found.values()}
    traits |= PROVIDER_TRAITS.sets_of(tx, list({held.record.root_id for held in found.values()}.difference(traits)))
    return {name for name, held in found.items() if is_nova_host(traits.get(held.record.root_id))}
