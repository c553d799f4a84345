"""What the tests of quotas, the line and preemption share."""

from tests.claims import claim


def gpus(count):
    return f"resources=PGPU:{count}"


def quota(api, project="p", expect=200, **fields):
    return api.call("PUT", f"/quotas/{project}", fields, expect=expect).json


def wait(api, request, **fields):
    """A claim that has to wait."""
    return claim(api, request, 202, wait=True, **fields)


def show(api, made):
    return api.get(f"/claims/{made['consumer_uuid']}")


def states(api, *claims):
    """Each claim's state, or None if it is gone."""
    replies = (api.call("GET", f"/claims/{one['consumer_uuid']}") for one in claims)
    return [reply.json["state"] if reply.status == 200 else None for reply in replies]


def release(api, *claims):
    for one in claims:
        api.call("DELETE", f"/claims/{one['consumer_uuid']}", expect=204)


def line(api, **options):
    return [one["name"] for one in api.get("/queue", **options)["queue"]]
