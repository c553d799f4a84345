"""Connections, transactions and locks, alike on every database."""
