"""Fixtures for other projects' tests. They need the `fixtures` extra. Our own tests are not installed."""
