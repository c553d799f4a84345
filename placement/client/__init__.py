"""A Python client for the service. The names here are public, and docs/client.md describes them."""

from placement.client.client import Client
from placement.client.documents import (
    Candidates,
    Capacity,
    Claim,
    Cluster,
    ClusterSpec,
    Cordon,
    DrainPlan,
    Explanation,
    NodeGroup,
    NodeGroupSpec,
    RoomPlan,
    Survival,
    Tree,
)
from placement.client.errors import (
    ClientError,
    Conflict,
    Denied,
    Invalid,
    LeaseLost,
    NoRoom,
    NotFound,
    TooComplex,
    Unavailable,
)
from placement.client.lease import Lease

__all__ = [
    "Candidates",
    "Capacity",
    "Claim",
    "Client",
    "ClientError",
    "Cluster",
    "ClusterSpec",
    "Conflict",
    "Cordon",
    "Denied",
    "DrainPlan",
    "Explanation",
    "Invalid",
    "Lease",
    "LeaseLost",
    "NoRoom",
    "NodeGroup",
    "NodeGroupSpec",
    "NotFound",
    "RoomPlan",
    "Survival",
    "TooComplex",
    "Tree",
    "Unavailable",
]
