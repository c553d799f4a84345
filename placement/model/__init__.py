"""Frozen values, the rules that they obey, and typed errors."""
