"""Wires the application together from its configuration."""
