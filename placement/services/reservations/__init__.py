"""Reservations: granting them, keeping their promise, and placing work in them."""
