"""What differs between the databases when a connection is opened or a transaction begun."""

import abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa

from placement.model.errors import Invalid

CONNECT_SECONDS = 3


class Timeouts(NamedTuple):
    answer: int
    """Seconds for which the server may be silent during a statement; 0 for ever."""
    idle: int
    """Seconds for which we may be silent during a transaction. Then the server ends it, and so frees its locks."""

    @property
    def lock(self) -> int:
        """A wait for a lock must end, and be tried again, before it is taken for a silent server."""
        return max(1, self.answer // 3) if self.answer else 30


class Backend(abc.ABC):
    """A pool of connections that read one snapshot each, or that write and see the latest commits."""

    dialect: ClassVar[str]
    drivers: ClassVar[tuple[str, ...]]
    """The first is the default."""
    joins_statements = False
    """Whether several statements may be sent as one text, of which the first that fails ends the rest."""

    def __init__(
        self, url: sa.URL, writes: bool, timeouts: Timeouts, synchronous: bool, options: Mapping[str, Any]
    ) -> None:
        self.writes, self.timeouts, self.synchronous = writes, timeouts, synchronous
        driver = url.drivername.partition("+")[2] or self.drivers[0]
        if driver not in self.drivers:
            raise Invalid(f"The driver {driver} is not supported: use {' or '.join(self.drivers)}.")
        url, more = self._configured(url.set(drivername=f"{self.dialect}+{driver}"))
        try:
            self.engine = sa.create_engine(url, **options, **more)
        except ValueError as error:
            raise Invalid(f"A parameter of [placement_database] connection is not valid: {error}") from None
        sa.event.listen(self.engine, "connect", self._prepare)

    @property
    def _isolation(self) -> str:
        return "READ COMMITTED" if self.writes else "REPEATABLE READ"

    @abc.abstractmethod
    def _configured(self, url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
        """The URL to connect to, and more options for the engine."""

    @abc.abstractmethod
    def _prepare(self, connection: Any, record: sa.pool.ConnectionPoolEntry) -> None:
        """Sets up a driver's new connection."""

    @abc.abstractmethod
    def opening(self, connection: sa.Connection) -> Sequence[str]:
        """Returns the statements that begin a transaction. They are sent with its first statement."""

    @abc.abstractmethod
    def allow_pause(self, connection: sa.Connection, seconds: int) -> None:
        """Lets this one transaction be idle for so long."""

    @abc.abstractmethod
    def misconfigurations(self, connection: sa.Connection) -> Iterator[str]:
        """The server's settings under which the service cannot keep its promises, each with its cure."""
