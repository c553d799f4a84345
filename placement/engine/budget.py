"""The bound on fruitless searching."""

DEFAULT_BUDGET = 600_000


class GaveUp(Exception):
    """The search of one problem was abandoned, so nothing is known about the rest of it."""


class Budget:
    """Work that one request may waste on dead ends. A unit is one look at one provider for one kind of slot."""

    def __init__(self, units: int = DEFAULT_BUDGET) -> None:
        self.remaining = units
        self.exhausted = False

    def spend(self, units: int) -> None:
        self.remaining -= units
        if self.remaining < 0:
            self.exhausted = True
            raise GaveUp
