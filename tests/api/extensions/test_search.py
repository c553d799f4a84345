"""Search, the summaries of groups and clusters, and reading pasted text."""

from urllib.parse import urlencode

import pytest

from tests import groups
from tests.harness import new_uuid

READER = {"X-Auth-Token": "u:p", "X-Roles": "reader"}


def found(api, text, headers=None, **more):
    matches = api.get(f"/search?{urlencode({'q': text, **more})}", headers=headers)["matches"]
    return [(one["kind"], one["name"] or one["uuid"]) for one in matches]


def test_each_kind_is_found_by_a_part_of_its_name_and_whole_names_come_first(api):
    host = api.provider("Web-host", VCPU=8)
    child = api.provider("web-host_gpu", host)
    group = groups.create(api, 1, name="web", cluster="cobweb")
    assert found(api, " WEB ") == [
        ("node_group", "web"),
        ("root", "Web-host"),
        ("child", "web-host_gpu"),
        ("cluster", "cobweb"),
    ]
    (match,) = api.get("/search?q=web&kind=child")["matches"]
    assert (match["uuid"], match["root_provider_uuid"], match["root_provider_name"]) == (child, host, "Web-host")

    consumer = group["members"][0]["consumer_uuid"]
    for uuid, expected in [
        (host, ("root", "Web-host")),
        (child, ("child", "web-host_gpu")),
        (group["uuid"], ("node_group", "web")),
        (consumer, ("consumer", consumer)),
    ]:
        for spelling in uuid, uuid[:8], uuid.upper().replace("-", ""):
            assert found(api, spelling) == [expected]
    groups.release(api, group["members"][0])
    assert found(api, consumer) == []


@pytest.mark.parametrize("text", ["%", "_", "\\", "/", "'", "[a]", "é", "😀"])
def test_wildcards_stay_text(api, text):
    api.provider("plain", VCPU=8)
    api.provider(f"a{text}b")
    groups.create(api, 1, name="plain")
    assert found(api, text) == [("root", f"a{text}b")]


def test_the_limit_keeps_the_whole_name_and_says_what_it_cut(api):
    for name in "a-h1", "h10", "h11", "h1":
        api.provider(name)
    answer = api.get("/search?q=h1&limit=2")
    assert ([one["name"] for one in answer["matches"]], answer["more"]) == (["h1", "h10"], ["root"])
    assert api.get("/search?q=h1&limit=4")["more"] == []


def test_a_reader_finds_only_its_own(api):
    host = api.provider("abcd-host", VCPU=8)
    own, other = (f"abcd{new_uuid()[4:]}" for _ in range(2))
    api.claim({host: {"VCPU": 1}}, own, project_id="p")
    api.claim({host: {"VCPU": 1}}, other, project_id="q")
    for project in "pq":
        groups.create(api, 1, name=f"abcd-{project}", cluster=f"abcd-{project}", project_id=project)
    assert found(api, "abcd", READER) == [("consumer", own), ("node_group", "abcd-p"), ("cluster", "abcd-p")]
    assert api.get("/search?q=abcd&limit=1", headers=READER)["more"] == []
    for path, key in ("/node_groups/summaries", "node_groups"), ("/clusters", "clusters"):
        page = api.get(path, headers=READER)
        assert ([one["name"] for one in page[key]], page["total"]) == (["abcd-p"], 1)
    api.call("GET", "/search?q=abcd", headers=READER | {"X-Roles": ""}, expect=403)


@pytest.mark.parametrize(
    "path",
    ["/search", "/search?q=+", "/search?q=a&kind=rack", "/search?q=%00", "/clusters?healthy=x", "/clusters?offset=-1"],
)
def test_bad_parameters(api, path):
    api.call("GET", path, expect=400)


def test_summaries_put_the_unhealthy_first_and_then_go_by_name(api):
    def names(query=""):
        page = api.get(f"/node_groups/summaries?{query}")
        return [one["name"] for one in page["node_groups"]], page["total"], page["unhealthy"]

    fleet = groups.zones(api, a=[64, 64])
    made = {
        name: groups.create(api, 2, name=name, cluster=cluster, spread={"max_per_host": 1})
        for name, cluster in {"g10": "", "G2": "alpha", "y": "omega", "z": "omega"}.items()
    }
    assert names() == (["G2", "g10", "y", "z"], 4, 0)
    groups.release(api, made["z"]["members"][0])
    for member in made["y"]["members"]:
        groups.move(api, member, {fleet["a0"]: {"VCPU": 2}})
    assert names() == (["y", "z", "G2", "g10"], 4, 2)
    assert names("limit=2&offset=1") == (["z", "G2"], 4, 2)
    assert names("healthy=false") == names("q=OMEGA") == (["y", "z"], 2, 2)
    assert names(f"q={made['g10']['uuid']}") == (["g10"], 1, 0)

    omega, alpha = api.get("/clusters")["clusters"]
    counts = {"name": "omega", "project_id": "p", "node_groups": 2, "node_count": 4, "missing": 1}
    assert omega == counts | {"violations": groups.show(api, made["y"])["violations"]}
    assert api.get("/clusters?healthy=true")["clusters"] == api.get("/clusters?q=LP")["clusters"] == [alpha]


def test_pasted_text_is_read_as_the_commands_read_it(api):
    reply = api.call("POST", "/queries/extract", {"text": "<http://h/x?resources=VCPU:9\n9>"}, expect=200)
    assert reply.json == {"query": "resources=VCPU:99"}
    assert "No query found" in api.call("POST", "/queries/extract", {"text": "hello"}, expect=400).error["detail"]
    unclear = api.call("POST", "/queries/extract", {"text": "http://h/x?resources=VCPU:2\n1 of 3 hosts"}, expect=400)
    assert unclear.error["readings"] == ["resources=VCPU:2", "resources=VCPU:21"]


def test_free_room_is_summed_by_inventory_and_a_closed_host_has_none(api):
    def free():
        light = api.get("/provider_trees?detail=false")["provider_trees"]
        assert [one["resources"] for one in light] == [
            one["resources"] for one in api.get("/provider_trees")["provider_trees"]
        ]
        return {one["name"]: (one["disabled"], one["resources"]["VCPU"]["free"]) for one in light}

    host = api.provider("host", VCPU=4)
    api.provider("cell", host, VCPU=3)
    api.provider("off", traits=["COMPUTE_STATUS_DISABLED"], VCPU=8)
    api.claim({host: {"VCPU": 4}})
    api.call("POST", "/fleet", {"providers": [{"name": "host", "inventories": {"VCPU": 1}}]}, expect=200)
    assert free() == {"host": (False, 3), "off": (True, 0)}
    api.call("PUT", f"/cordons/{host}", {"reason": "firmware"}, expect=200)
    assert free()["host"] == (False, 0)
