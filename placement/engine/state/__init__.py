"""The hosts' stocks as NumPy columns, so that a whole fleet can be ranked at once."""
