"""The placement, placement-manage and placement-status commands."""
