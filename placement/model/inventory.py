"""Inventories, and the one rule for whether an amount fits."""

from typing import Literal, NamedTuple

MAX_AMOUNT = 2**31 - 1
MAX_RATIO = 3.40282e38
MAX_CAPACITY = 2**63 - 1

Obstacle = Literal["min_unit", "max_unit", "step_size", "capacity"]


class Stock(NamedTuple):
    """An inventory as a claim meets it: whole numbers only, with its usage."""

    capacity: int
    used: int
    min_unit: int
    max_unit: int
    step_size: int

    @property
    def free(self) -> int:
        return max(0, self.capacity - self.used)

    @property
    def room(self) -> int:
        """An amount that `is_valid_unit` fits exactly when it is no larger than this; so does a sum of such."""
        return min(self.max_unit, self.free)

    @property
    def smallest(self) -> int:
        """The smallest valid amount."""
        return -(-max(self.min_unit, 1) // self.step_size) * self.step_size

    @property
    def claimable(self) -> int:
        """The most that any number of valid amounts can still take together."""
        largest = self.max_unit - self.max_unit % self.step_size
        if largest < self.smallest:
            return 0
        return min(self.free - self.free % self.step_size, self.free // self.smallest * largest)

    def is_valid_unit(self, amount: int) -> bool:
        return amount >= self.min_unit and amount % self.step_size == 0

    def fits(self, amount: int) -> bool:
        return self.is_valid_unit(amount) and amount <= self.room

    def obstacle(self, amount: int) -> Obstacle | None:
        """Why `amount` does not fit. "capacity" means that nothing but free room is missing."""
        if self.fits(amount):
            return None
        if not self.is_valid_unit(amount):
            return "min_unit" if amount < self.min_unit else "step_size"
        return "max_unit" if amount > self.max_unit else "capacity"


class Inventory(NamedTuple):
    """An inventory as its owner states it."""

    total: int
    reserved: int = 0
    min_unit: int = 1
    max_unit: int = MAX_AMOUNT
    step_size: int = 1
    allocation_ratio: float = 1.0

    @property
    def capacity(self) -> int:
        """In double precision, as clients compute it, and held to what a 64-bit column stores."""
        return int(max(-MAX_CAPACITY, min((self.total - self.reserved) * self.allocation_ratio, MAX_CAPACITY)))

    def stock(self, used: int) -> Stock:
        return Stock(self.capacity, used, self.min_unit, self.max_unit, self.step_size)


def _amount(minimum: int) -> dict[str, object]:
    return {"type": "integer", "minimum": minimum, "maximum": MAX_AMOUNT}


FIELD_SCHEMAS = {
    "total": _amount(1),
    "reserved": _amount(0),
    "min_unit": _amount(1),
    "max_unit": _amount(1),
    "step_size": _amount(1),
    "allocation_ratio": {"type": "number", "minimum": 0, "maximum": MAX_RATIO},
}
"""The range of each field, as JSON Schema, for every format that carries an inventory."""
