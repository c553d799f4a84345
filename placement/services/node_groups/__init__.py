"""Manages node groups: admits a request, plans on a snapshot, and commits in one write that checks the plan again."""
