"""The stored records: a file for each kind."""
