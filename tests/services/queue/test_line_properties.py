"""Random histories of claims and clusters, judged after every step by what their owners can see."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import pytest

from tests import history, races
from tests.claims import fleet, hosts, part
from tests.harness import new_uuid
from tests.jobs import gpus, quota

SIZE, LIMIT, GUARANTEED, GRACE, STEPS = 4, 10, 6, 2, 45
RACKS = [["a1", "a2"], ["b1", "b2"]]


@dataclass(eq=False)
class Job:
    collection: str
    body: dict
    path: str
    size: int
    count: int
    seen: dict = field(default_factory=lambda: {"state": "waiting"})
    promise: float | None = None

    @property
    def is_first(self):
        return (self.seen.get("reason") or "").startswith("The job is first")

    @property
    def hosts(self):
        members = [one for group in self.seen.get("node_groups", ()) for one in group["members"]]
        return [name for one in members or [self.seen] if (name := one.get("root_provider_name"))]


def seconds(text):
    return text and datetime.fromisoformat(text).timestamp()


class History:
    def __init__(self, api, clock, draw, limited):
        self.api, self.clock, self.draw, self.limited, self.jobs = api, clock, draw, limited, []

    def submit(self):
        draw, name = self.draw, new_uuid()
        size, project = draw.randint(1, SIZE), draw.choice("pqr")
        body = {"project_id": project, "priority": draw.choice([0, 0, 0, 1]), "preemptible": draw.random() < 0.35}
        body |= {"duration": draw.choice([None, 2, 3, 5, 8, 13]), "wait": draw.random() < 0.8}
        if draw.random() < 0.3:
            body |= {"name": name, "within": ["rack"], "node_groups": [part(name, 2, gpus(size))]}
            job = Job("/clusters", body, f"/clusters/{name}?project_id={project}", size, 2)
        else:
            job = Job("/claims", body | {"request": gpus(size), "consumer_uuid": name}, f"/claims/{name}", size, 1)
        reply = self.api.call("POST", job.collection, job.body)
        assert reply.status in (201, 202, 409), reply.body
        if reply.status != 409:
            self.jobs.append(job)
        elif body["wait"]:
            assert project in self.limited and not body["preemptible"] and job.count * size > GUARANTEED

    def release(self):
        if self.jobs:
            self.api.call("DELETE", self.jobs.pop(self.draw.randrange(len(self.jobs))).path, expect=204)

    def look(self):
        """Reads every job, and returns those that have started or preempted since the last look."""
        moved = []
        for job in list(self.jobs):
            reply, before = self.api.call("GET", job.path), job.seen
            if reply.status == 404:
                assert seconds(before["expires_at"]) <= self.clock.now / 1000, "it ended before its time"
                self.jobs.remove(job)
                continue
            job.seen = reply.json
            assert job.seen["state"] != "preempted" or job.body["preemptible"]
            assert before.get("started_at") in (None, job.seen["started_at"])
            assert len(job.hosts) == (0 if job.seen["state"] == "waiting" else job.count)
            assert len({name[0] for name in job.hosts}) <= 1
            if before["state"] == "waiting" and (job.hosts or "has preempted" in job.seen["reason"]):
                moved.append(job)
        return moved

    def check_quotas(self):
        for project in self.limited:
            own = [job for job in self.jobs if job.hosts and job.body["project_id"] == project]
            assert sum(job.size * job.count for job in own) <= LIMIT
            assert sum(job.size * job.count for job in own if not job.body["preemptible"]) <= GUARANTEED

    def check_promises(self, moved):
        """A promise lapses only if work goes ahead that has a higher priority, or may have a guarantee."""
        for job in self.jobs:
            priority = job.body["priority"]
            if not job.is_first or any(
                one.body["priority"] > priority or one.body["project_id"] in self.limited for one in moved
            ):
                job.promise = None
            start = seconds(job.seen["expected_start"]) if job.is_first else None
            assert not job.promise or (start and start <= job.promise), "the first in line was delayed"
            assert not start or self.clock.now / 1000 < start, "the first in line is late"
            job.promise = start

    def check_that_nothing_idles(self):
        waiting = [job for job in self.jobs if not job.hosts]
        used = Counter(name for job in self.jobs for name in job.hosts * job.size)
        assert max(used.values(), default=0) <= SIZE
        is_kept = any("has preempted" in job.seen["reason"] for job in waiting)
        for job in waiting:
            if max(sum((SIZE - used[name]) // job.size for name in rack) for rack in RACKS) >= job.count:
                assert is_kept or not job.is_first
                again = job.body | {"consumer_uuid" if job.count == 1 else "name": new_uuid()}
                again |= {"node_groups": [part("again", 2, gpus(job.size))]} if job.count > 1 else {}
                self.api.call("POST", f"{job.collection}?dry_run=true", again, expect=409)


@pytest.mark.parametrize("seed", range(4))
def test_a_history_keeps_every_promise(make_api, clock, seed):
    api, draw = make_api(scheduling={"preemption_grace": GRACE}), random.Random(seed)
    fleet(api, *(hosts(f"{rack}[1:2]", {"rack": rack}, PGPU=SIZE) for rack in "ab"))
    run = History(api, clock, draw, [] if seed % 2 else ["p", "q"])
    for project in run.limited:
        quota(api, project, limit={"PGPU": LIMIT}, guaranteed={"PGPU": GUARANTEED})
    for step in range(STEPS):
        draw.choice([run.submit] * 4 + [run.release])()
        clock.run(0.5, api)
        run.check_promises(run.look())
        run.check_quotas()
        run.check_that_nothing_idles()
        if step % 9 == 8:
            races.assert_sound(api.database)
    events = Counter((one["kind"], one["subject"]) for one in history.events(api, "limit=1000"))
    assert set(events.values()) == {1} and any(kind == "job.queued" for kind, _ in events)
    while run.jobs:
        run.release()
    assert len(api.candidates(gpus(SIZE))) == 4
