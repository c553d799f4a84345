"""Finds the ways in which one claim fits one tree.

An anchor is the tree that a candidate starts from. Its reach is its own providers, and then the pools that serve it. A
provider is known by its position in the reach. A room is the most that one claim can take from a stock. A kind is a set
of slots that can trade places, and its domain here is the set of providers that could fill it.
"""
