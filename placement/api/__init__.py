"""The HTTP edge: routes, microversions, parsing, policy and rendering."""
