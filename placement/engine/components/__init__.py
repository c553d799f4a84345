"""Cuts a query into parts that can be placed independently on a host, and lists the ways to place each."""
