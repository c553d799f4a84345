"""Finding and mending damage, and backing up."""
