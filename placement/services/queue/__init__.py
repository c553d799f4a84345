"""Sharing a fleet: quotas, the waiting line and preemption."""
