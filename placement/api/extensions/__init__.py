"""Our own routes, each with its input and its JSON."""
