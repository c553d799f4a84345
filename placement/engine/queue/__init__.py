"""The waiting line: its order, the room that is held for the first, backfill and preemption. It is given the time."""
