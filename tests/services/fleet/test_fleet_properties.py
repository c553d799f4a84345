"""Random documents in sequence, against a model of what each should do."""

import random

import pytest

from tests import harness
from tests.services.fleet.test_fleet import ONE, TWO, apply, attempt, lineage

NAMES = ["a", "A", "a ", "b", "c", "d", "é", "e", "no", "01"]
FIELDS = {
    "labels": [{}, {"zone": "a"}, {"zone": "A", "rack": "01"}],
    "aggregates": [[], [ONE], [ONE, TWO]],
    "traits": [[], ["CUSTOM_A"], ["CUSTOM_A", "HW_NUMA_ROOT"], ["CUSTOM_B", "HW_NUMA_ROOT"], ["CUSTOM_B"]],
    "inventories": [{}, {"VCPU": 4}, {"VCPU": {"total": 4, "allocation_ratio": 1 / 3}, "CUSTOM_X": 1}],
}
BLANK = {"parent": None, **{field: values[0] for field, values in FIELDS.items()}}


def random_document(chance):
    top, entries = [], []
    for name in chance.sample(NAMES, chance.randint(1, 6)):
        parent = chance.choice([None, *entries])
        entry = {"name": name, "children": []}
        if chance.random() < 0.2 or (parent and "state" in parent):
            entry["state"] = "absent"
        else:
            entry |= {field: chance.choice(values) for field, values in FIELDS.items() if chance.random() < 0.5}
        (parent["children"] if parent else top).append(entry)
        entries.append(entry)
    return top


def flattened(entries, parent=None):
    for entry in entries:
        yield entry["name"], entry | ({"parent": parent} if parent else {})
        yield from flattened(entry.get("children", ()), entry["name"])


def outcome(fleet, entries):
    after = dict(fleet)
    for name, entry in flattened(entries):
        if "state" in entry:
            after.pop(name, None)
        else:
            after[name] = after.get(name, BLANK) | {field: entry[field] for field in BLANK if field in entry}
    return after


def root_of(fleet, name):
    """None for an orphan, or under a loop."""
    for _ in NAMES:
        if name in fleet and fleet[name]["parent"] is None:
            return name
        name = fleet.get(name, BLANK)["parent"]
    return None


@pytest.mark.parametrize("seed", range(8))
def test_documents_do_what_they_say_and_an_export_rebuilds(api, seed):
    chance, fleet = random.Random(seed), {}
    for _ in range(12):
        entries = random_document(chance)
        after = outcome(fleet, entries)
        is_sound = all(root_of(after, name) for name in after)
        assert (attempt(api, *entries).status == 200) == is_sound
        fleet = after if is_sound else fleet
        assert outcome({}, api.get("/fleet")["providers"]) == fleet
        assert lineage(api) == {name: (fleet[name]["parent"], root_of(fleet, name)) for name in fleet}

    apply(api, {"name": r"odd\[1:2]\{parent}", "aggregates": [ONE]})
    api.call("PUT", f"/aggregates/{ONE}", {"label": "row=1"}, expect=200)
    exported, aggregates = api.get("/fleet"), api.get("/aggregates")["aggregates"]
    assert api.call("POST", "/fleet", exported).json["changed"] is False
    harness.wipe(api.database)
    api.call("POST", "/fleet", exported, expect=200)
    assert api.get("/fleet") == exported
    assert api.get("/aggregates")["aggregates"] == [one for one in aggregates if one["members"]]


EDITED = {
    "labels": [{"zone": "a"}, {"zone": "b"}, {"rack": "01"}],
    "aggregates": [[ONE], [TWO]],
    "traits": [["CUSTOM_A"], ["HW_NUMA_ROOT", "CUSTOM_B"]],
    "inventories": [{"VCPU": {"reserved": 2}}, {"VCPU": {"total": 8}}, {"CUSTOM_X": {"total": 3, "step_size": 3}}],
}


def random_edit(chance, uuid, name):
    edit = chance.choice([{"name": name}, {"uuid": uuid}, {"uuid": uuid, "name": chance.choice(NAMES)}])
    edit["remove"] = {}
    for field, values in EDITED.items():
        if chance.random() < 0.4:
            edit[field] = chance.choice(values)
        if chance.random() < 0.3:
            edit["remove"][field] = [one for one in chance.choice(values) if one not in edit.get(field, ())]
    return edit


def edited(provider, edit):
    after = provider | {"name": edit.get("name", provider["name"])}
    for field in EDITED:
        now, given = provider[field], edit.get(field, {})
        kept = [one for one in now if one not in edit["remove"].get(field, ())]
        after[field] = sorted({*kept, *given}) if isinstance(now, list) else {key: now[key] for key in kept} | given
    for name, fields in edit.get("inventories", {}).items():
        after["inventories"][name] = provider["inventories"].get(name, {}) | fields
    return after


def by_uuid(api):
    found = {}
    for _, one in flattened(api.get("/fleet")["providers"]):
        held = {name: {"total": it} if isinstance(it, int) else it for name, it in one["inventories"].items()}
        found[one["uuid"]] = {field: one[field] for field in ("name", *EDITED)} | {"inventories": held}
    return found


@pytest.mark.parametrize("seed", range(4))
def test_edits_change_what_they_say_and_nothing_else(api, seed):
    chance, full = random.Random(seed), {field: values[2] for field, values in FIELDS.items()}
    apply(api, {"name": "a", **full, "children": [{"name": "b", **full}]}, {"name": "c", **full}, {"name": "d"})
    fleet = by_uuid(api)
    for _ in range(16):
        chosen = chance.sample(list(fleet), chance.randint(1, 3))
        edits = {uuid: random_edit(chance, uuid, fleet[uuid]["name"]) for uuid in chosen}
        after = fleet | {uuid: edited(fleet[uuid], edit) for uuid, edit in edits.items()}
        has_totals = all("total" in held for one in after.values() for held in one["inventories"].values())
        is_sound = has_totals and len({one["name"] for one in after.values()}) == len(after)
        assert (attempt(api, edits=list(edits.values())).status == 200) == is_sound
        fleet = after if is_sound else fleet
        assert by_uuid(api) == fleet
