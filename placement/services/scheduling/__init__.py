"""Chooses a host and claims it in one call."""
