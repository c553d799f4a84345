"""Applies that race with each other and with claims."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness import new_uuid
from tests.services.fleet.test_fleet import assert_no_drift, listed


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def applying(server, *providers):
    return lambda: server.call("POST", "/fleet", {"providers": list(providers)})


def test_applies_take_turns(server, api):
    def hosts(number):
        return {"name": "h[1:30]", "labels": {"by": str(number)}, "inventories": {f"CUSTOM_{number}": 1}}

    replies = together(*[applying(server, hosts(0))] * 4)
    assert sorted(reply.json["changed"] for reply in replies) == [False, False, False, True]
    replies = together(*(applying(server, hosts(number)) for number in range(1, 5)))
    assert [len(reply.json["changes"]) for reply in replies] == [30] * 4
    assert len({str((one["labels"], one["inventories"])) for one in server.get("/fleet")["providers"]}) == 1
    assert {one["generation"] for one in listed(server).values()} == {5}
    assert_no_drift(api)


def test_a_removal_and_a_claim_never_both_succeed(server, api):
    for number in range(20):
        name = f"host{number}"
        host = server.provider(name, VCPU=1)
        removal = {"name": name, **({"state": "absent"} if number % 2 else {"inventories": {}})}
        removed, claimed = together(
            applying(server, removal), lambda host=host: server.claim({host: {"VCPU": 1}}, expect=None)
        )
        assert (removed.status, claimed.status) in [(200, 400), (200, 409), (409, 204)]
    assert_no_drift(api)


def test_a_provider_that_is_created_meanwhile_is_updated(server):
    for number in range(20):
        body = {"name": f"host{number}", "uuid": new_uuid()}
        applied, _ = together(
            applying(server, body | {"traits": ["HW_NUMA_ROOT"]}),
            lambda body=body: server.call("POST", "/resource_providers", body),
        )
        assert applied.status == 200
    assert len(listed(server, "?required=HW_NUMA_ROOT")) == 20


def test_an_edit_undoes_no_report(server, api):
    host = server.provider("host", VCPU=1)
    path = f"/resource_providers/{host}/inventories"

    def report(total):
        """As an agent does: reads, changes its own part, and starts again on a conflict."""
        while True:
            body = server.get(path)
            body["inventories"]["VCPU"]["total"] = total
            if (status := server.call("PUT", path, body).status) != 409:
                return status

    def edit(**fields):
        return server.call("POST", "/fleet", {"edits": [{"name": "host", "inventories": {"VCPU": fields}}]}).status

    for n in range(2, 22):
        statuses = together(lambda n=n: edit(allocation_ratio=n), lambda n=n: report(n), lambda n=n: edit(max_unit=n))
        held = server.get(path)["inventories"]["VCPU"]
        assert (statuses, held["total"], held["allocation_ratio"], held["max_unit"]) == ([200] * 3, n, n, n)
    assert_no_drift(api)


def test_a_rename_and_a_new_provider_never_both_get_a_name(server):
    for number in range(20):
        name, host = f"host{number}", server.provider()
        replies = together(
            lambda name=name, host=host: server.call("POST", "/fleet", {"edits": [{"uuid": host, "name": name}]}),
            lambda name=name: server.call("POST", "/resource_providers", {"name": name}),
        )
        assert sorted(reply.status for reply in replies) == [200, 409]
