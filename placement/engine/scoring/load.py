"""How full the providers inside one host are."""

from placement.engine.search.host_class import HostClass
from placement.engine.state.overlay import Overlay
from placement.model.tree import Tree


class Load:
    """Sums the usage under each provider of a host. It counts only the stocks that the query could take from."""

    __slots__ = ("_stocks", "_sums", "_touched", "bookings", "host", "host_class")

    def __init__(self, host: Tree, host_class: HostClass, stocks: Overlay) -> None:
        self.host, self.host_class, self._stocks = host, host_class, stocks
        self.bookings = 0
        """How often `add` has changed it."""
        self._sums: dict[int, dict[str, list[int]]] = {}
        """Usage and capacity, by the top of a subtree and by class."""
        self._touched: set[int] | None = None
        for at, name in host_class.stocks[: host_class.own_stocks]:
            stock = stocks.stock(host.providers[at], name)
            self._add(at, name, stock.used, stock.capacity)

    def fullness(self, position: int) -> float:
        """Returns the used share of the most used class in this provider's subtree."""
        host_class = self.host_class
        if position < host_class.own_size:
            sums = self._sums.get(position, {}).values()
            return max([used / capacity for used, capacity in sums if capacity > 0], default=0.0)
        pool = host_class.provider(self.host, position)
        balances = [self._stocks.balance(pool, name) for name in pool.stocks if name in host_class.compiled.steps]
        return max([1 - one.free / one.stock.capacity for one in balances if one.stock.capacity > 0], default=0.0)

    def is_touched(self, position: int) -> bool:
        """Returns whether anything in this provider's subtree is used, of any class."""
        if self._touched is None:
            lineages, stock = self.host.layout.shape.lineages, self._stocks.stock
            providers = enumerate(self.host.providers)
            used = (at for at, one in providers if any(stock(one, name).used for name in one.stocks))
            self._touched = {top for at in used for top in lineages[at]}
        return position in self._touched or any(used for used, _ in self._sums.get(position, {}).values())

    def lineage(self, position: int) -> tuple[int, ...]:
        """Returns a provider and its ancestors, upwards, without the root that they all have."""
        if position >= self.host_class.own_size:
            return (position,)
        return self.host.layout.shape.lineages[position][:-1] or (0,)

    def add(self, position: int, name: str, amount: int) -> None:
        """Counts an amount that has been booked on one of the host's own providers."""
        self.bookings += 1
        self._add(position, name, amount, 0)

    def _add(self, position: int, name: str, used: int, capacity: int) -> None:
        for top in self.host.layout.shape.lineages[position]:
            sums = self._sums.setdefault(top, {}).setdefault(name, [0, 0])
            sums[0] += used
            sums[1] += capacity
