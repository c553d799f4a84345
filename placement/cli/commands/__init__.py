"""The subcommands of `placement`."""
