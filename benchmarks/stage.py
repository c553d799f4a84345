"""What the parts of one run share: its options, its loaded databases, and its tally of targets."""

import contextlib
import random
import statistics
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import fleets
import rig
from workloads import Workload, claim_of

OURS = Path(sys.prefix)


class Timings(NamedTuple):
    """Milliseconds, round by round. The first round is the first after start-up."""

    queries: list[float]
    claims: list[float]


def usual(times: list[float]) -> float:
    return statistics.median(times[1:])


class Stage(contextlib.ExitStack):
    def __init__(self, kind: str, rounds: int, scale: float, seed: int) -> None:
        super().__init__()
        self.kind, self.rounds, self.scale, self.seed = kind, rounds, scale, seed
        self.draw = random.Random(seed)
        self.targets = 0
        self.missed: list[str] = []
        self._loaded: dict[object, tuple[list[str], str, str]] = {}

    def judge(self, name: str, met: bool) -> str:
        self.targets += 1
        if not met:
            self.missed.append(name)
        return "" if met else "  MISSED"

    def database(self, venv: Path, fleet: fleets.Fleet) -> str:
        """A database that holds the fleet, ready for the server in `venv`. It lasts for the run."""
        url = self.enter_context(rig.peer_database(self.kind, fleet.rows))
        rig.db_sync(venv, rig.write_config(url))
        rig.analyze(url)
        return url

    @contextlib.contextmanager
    def rivals(self, workload: Workload, workers: int = 1) -> Iterator[tuple[list[str], rig.Server, rig.Server]]:
        """The fleet's roots, our server and the peer, freshly started."""
        key = workload.fleet, workload.hosts
        if key not in self._loaded:
            fleet = workload.fleet(int(workload.hosts * self.scale), self.seed)
            self._loaded[key] = fleet.roots, self.database(OURS, fleet), self.database(rig.PEER, fleet)
        roots, our_url, their_url = self._loaded[key]
        with (
            rig.serve(OURS, our_url, workload.config, workers) as ours,
            rig.serve(rig.PEER, their_url, workload.peer_config, workers) as peer,
        ):
            yield roots, ours, peer

    def take_turns(self, servers: list[rig.Server], query: Callable[[], str]) -> tuple[list[Timings], list[rig.Reply]]:
        """Each round asks every server a new query, then has each claim one of the first server's candidates."""
        timings = [Timings([], []) for _ in servers]
        for _ in range(self.rounds + 1):
            path, replies = f"/allocation_candidates?{query()}", []
            for server, times in zip(servers, timings, strict=True):
                elapsed, reply = server.timed("GET", path)
                times.queries.append(elapsed)
                replies.append(reply)
            if found := replies[0].json["allocation_requests"]:
                claim = claim_of(self.draw.choice(found))
                for server, times in zip(servers, timings, strict=True):
                    times.claims.append(server.timed("PUT", f"/allocations/{uuid.uuid4()}", claim)[0])
        return timings, replies
