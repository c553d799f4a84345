"""Rebalancing: a bounded number of moves that improve the fleet by one goal. Each goal is one file in this package."""
