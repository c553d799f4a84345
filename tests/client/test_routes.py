"""Each method against the real application, whose answers must have the types that the method declares."""

import collections.abc
import types
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest

from placement.client import Client, Conflict, Invalid, NoRoom, NotFound, Unavailable
from placement.services import history
from tests.groups import SMALL, used, zones
from tests.harness import new_uuid


def has_type(value, hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if typing.is_typeddict(hint):
        fields = typing.get_type_hints(hint)
        assert hint.__required_keys__ <= set(value), hint
        return all(has_type(value[name], fields[name]) for name in fields if name in value)
    if origin in (typing.Union, types.UnionType):
        return any(has_type(value, one) for one in arguments if value is not None or not typing.is_typeddict(one))
    if origin is typing.Literal:
        return value in arguments
    if origin in (list, dict, collections.abc.Iterator):
        return all(has_type(item, arguments[-1]) for item in (value.values() if origin is dict else value))
    return hint is typing.Any or isinstance(value, int | float if hint is float else hint)


@pytest.fixture
def typed(client):
    """The client, with every answer held to its method's annotation, and iterators made into lists."""

    class Checking:
        def __getattr__(self, name):
            def call(*arguments, **options):
                answer = getattr(client, name)(*arguments, **options)
                answer = list(answer) if name.startswith("iter_") else answer
                assert has_type(answer, typing.get_type_hints(getattr(Client, name))["return"]), answer
                return answer

            return call

    return Checking()


def test_the_fleet(typed):
    document = {"providers": [{"name": "a & b", "labels": {"zone": "a"}, "inventories": {"VCPU": 8}}]}
    assert typed.apply_fleet(document, dry_run=True)["changed"]
    assert typed.export_fleet()["providers"] == []
    typed.apply_fleet(document)
    typed.apply_fleet("providers: [{name: other}]")
    [provider] = typed.list_providers(name="a & b")
    assert typed.get_provider(provider["uuid"])["name"] == "a & b"
    assert typed.iter_trees(root_labels=["zone=a"]) == [typed.get_tree(provider["uuid"])]
    assert [tree["name"] for tree in typed.iter_light_trees()] == ["a & b", "other"]
    [aggregate] = typed.list_aggregates()
    assert typed.label_aggregate(aggregate["uuid"], None)["label"] is None
    assert typed.check_health() is None
    assert "placement_" in typed.metrics()


def test_questions(api, typed):
    zones(api, a=[8], b=[4])
    assert len(typed.candidates(SMALL)["allocation_requests"]) == 2
    assert len(typed.candidates("resources=VCPU%3A2", limit=1)["allocation_requests"]) == 1
    assert typed.explain("resources=VCPU:9")["verdict"] == "impossible"
    assert typed.capacity(f"{SMALL}&root_member_of=zone=a", by="zone")["by"]["a"]["fits"] == 4
    with pytest.raises(Invalid):
        typed.candidates(f"{SMALL}#&required=CUSTOM_LOST")


def test_a_list_that_was_cut_short(make_api, api, wire, typed):
    zones(api, a=[8, 8])
    limited = make_api(placement={"max_allocation_candidates": 1})
    wire.intercept = lambda request: request.get_response(limited.application)
    assert typed.candidates(SMALL)["truncated"] == "max_allocation_candidates"


def test_node_groups(api, typed):
    fleet = zones(api, a=[8])
    spec = {"name": "data", "node_count": 1, "request": SMALL, "project_id": "p", "spread": {"label": "zone"}}
    assert typed.create_node_group(spec, dry_run=True)["uuid"] is None
    uuid = typed.create_node_group(spec)["uuid"]
    assert typed.update_node_group(uuid, allow_shrink=False, max_skew=2, generation=1)["spread"]["max_skew"] == 2
    with pytest.raises(Conflict):
        typed.delete_node_group(uuid, generation=1)
    with pytest.raises(NoRoom):
        typed.scale_node_group(uuid, 5, generation=2)
    typed.scale_node_group(uuid, 2, generation=2)
    assert typed.list_node_groups(project_id="p")["node_groups"] == [typed.get_node_group(uuid)]
    assert len(typed.get_provider_allocations(fleet["a0"])) == 2


def test_claims(api, typed):
    zones(api, a=[8], b=[8])
    options = {"prefer": ["root_member_of=zone=b"], "apart": {"key": "web"}, "project_id": "p"}
    assert [one["root_provider_name"] for one in typed.preview_claim(SMALL, **options)["runners_up"]] == ["a0"]
    claim = typed.create_claim(SMALL, ttl=600, **options)
    consumer = claim["consumer_uuid"]
    assert (claim["root_provider_name"], typed.get_claim(consumer)) == ("b0", claim)
    assert typed.resize_claim(consumer, SMALL) == claim
    assert typed.usage_history(project_id="nobody")["projects"] == {}
    assert typed.renew_claim(consumer, 6000)["expires_at"] > claim["expires_at"]
    with pytest.raises(Conflict):
        typed.create_claim("resources=VCPU:1", consumer_uuid=consumer)
    with pytest.raises(NoRoom) as raised:
        typed.create_claim("resources=VCPU:9")
    assert raised.value.explanation["verdict"] == "impossible"
    typed.release_claim(consumer)
    with pytest.raises(NotFound):
        typed.get_claim(consumer)


def test_a_claim_whose_answer_was_lost_is_made_once(api, client, wire):
    api.provider(VCPU=8)
    wire.faults = ["lose the answer"] * 2
    client.create_claim(SMALL, project_id="p")
    assert (len(wire.requests), used(api)) == (3, {"VCPU": 2})


def test_a_claim_that_may_have_been_made_can_be_found(api, client, wire):
    api.provider(VCPU=8)
    wire.faults = ["lose the answer"] * 4
    with pytest.raises(Unavailable) as raised:
        client.create_claim(SMALL)
    assert client.get_claim(str(raised.value).split()[-1].rstrip("."))["request"] == SMALL


def test_threads_share_a_client(api, client):
    api.provider(VCPU=16)
    consumers = [new_uuid() for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        claims = pool.map(lambda consumer: client.create_claim(SMALL, consumer_uuid=consumer), consumers)
    assert [claim["consumer_uuid"] for claim in claims] == consumers


def test_cordons(api, typed):
    host = api.provider(VCPU=8)
    cordon = typed.add_cordon(host, "new disks")
    assert (typed.list_cordons(), typed.get_tree(host)["cordon"]) == ([cordon], "new disks")
    typed.remove_cordon(host)
    assert typed.list_cordons() == []


def test_constraints(api, typed):
    zones(api, a=[8])
    stated = {"requires": "root_member_of=zone=a", "together": {"key": "job", "label": ["zone"]}, "movable": False}
    consumer = typed.create_claim(SMALL, **stated)["consumer_uuid"]
    assert stated.items() <= typed.get_constraints(consumer).items()
    replaced = typed.set_constraints(consumer, {"requires": "root_required=HW_CPU_X86_AVX2"})
    assert (replaced["together"], [one["field"] for one in replaced["violations"]]) == (None, ["requires"])
    typed.clear_constraints(consumer)
    assert typed.get_constraints(consumer)["requires"] is None


def test_a_refusal_says_whether_releases_would_help(api, client):
    api.provider(VCPU=2)
    client.create_claim(SMALL)
    for request, verdict in (SMALL, "full"), ("resources=VCPU:3", "impossible"):
        with pytest.raises(NoRoom) as claim:
            client.create_claim(request)
        with pytest.raises(NoRoom) as cluster:
            client.create_cluster({"name": "c", "node_groups": [{"name": "g", "node_count": 1, "request": request}]})
        assert claim.value.verdict == cluster.value.verdict == verdict


def test_moves_are_written_once(api, typed):
    source, target = api.provider(VCPU=4), api.provider(VCPU=4)
    api.claim({source: {"VCPU": 2}})
    [move] = typed.plan_drain([source])["moves"]
    with pytest.raises(Conflict):
        typed.apply_moves([move], constraints={move["consumer_uuid"]: {"movable": False}})
    assert typed.apply_moves([move]) == {"done": [move["consumer_uuid"]], "skipped": []}
    assert list(typed.get_provider_allocations(target)) == [move["consumer_uuid"]]
    with pytest.raises(Conflict):
        typed.apply_moves([move])


def test_plans(api, typed):
    fleet = zones(api, a=[4], b=[4])
    for host in "a0", "b0":
        api.claim({fleet[host]: {"VCPU": 2}}, consumer_type="TASK")
    anywhere = {"drop_aggregates": ["zone=a", fleet["b"]]}
    assert [move["to"] for move in typed.plan_drain([fleet["a0"]], **anywhere)["moves"]] == [fleet["b0"]]
    assert len(typed.plan_drain(label="zone=a", keep_labels=["zone"], **anywhere)["stuck"]) == 1
    assert len(typed.plan_drain(label="zone=a", immovable=["TASK"], **anywhere)["stuck"]) == 1
    assert len(typed.plan_make_room("resources=VCPU:4", **anywhere)["moves"]) == 1
    assert len(typed.plan_make_room("resources=VCPU:4", evictable=["TASK"], keep_labels=["zone"])["evictions"]) == 1
    cluster = {"name": "c", "node_groups": [{"name": "g", "node_count": 1, "request": "resources=VCPU:4"}]}
    assert typed.plan_make_room(cluster=cluster, **anywhere)["cluster"]["name"] == "c"
    assert [one["survives"] for one in typed.plan_survive(label=["zone"], **anywhere)["domains"]] == [True, True]
    more = {"providers": [{"name": "new", "labels": {"zone": "c"}, "inventories": {"VCPU": 8}}]}
    assert typed.plan_capacity(SMALL, by="zone", assuming=more)["by"]["c"]["fits"] == 4


def test_allocations_are_set_once_and_under_their_generation(api, client, wire):
    host, consumer, owner = api.provider(VCPU=8), new_uuid(), {"project_id": "p", "user_id": "u"}
    wire.faults = ["lose the answer"]
    with pytest.raises(Unavailable):
        client.set_allocations(consumer, {host: {"resources": {"VCPU": 2}}}, generation=None, **owner)
    with pytest.raises(Conflict):
        client.set_allocations(consumer, {}, generation=7, **owner)
    assert used(api) == {"VCPU": 2}
    client.set_allocations(consumer, {}, generation=1, **owner)
    assert used(api) == {}


def test_a_cluster_with_any_name(api, typed):
    zones(api, a=[8])
    name = "zürich 50%2F?#+\U0001f600"
    groups = [{"name": "data", "node_count": 2, "request": SMALL}]
    spec = {"name": name, "project_id": "p", "within": ["zone"], "node_groups": groups}
    assert typed.create_cluster(spec, dry_run=True)["within"] == {"label": "zone", "value": "a"}
    assert typed.create_cluster(spec) == typed.get_cluster(name, project_id="p")
    typed.delete_cluster(name, project_id="p")
    assert used(api) == {}


def test_search_and_summaries(api, typed):
    zones(api, a=[8])
    group = typed.create_node_group({"name": "a0-web", "cluster": "shop", "node_count": 1, "request": SMALL})
    assert [one["kind"] for one in typed.search("a0")["matches"]] == ["root", "node_group"]
    assert typed.summarize_node_groups(q="web", healthy=True)["node_groups"][0]["uuid"] == group["uuid"]
    assert typed.summarize_clusters(limit=1)["clusters"][0]["name"] == "shop"
    assert typed.summarize_clusters(healthy=False)["total"] == 0
    assert typed.extract_query(f"<http://elsewhere/?{SMALL}>") == SMALL


def test_the_latest_events_are_found_behind_any_number_of_others(api, client, monkeypatch):
    api.provider(VCPU=8)
    made = [client.create_claim("resources=VCPU:1")["consumer_uuid"] for _ in range(3)]
    for ttl in range(600, 605):
        client.renew_claim(made[0], ttl)
    monkeypatch.setattr(history, "MAX_EXAMINED", 2)
    page = client.list_events(latest=True, limit=2, kind=["!consumer.renewed"])
    assert [one["subject"] for one in page["events"]] == made[1:]
    assert client.list_events(after=page["next"])["events"] == []


def test_a_batch_gives_each_claim_or_its_error(client, api):
    api.provider("host", VCPU=4)
    named = {"request": "resources=VCPU:2", "consumer_uuid": new_uuid(), "ttl": 600}
    first, invalid, second, refused = client.create_claims([named, "resources=VCPU", *["resources=VCPU:2"] * 2])
    assert first == client.get_claim(named["consumer_uuid"]) and second["root_provider_name"] == "host"
    assert isinstance(invalid, Invalid) and isinstance(refused, NoRoom) and refused.verdict == "full"
    assert client.create_claims(iter([named])) == [first] and client.create_claims([]) == []
    with pytest.raises(Invalid, match="list of claims"):
        client.create_claims("resources=VCPU:2")
    with pytest.raises(Invalid, match="not tuple"):
        client.create_claims([("resources=VCPU:2", 60)])
