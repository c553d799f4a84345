"""A project's reader and member, and policies for them."""

import json

READER = {"X-Auth-Token": "ann:own", "X-Roles": "reader"}
MEMBER = {"X-Auth-Token": "ann:own", "X-Roles": "member,reader"}
OWN = {"project_id": "own", "user_id": "ann"}
MEMBERS_TOO = "role:admin or role:service or (role:member and project_id:%(project_id)s)"
MEMBERS_PLACE = dict.fromkeys(
    [
        *(f"claims:{verb}" for verb in ("create", "renew", "resize", "delete")),
        *(f"node_groups:{verb}" for verb in ("create", "update", "scale", "delete")),
        *(f"clusters:{verb}" for verb in ("create", "renew", "delete")),
        *(f"reservations:{verb}" for verb in ("create", "delete")),
    ],
    MEMBERS_TOO,
)


def under_policy(make_api, folder, rules):
    """The application, with these rules overridden. Base rules end in `_api`, and have no prefix."""
    path = folder / "policy.yaml"
    named = {rule if rule.endswith("_api") else f"placement:{rule}": check for rule, check in rules.items()}
    path.write_text("".join(f"{json.dumps(rule)}: {json.dumps(check)}\n" for rule, check in named.items()))
    return make_api(oslo_policy={"policy_file": str(path)})


def hand_over(api, consumer, allocations=None, **owner):
    """Gives a consumer another owner, and perhaps other allocations."""
    held = api.get(f"/allocations/{consumer}")
    kept = {uuid: one["resources"] for uuid, one in held["allocations"].items()}
    api.claim(allocations or kept, consumer, consumer_generation=held["consumer_generation"], **owner)
