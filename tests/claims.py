"""What the tests of claims, cordons and clusters share."""

OWNER = {"project_id": "p", "user_id": "u"}


def outcome(reply):
    return reply.error if reply.status >= 400 else reply.json


def claim(api, request="resources=VCPU:2", expect=201, query="", headers=None, **fields):
    """The claim, or the error."""
    return outcome(
        api.call("POST", f"/claims{query}", OWNER | {"request": request} | fields, headers=headers, expect=expect)
    )


def batch(api, *bodies, headers=None):
    """Each claim, or its error."""
    body = {"claims": [OWNER | one for one in bodies]}
    results = api.call("POST", "/claims/batch", body, headers=headers, expect=200).json["results"]
    return [one["errors"][0] if "errors" in one else one for one in results]


def host_of(api, request="resources=VCPU:2", **fields):
    return claim(api, request, **fields)["root_provider_name"]


def preview(api, request="resources=VCPU:2", **fields):
    return claim(api, request, 200, "?dry_run=true", **fields)


def fleet(api, *providers):
    """Applies these entries of a fleet file, and returns all UUIDs by name."""
    api.call("POST", "/fleet", {"providers": list(providers)}, expect=200)
    return {one["name"]: one["uuid"] for one in api.get("/resource_providers")["resource_providers"]}


def hosts(name, labels=None, traits=(), children=(), **inventories):
    return {
        "name": name,
        "labels": labels or {},
        "traits": list(traits),
        "inventories": inventories,
        "children": list(children),
    }


def part(name, count, request, **fields):
    return {"name": name, "node_count": count, "request": request} | fields


def cluster(api, *groups, expect=201, query="", name="train", headers=None, **fields):
    body = OWNER | {"name": name, "node_groups": list(groups)} | fields
    return outcome(api.call("POST", f"/clusters{query}", body, headers=headers, expect=expect))
