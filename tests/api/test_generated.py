"""Generated files follow the code. Only our own words and values are compared, so libraries may change theirs."""

import json
import re
from pathlib import Path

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


def reference_pages():
    return [page.read_text() for page in generate.ROOT.glob("api-ref/*.md")]


def operations():
    """Returns the operations of the committed OpenAPI document, by method and path."""
    paths = json.loads(committed("api-ref/openapi.json"))["paths"]
    return {f"{method.upper()} {path}": one for path, by_method in paths.items() for method, one in by_method.items()}


def fields_in(part):
    """Returns the names of all the properties that the schemas in a part of the document have."""
    if isinstance(part, list):
        return set().union(*map(fields_in, part))
    if not isinstance(part, dict):
        return set()
    properties = part.get("properties", {})
    inner = [value for key, value in part.items() if key != "properties"]
    return set(properties) | fields_in([*properties.values(), *inner])


def names_in(text):
    """Returns the words that a page sets as code, in its examples or between backticks."""
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))))


def test_the_openapi_document_describes_every_route():
    assert set(operations()) == {f"{route.method} {route.path}" for route in ROUTES}, STALE


def test_the_reference_describes_every_route():
    # A route is introduced by a heading, a table's first column or a paragraph's first words, not in passing.
    openings = re.findall(r"^(?:#+ .*|\| `[^|]*)|(?<=\n\n)`[^`]*`", "\n".join(reference_pages()), re.MULTILINE)
    described = set(re.findall(r"\b([A-Z]+ /[\w/.{}]*)", " ".join(openings)))
    assert described == {f"{route.method} {route.path}" for route in ROUTES}


def test_a_page_with_the_route_names_each_query_parameter():
    pages, missing = reference_pages(), {}
    of_queries = names_in(committed("api-ref/candidates.md")) | {"suffixed"}
    for route, operation in operations().items():
        named = names_in("".join(page for page in pages if f"`{route}`" in page))
        named |= of_queries if "/allocation_candidates" in route else set()
        if absent := {one["name"] for one in operation["parameters"] if one.get("in") == "query"} - named:
            missing[route] = absent
    assert missing == {}


def test_the_reference_names_every_field():
    # The manual describes the fields of a fleet document.
    named = names_in("".join(reference_pages()))
    fields = fields_in([one for route, one in operations().items() if route != "GET /fleet"])
    assert fields - named - names_in(committed("docs/fleet-files.md")) == set()


def test_every_error_code_is_listed():
    folders = ["api/compat", "api/extensions", "engine", "fleet", "model", "query", "services"]
    sources = [path for folder in folders for path in (generate.ROOT / "placement" / folder).rglob("*.py")]
    sources.append(generate.ROOT / "placement/wsgi/background.py")
    # The codes of warnings are not errors, and `placement.wsgi.` starts the name of a module.
    found = re.findall(r'(?<!Caution\()"placement\.(?!wsgi\.)([a-z_.]+)"', "".join(map(Path.read_text, sources)))
    in_openapi = json.loads(committed("api-ref/openapi.json"))["components"]["responses"]["error"]["description"]
    assert set(re.findall(r"`placement\.([a-z_.]+)`", in_openapi)) == set(found)
    cells = re.findall(r"^\| (?:any|[\d, ]+) \| (`.*?) \|", committed("api-ref/README.md"), re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", "".join(cells))) == set(found)
