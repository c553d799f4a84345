"""The query language at each microversion: text to `Query` and back. No WebOb or oslo."""
