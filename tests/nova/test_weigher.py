"""The weigher against the real API, with stand-ins for the two modules of Nova that it imports."""

import runpy
import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest import mock

import pytest
import requests

from tests.claims import fleet, hosts

pytestmark = pytest.mark.sqlite_suffices


def response(status, body=b"{}"):
    made = requests.Response()
    made.status_code, made._content = status, body
    return made


@pytest.fixture
def api(make_api):
    return make_api(placement={"order_candidates_by": "pack"})


@pytest.fixture
def post(api):
    def send(path, body, global_request_id):
        reply = api.call("POST", path, body, headers={"OpenStack-API-Version": None})
        return response(reply.status, reply.body)

    return mock.Mock(side_effect=send)


@pytest.fixture
def weigher(post, monkeypatch):
    report = SimpleNamespace(report_client_singleton=lambda: SimpleNamespace(post=post))
    monkeypatch.setitem(sys.modules, "nova.scheduler", SimpleNamespace(weights=SimpleNamespace(BaseHostWeigher=object)))
    monkeypatch.setitem(sys.modules, "nova.scheduler.client", SimpleNamespace(report=report))
    return runpy.run_module("placement.nova.weigher")["Weigher"]()


@pytest.fixture
def three(api):
    """Nova's view of three hosts, of which the last is the fullest and the first the emptiest."""
    uuids = fleet(api, hosts("h[1:3]", VCPU=8))
    for number in 1, 2, 3:
        api.claim({uuids[f"h{number}"]: {"VCPU": number}})
    return [host_state(api, uuids[f"h{number}"], "VCPU:2") for number in (1, 2, 3)]


def host_state(api, uuid, resources):
    found = api.get(f"/allocation_candidates?resources={resources}&in_tree={uuid}")["allocation_requests"]
    return SimpleNamespace(uuid=uuid, allocation_candidates=found)


def weigh(weigher, states, policy=None):
    """Returns what the weigher adds to each host's weight."""
    context, group = SimpleNamespace(global_id="req-1"), policy and SimpleNamespace(policy=policy)
    spec = SimpleNamespace(obj_context=context, instance_group=group)
    found = weigher.weigh_objects([SimpleNamespace(obj=one) for one in states], spec)
    assert (weigher.minval, weigher.maxval) == (0, 1) and all(0 <= one <= 1 for one in found)
    return [weight * weigher.weight_multiplier(one) for weight, one in zip(found, states, strict=True)]


def test_one_call_ranks_the_hosts_by_more_than_novas_weighers_count(weigher, three, post):
    first, second, third = weigh(weigher, three)
    assert first + 10 < second < third - 10 < 10_000
    assert [call.kwargs for call in post.call_args_list] == [{"global_request_id": "req-1"}]


@pytest.mark.parametrize("policy", ["soft-affinity", "soft-anti-affinity"])
def test_a_soft_group_leaves_only_ties_to_break(weigher, three, policy):
    first, second, third = weigh(weigher, three, policy)
    assert 0 < first < second < third < 0.01


def test_each_server_of_one_boot_gets_a_device_that_is_still_free(api, weigher):
    uuids = fleet(api, hosts("h[1:2]", children=[hosts("{parent}g[1:2]", PGPU=1)], VCPU=8))
    states, taken = [host_state(api, uuids[name], "VCPU:1,PGPU:1") for name in ("h1", "h2")], []
    for _ in range(4):
        weights = weigh(weigher, states)
        winner = states[weights.index(max(weights))]
        api.claim({uuid: one["resources"] for uuid, one in winner.allocation_candidates[0]["allocations"].items()})
        taken.append(winner.uuid)
    assert taken == [uuids["h1"]] * 2 + [uuids["h2"]] * 2
    assert weigh(weigher, states) == [0, 0]


@pytest.mark.parametrize(
    "outcome", [response(404), response(403), response(503), response(200, b"<html>"), ConnectionError()]
)
def test_a_failure_gives_equal_weights_and_a_pause(weigher, three, post, outcome, caplog):
    works, post.side_effect = post.side_effect, [outcome]
    assert weigh(weigher, three) == weigh(weigher, three) == [0, 0, 0]
    assert post.call_count == caplog.text.count("no ranking") == 1
    post.side_effect, weigher._paused_until = works, 0
    assert len(set(weigh(weigher, three))) == 3


def test_a_request_that_cannot_be_ranked_pauses_nothing(weigher, three):
    odd = SimpleNamespace(uuid="odd", allocation_candidates=three[0].allocation_candidates)
    assert weigh(weigher, [odd, *three]) == [0, 0, 0, 0]
    assert len(set(weigh(weigher, three))) == 3


def test_a_slow_answer_is_not_waited_for(weigher, three, post):
    weigher.weigh_objects.__globals__["TIMEOUT_SECONDS"], released = 0.01, threading.Event()
    post.side_effect = lambda *_, **__: released.wait()
    assert weigh(weigher, three) == [0, 0, 0]
    released.set()


def test_hosts_without_candidates_cost_no_call(weigher, post):
    assert weigh(weigher, [SimpleNamespace(uuid=name, allocation_candidates=[]) for name in "ab"]) == [0, 0]
    assert not post.called


def test_the_package_needs_no_nova_and_the_weigher_loads_nothing_else():
    program = """
import sys, types
import placement.nova
sys.modules["nova.scheduler"] = types.SimpleNamespace(weights=types.SimpleNamespace(BaseHostWeigher=object))
sys.modules["nova.scheduler.client"] = types.SimpleNamespace(report=None)
placement.nova.Weigher()
print(*sorted(name for name in sys.modules if name.startswith(("placement.", "numpy", "sqlalchemy"))))
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert loaded.split() == ["placement.nova", "placement.nova.weigher"]
