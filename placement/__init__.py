"""Finds and claims room for workloads, behind OpenStack Placement's HTTP API."""

__version__ = "1.0.0"
