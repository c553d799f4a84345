"""What the tests of node groups share."""

from collections import Counter

from tests.harness import new_uuid

SMALL = "resources=VCPU:2"
POOL = ["MISC_SHARES_VIA_AGGREGATE"]


def zones(api, **sizes):
    """Flat hosts named a0, a1 and so on, with these numbers of VCPUs, in labelled zones. Returns UUIDs by name."""
    found = {}
    for zone, totals in sizes.items():
        found[zone] = new_uuid()
        for number, total in enumerate(totals):
            found[f"{zone}{number}"] = api.provider(f"{zone}{number}", aggregates=[found[zone]], VCPU=total)
        api.call("PUT", f"/aggregates/{found[zone]}", {"label": f"zone={zone}"}, expect=200)
    return found


def create(api, count, expect=201, query="", headers=None, **fields):
    """The group, or the error."""
    body = {"name": new_uuid(), "project_id": "p", "user_id": "u", "node_count": count, "request": SMALL}
    return _outcome(api.call("POST", f"/node_groups{query}", body | fields, headers=headers, expect=expect))


def scale(api, group, count, expect=200, query="", **fields):
    body = {"node_count": count, "generation": group["generation"]} | fields
    return _outcome(api.call("POST", f"/node_groups/{group['uuid']}/scale{query}", body, expect=expect))


def show(api, group):
    return api.get(f"/node_groups/{group['uuid']}")


def move(api, member, allocations, expect=204):
    consumer = member["consumer_uuid"]
    generation = api.get(f"/allocations/{consumer}").get("consumer_generation")
    return api.claim(allocations, consumer, expect, consumer_generation=generation, project_id="p", user_id="u")


def release(api, member):
    api.call("DELETE", f"/allocations/{member['consumer_uuid']}", expect=204)


def tally(group, field):
    return Counter(member[field] for member in group["members"])


def used(api, project="p"):
    return api.get(f"/usages?project_id={project}", version="1.37")["usages"]


def broken(error):
    assert error["code"] == "placement.node_group.invalid"
    assert all(one["field"] in error["detail"] and one["rule"] in error["detail"] for one in error["violations"])
    return {(one["field"], one["rule"]) for one in error["violations"]}


def _outcome(reply):
    return reply.error if reply.status >= 400 else reply.json
