"""Holds the fixtures where Nova and osc-placement import them from."""
