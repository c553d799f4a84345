"""OpenStack Placement's routes: a module for each resource."""
