"""Seeded requests to every route, made from its own schemas and then spoiled: none may fail or do half its work."""

import json
import random
import re
from urllib.parse import quote, urlencode

import pytest

from placement.api.routes import ROUTES
from placement.model import schema
from tests.harness import stored_rows

REQUESTS_PER_ROUTE = 40
HOST, CELL, ZONE, CONSUMER, UNUSED = (f"aaaaaaaa-0000-4000-8000-00000000000{number}" for number in range(5))
WORDS = [
    *(HOST, CELL, ZONE, CONSUMER, UNUSED, HOST.upper(), "host", "VCPU", "CUSTOM_A", "CUSTOM_NEW", "project", "1", "2"),
    *("true", "zone", "zone=a", "VCPU:1", "resources=VCPU:1", "resources1", "required1", "resources", "in:CUSTOM_A"),
]
ODD_TEXT = [
    *("", " ", "\0", "a\n", "\ud800", "\U0001f600", "\u0661", "\xb2", "%", "%s{0}", "'\"\\", "../..", "!", "in:", ","),
    *("-1", "0", "1e9", "9" * 30, "9" * 5000, "A" * 256, "-" * 36, "VCPU:", f"VCPU:{2**31}", f"!in:{ZONE},", "a[1:0]"),
]
ODD_VALUES = [None, True, -1, 0, 0.5, 2**31, 2**63, 10**400, 1e308, float("nan"), [], {}, [[]], [None], {"": {}}]
ODD_HEADERS = {
    "Accept": ["", ";;", "text/html", "*/*;q=x", "\xff"],
    "Content-Type": [None, "", "text/plain", "application/yaml", "application/json; charset=nonsense", "\xff"],
    "OpenStack-API-Version": ["", "placement", "placement 1.", "placement 1.\xb2", "placement 1." + "9" * 5000, ","],
    "X-Auth-Token": ["", ":", "\xff"],
    "Host": ["", "a b", "[", "\xff:x"],
    "If-None-Match": ['"', "*"],
}


class Maker(random.Random):
    """Makes values that mostly keep to a schema, and mostly name things that exist."""

    odds, definitions = 0, None

    def value(self, rules, depth=0):
        if self.random() < self.odds or depth > 8:
            return self.choice(self.choice([ODD_VALUES, ODD_TEXT]))
        self.definitions = rules.get("$defs", self.definitions)
        if "$ref" in rules:
            return self.value(self.definitions[rules["$ref"].rpartition("/")[2]], depth)
        if options := rules.get("anyOf") or rules.get("oneOf"):
            return self.value(rules | {"anyOf": None, "oneOf": None} | self.choice(options), depth)
        if "enum" in rules:
            return self.choice(rules["enum"])
        kind = rules.get("type", "object")
        match self.choice(kind) if isinstance(kind, list) else kind:
            case "object":
                return {key: self.value(inner, depth + 1) for key, inner in self.members(rules)}
            case "array":
                return [self.value(rules.get("items", {}), depth + 1) for _ in range(self.randint(0, 2))]
            case "string":
                return self.word(rules)
            case "integer" | "number":
                return self.choice([1, 1, 2, rules.get("minimum", 0), rules.get("maximum", 3)])
            case "boolean":
                return self.random() < 0.5
        return None

    def word(self, rules):
        is_valid = schema.validator({key: rules[key] for key in ("pattern", "format") if key in rules}).is_valid
        return next(filter(is_valid, self.sample(WORDS, len(WORDS))), "")

    def members(self, rules):
        for key, inner in rules.get("properties", {}).items():
            if self.random() < (1 - self.odds if key in rules.get("required", ()) else 0.3):
                yield key, inner
        patterns = dict(rules.get("patternProperties", {}))
        if isinstance(others := rules.get("additionalProperties"), dict):
            patterns[rules.get("propertyNames", {}).get("pattern", "")] = others
        for pattern, inner in patterns.items():
            if self.random() < 1.2 / len(patterns):
                yield self.word({"pattern": pattern}), inner
        if self.random() < self.odds:
            yield self.choice(ODD_TEXT), {}

    def segment(self, name):
        usual = [HOST, CELL, CONSUMER, ZONE] if name.endswith("uuid") else ["VCPU", "CUSTOM_A", "host"]
        return quote(self.choice(ODD_TEXT if self.random() < 2 * self.odds else usual), "", errors="surrogatepass")

    def request(self, route):
        self.odds = self.choice([0.02, 0.1, 0.25])
        minor = self.choice([39, self.randint(route.since, 39)])
        url = re.sub(r"{(\w+)}", lambda found: self.segment(found[1]), route.path)
        if route.query:
            pairs = [(key, self.value(inner)) for key, inner in self.members(route.query(minor))]
            url += "?" + urlencode(pairs + pairs[: self.random() < self.odds], errors="surrogatepass")
        body = json.dumps(self.value(route.body(minor) or {})).encode() if route.body else None
        if body and self.random() < self.odds:
            body = body[: self.randrange(len(body))] + self.randbytes(2)
        headers = {name: self.choice(odd) for name, odd in ODD_HEADERS.items() if self.random() < self.odds / 2}
        return route.method, url, body, f"1.{minor}", headers


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.handler.__name__)
@pytest.mark.parametrize("seed", [0])
def test_no_request_fails_and_a_refused_one_changes_nothing(api, route, seed):
    api.provider("host", uuid=HOST, aggregates=[ZONE])
    api.provider("cell", HOST, uuid=CELL, VCPU=4, CUSTOM_A=2)
    api.call("PUT", f"/aggregates/{ZONE}", {"label": "zone=a"}, expect=200)
    api.call("PUT", "/traits/CUSTOM_A", expect=201)
    api.claim({CELL: {"VCPU": 1}}, CONSUMER)
    api.get("/events")  # the first to read these events gives them their positions
    api.get("/usages/history")  # and the first to read the ledger begins it
    maker, before = Maker(f"{route.handler.__name__}{seed}"), stored_rows(api.database)
    for _ in range(REQUESTS_PER_ROUTE):
        request = maker.request(route)
        reply = api.call(*request)
        assert reply.status < 500, request
        if route.method != "GET":
            after = stored_rows(api.database)
            assert reply.status < 400 or after == before, request
            before = after
    assert stored_rows(api.database) == before
