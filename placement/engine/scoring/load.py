"""How full a host is, as a score sees it."""

from placement.engine.capacity.hosts import Booking, Host
from placement.engine.state.overlay import Overlay
from placement.model.tree import Tree


class Load:
    """Its fullness counts only the stocks that the request could take from."""

    __slots__ = ("_overlay", "_sums", "_touched", "host", "members")

    def __init__(self, host: Host, overlay: Overlay, members: int) -> None:
        self.host, self._overlay = host, overlay
        self.members = members
        """How many of those being placed together it has."""
        self._sums: dict[int, dict[str, list[int]]] = {}
        """By the top of a subtree and by class, usage and capacity."""
        self._touched: set[int] | None = None
        host_class, providers = host.host_class, host.tree.providers
        for at, name in host_class.stocks[: host_class.own_stocks]:
            stock = overlay.stock(providers[at], name)
            self._add(at, name, stock.used, stock.capacity)

    @property
    def tree(self) -> Tree:
        """With all that has been booked on it."""
        return self._overlay.tree(self.host.tree)

    def fullness(self, position: int = 0) -> float:
        """The used share of the most used class, in this provider's subtree. By default, in the whole host."""
        host_class = self.host.host_class
        if position < host_class.own_size:
            sums = self._sums.get(position, {}).values()
            return max([used / capacity for used, capacity in sums if capacity > 0], default=0.0)
        pool = host_class.provider(self.host.tree, position)
        balances = [self._overlay.balance(pool, name) for name in pool.stocks if name in host_class.compiled.steps]
        return max([1 - one.free / one.stock.capacity for one in balances if one.stock.capacity > 0], default=0.0)

    def is_touched(self, position: int) -> bool:
        """Whether anything in this provider's subtree is used, of any class."""
        if self._touched is None:
            lineages, stock = self.host.tree.layout.shape.lineages, self._overlay.stock
            providers = enumerate(self.host.tree.providers)
            used = (at for at, one in providers if any(stock(one, name).used for name in one.stocks))
            self._touched = {top for at in used for top in lineages[at]}
        return position in self._touched or any(used for used, _ in self._sums.get(position, {}).values())

    def lineage(self, position: int) -> tuple[int, ...]:
        """A provider and its ancestors, upwards, without the root that they all have."""
        if position >= self.host.host_class.own_size:
            return (position,)
        return self.host.tree.layout.shape.lineages[position][:-1] or (0,)

    def count(self, booking: Booking) -> None:
        self.members += 1
        for component, way in zip(booking.host.components, booking.ways, strict=True):
            for index, amount in way.needs:
                if index < component.host_class.own_stocks:
                    self._add(*component.host_class.stocks[index], amount, 0)

    def _add(self, position: int, name: str, used: int, capacity: int) -> None:
        for top in self.host.tree.layout.shape.lineages[position]:
            sums = self._sums.setdefault(top, {}).setdefault(name, [0, 0])
            sums[0] += used
            sums[1] += capacity
