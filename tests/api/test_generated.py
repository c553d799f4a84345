"""Generated files follow the code. Only our own words and values are compared, so libraries may change theirs."""

import json
import re

import jsonschema
import pytest

import api_types
import generate
from placement import config
from placement.api.routes import ROUTES, policy_rules
from placement.model.schema import TEXT, record

STALE = "Run `make generate`."


def committed(path):
    return (generate.ROOT / path).read_text()


def words(comment):
    return re.sub(r"[#\s]", "", comment)


def test_the_openapi_document_is_current():
    assert json.loads(committed("api-ref/openapi.json")) == json.loads(generate.openapi_json()), STALE


@pytest.mark.parametrize("path", ["placement/client/documents.py", "placement/console/core/documents.d.ts"])
def test_the_types_are_current(path):
    assert committed(path) == generate.FILES[path](), STALE


def test_two_schemas_cannot_share_a_title():
    twins = [record({"a": TEXT}, title="Twin"), record({"b": TEXT}, title="Twin")]
    with pytest.raises(ValueError, match="Two different schemas are named Twin"):
        api_types.python({"paths": twins, "components": {}})


@pytest.mark.parametrize(("group", "options"), config.list_opts(), ids=dict(config.list_opts()))
def test_the_sample_configuration_has_our_options(group, options):
    section = committed("etc/placement/placement.conf.sample").partition(f"\n[{group}]\n")[2].partition("\n[")[0]
    section = section.partition("# From placement.conf\n")[2].partition("# From ")[0]
    shown = {name: value.strip().lower() for name, value in re.findall(r"^#(\w+) =(.*)", section, re.MULTILINE)}
    defaults = {one.name: one.sample_default or one.default for one in options}
    unset = {one.name: "" if one.multi else "<none>" for one in options}
    expected = {name: unset[name] if value is None else str(value).lower() for name, value in defaults.items()}
    assert shown == expected, STALE
    assert [one.name for one in options if words(one.help) not in words(section)] == [], STALE


def test_the_sample_policy_has_our_rules():
    sample, rules = committed("etc/placement/policy.yaml.sample"), policy_rules()
    shown = dict(re.findall(r'^#"(.+)": "(.*)"$', sample, re.MULTILINE))
    assert shown == {rule.name: rule.check_str for rule in rules}, STALE
    assert [rule.name for rule in rules if words(rule.description) not in words(sample)] == [], STALE
    guarded = [f"{route.method} {route.path}" for route in ROUTES if route.rule]
    assert [operation for operation in guarded if words(operation) not in words(sample)] == [], STALE


def test_every_route_is_fully_declared():
    assert len({route.handler.__name__ for route in ROUTES}) == len(ROUTES), "operation ids must differ"
    assert [route.path for route in ROUTES if not (route.summary and route.answers)] == []
    for route in ROUTES:
        declared = [*route.answers.values(), *(at(39) for at in (route.query, route.body) if at)]
        for schema in filter(None, declared):
            jsonschema.Draft202012Validator.check_schema(schema)


def test_every_reference_in_the_openapi_document_resolves():
    text = generate.openapi_json()
    components = json.loads(text)["components"]
    known = {f"#/components/{kind}/{name}" for kind, named in components.items() for name in named}
    assert set(re.findall(r'"\$ref": "(.*)"', text)) <= known


def test_the_reference_describes_every_route():
    pages = [*generate.ROOT.glob("api-ref/*.md")]
    described = set(re.findall(r"\b([A-Z]+ /[\w/.{}]*)", "".join(page.read_text() for page in pages)))
    assert {f"{route.method} {route.path}" for route in ROUTES} - described == set()
