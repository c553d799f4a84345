"""Suggests other ways to write a query that fits nowhere."""
