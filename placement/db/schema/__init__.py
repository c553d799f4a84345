"""Which schema a database has, and the way to the current one."""
