"""A few bytes of ranges cannot make the server expand a huge fleet."""

import pytest

from placement.fleet.patterns import NamePattern

ROUTES = {
    "/fleet": (250_000, 5_000_000),
    "/fleet?dry_run=true": (250_000, 5_000_000),
    "/plans/survive": (50_000, 500_000),
}


def too_large(providers, values):
    traits = [f"CUSTOM_{number}" for number in range(values // 1000 + 1)]
    return [
        ([{"name": "new-[1:1000000]"}], providers),
        ([{"name": f"new-[0:{providers}]"}], providers),
        ([{"name": f"r[1:{providers // 100}]n[1:101]"}], providers),
        ([{"name": f"r[1:{providers // 100}]", "children": [{"name": "{parent}n[1:100]"}]}], providers),
        ([{"name": f"r{rack}n[1:500]"} for rack in range(providers // 500 + 1)], providers),
        ([{"name": "n[1:1000]", "traits": traits}], values),
    ]


@pytest.mark.parametrize("key", ["providers", "edits"])
@pytest.mark.parametrize("path", ROUTES)
def test_too_much_is_refused_before_any_name_is_expanded(api, monkeypatch, path, key):
    monkeypatch.delattr(NamePattern, "names")
    for entries, limit in too_large(*ROUTES[path]):
        body = {"assuming": {key: entries}} if "plans" in path else {key: entries}
        error = api.call("POST", path, body, expect=400).error
        assert error["code"] == "placement.limit_exceeded" and f"more than {limit:,} " in error["detail"]
