"""Turns descriptions of real hardware into fleet documents."""
