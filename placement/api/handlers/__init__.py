"""One module per resource: its routes, their schemas and their answers."""
