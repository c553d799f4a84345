"""The line outlives its workers. No other server runs beside these tests, since any worker would serve the line."""

import contextlib
import itertools
import os
import signal
from pathlib import Path

from placement.db.core.transaction import Transaction
from tests import faults, harness, races
from tests.claims import claim, fleet, hosts
from tests.harness import new_uuid
from tests.jobs import gpus, line, release, states, wait
from tests.services.node_groups.test_node_group_races import at_once
from tests.services.queue.test_line_races import assert_each_ran_once, long_line, take_turn


class Killed(BaseException):
    pass


def test_killed_workers_and_a_restart_lose_nothing(database_url, session_database, tmp_path):
    with harness.running_server(database_url, tmp_path, workers=4) as server:
        names, pid = long_line(server), server.process.pid
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

        def act(api, at):
            take_turn(api, names[at], 5)
            if at in (1, 3):
                os.kill(int(workers[at]), signal.SIGKILL)

        at_once([server], 6, act)
        faults.kill(server)
    with harness.running_server(database_url, tmp_path) as server:
        at_once([server], 6, lambda api, at: take_turn(api, names[6 + at], 5))
        assert_each_ran_once(server, names)
    races.assert_sound(session_database[1])


def test_a_worker_may_die_before_any_commit(make_api, clock, monkeypatch):
    """A worker that dies elsewhere in a transaction leaves the same, since the database rolls that back."""
    doomed, other = (make_api(scheduling={"preemption_grace": 1}) for _ in range(2))
    fleet(other, hosts("h", PGPU=2))
    commit = Transaction.commit
    for last in itertools.count():
        victim, urgent = claim(other, gpus(2), preemptible=True), {"consumer_uuid": new_uuid()}
        later, commits = wait(other, gpus(1)), itertools.count()

        def dying(tx, commits=commits, last=last):
            if next(commits) == last:
                raise Killed
            commit(tx)

        with monkeypatch.context() as patched, contextlib.suppress(Killed):
            patched.setattr(Transaction, "commit", dying)
            wait(doomed, gpus(2), priority=1, **urgent)
            clock.run(1, doomed)
        claim(other, gpus(2), None, priority=1, wait=True, **urgent)
        clock.run(1.5, other)
        assert states(other, victim, urgent, later) == [None, "running", "waiting"]
        assert line(other) == [later["consumer_uuid"]] and not other.candidates(gpus(1))
        races.assert_sound(other.database)
        release(other, later, urgent)
        if next(commits) <= last:
            break
    assert last > 4
