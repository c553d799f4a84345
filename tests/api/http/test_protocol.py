"""What holds for every route: versions, media types, URLs and policy."""

import re

import pytest

from placement.api.routes import ROUTES

HOST = "aaaaaaaa-0000-4000-8000-000000000001"
VERSION = "OpenStack-API-Version"
GUARDED = [route for route in ROUTES if route.rule]


def test_discovery_needs_no_token(api):
    [version] = api.get("/", headers={"X-Auth-Token": None})["versions"]
    assert (version["min_version"], version["max_version"], version["status"]) == ("1.0", "1.39", "CURRENT")


@pytest.mark.parametrize(
    ("sent", "spoken"),
    [(None, "1.0"), ("compute 2.1", "1.0"), ("placement latest", "1.39"), ("compute 2.1, placement 1.7", "1.7")],
)
def test_the_version_spoken_is_named(api, sent, spoken):
    headers = api.call("GET", "/", headers={VERSION: sent}, expect=200).headers
    assert (headers[VERSION], headers["Vary"].lower()) == (f"placement {spoken}", VERSION.lower())


def test_an_unknown_version_is_refused_with_the_range(api):
    for version in "1.40", "0.9", "2.0":
        error = api.call("GET", "/", version=version, expect=406).error
        assert (error["min_version"], error["max_version"]) == ("1.0", "1.39")
    for version in "one", "1.2.3", "1":
        api.call("GET", "/", version=version, expect=400)


@pytest.mark.parametrize(
    ("since", "request_line", "before", "after"),
    [
        (1, f"GET /resource_providers/{HOST}/aggregates", 404, 200),
        (2, "GET /resource_classes", 404, 200),
        (5, f"DELETE /resource_providers/{HOST}/inventories", 405, 204),
        (6, "GET /traits", 404, 200),
        (6, f"GET /resource_providers/{HOST}/traits", 404, 200),
        (7, "PUT /resource_classes/CUSTOM_A", 415, 201),
        (9, "GET /usages?project_id=p", 404, 200),
        (10, "GET /allocation_candidates?resources=VCPU:1", 404, 200),
        (13, "POST /allocations", 404, 415),
        (30, "POST /reshaper", 404, 415),
    ],
)
def test_routes_arrive_with_their_versions(api, since, request_line, before, after):
    api.provider(uuid=HOST)
    api.call(*request_line.split(), version=f"1.{since - 1}", expect=before)
    api.call(*request_line.split(), version=f"1.{since}", expect=after)


def test_cache_headers_and_error_codes_arrive_with_their_versions(api):
    old, new = (api.call("GET", "/resource_providers", version=version).headers for version in ("1.14", "1.15"))
    assert "Last-Modified" not in old and new["Last-Modified"].endswith("GMT") and new["Cache-Control"] == "no-cache"
    old, new = (api.call("GET", "/nowhere", version=version, expect=404).error for version in ("1.22", "1.23"))
    assert "code" not in old and new["code"] == "placement.undefined_code"


def test_methods_and_media_types(api):
    assert api.call("DELETE", "/resource_providers", expect=405).headers["Allow"] == "GET, POST"
    api.call("GET", "/resource_providers", headers={"Accept": "text/plain"}, expect=406)
    api.call("GET", "/resource_providers", headers={"Accept": "text/html, */*;q=0.1"}, expect=200)
    for media_type, status in [("text/plain", 415), (None, 400), ("Application/JSON; charset=utf-8", 200)]:
        api.call("POST", "/resource_providers", {"name": "a"}, headers={"Content-Type": media_type}, expect=status)


def test_in_an_error_users_text_stays_text(api):
    page = api.call("GET", "/traits/%3Cb%3E", headers={"Accept": "text/html"}, expect=404)
    assert b"&lt;b&gt;" in page.body and b"<b>" not in page.body
    assert "a\\nb" in api.call("GET", "/traits/a%0Ab", expect=404).error["detail"]


def test_urls_keep_the_prefix(api):
    inner = api.application
    api.application = lambda environ, start: inner(environ | {"SCRIPT_NAME": "/placement"}, start)
    created = api.call("POST", "/resource_providers", {"name": "host", "uuid": HOST}, expect=200)
    assert created.headers["Location"] == f"http://localhost/placement/resource_providers/{HOST}"
    assert all(link["href"].startswith("/placement/resource_providers/") for link in created.json["links"])
    assert api.get("/resource_classes/VCPU")["links"][0]["href"] == "/placement/resource_classes/VCPU"
    assert api.get("/openapi.json")["servers"] == [{"url": "/placement"}]


@pytest.mark.parametrize(("trusted", "base"), [(True, "https://cloud.example/p"), (False, "http://localhost")])
def test_proxy_headers_count_only_when_enabled(make_api, trusted, base):
    api = make_api(oslo_middleware={"enable_proxy_headers_parsing": trusted})
    headers = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "cloud.example", "X-Forwarded-Prefix": "/p"}
    location = api.call("PUT", "/traits/CUSTOM_A", headers=headers, expect=201).headers["Location"]
    assert location == f"{base}/traits/CUSTOM_A"


def test_cors_admits_the_configured_origin_alone(make_api):
    origin, allowed = "https://ui.example", "Access-Control-Allow-Origin"
    api = make_api(cors={"allowed_origin": [origin]})
    asks = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": f"X-Auth-Token,{VERSION}"}
    preflight = api.call("OPTIONS", "/traits/CUSTOM_A", headers={"Origin": origin, "X-Auth-Token": None} | asks)
    assert (preflight.status, preflight.headers[allowed]) == (200, origin)
    assert VERSION in api.call("GET", "/", headers={"Origin": origin}).headers["Access-Control-Expose-Headers"]
    assert allowed not in api.call("GET", "/", headers={"Origin": "https://other.example"}).headers
    assert allowed not in make_api().call("GET", "/", headers={"Origin": origin}).headers


def status_as(api, route, roles, token="someone:project"):
    path = re.sub(r"{\w+}", HOST, route.path)
    return api.call(route.method, path, headers={"X-Auth-Token": token, "X-Roles": roles}).status


def test_only_these_routes_are_public():
    public = {route.path for route in ROUTES if route.rule is None}
    assert public == {"/", "/healthcheck", "/openapi.json", "/ui", "/ui/", "/ui/{name}", "/ui/{folder}/{name}"}


def test_default_policy(api):
    for route in GUARDED:
        assert status_as(api, route, "admin", token=None) == 401, route.path
        assert status_as(api, route, "member") == (200 if route.path == "/identity" else 403), route.path
        assert status_as(api, route, "service") not in (401, 403), route.path
        assert (status_as(api, route, "admin") == 403) == (route.path == "/reshaper"), route.path


def test_a_reader_sees_the_usage_of_their_own_project(api):
    reader = {"X-Auth-Token": "someone:mine", "X-Roles": "reader"}
    for query, status in [("mine", 200), ("yours", 403), ("mine&project_id=yours", 400)]:
        api.call("GET", f"/usages?project_id={query}", headers=reader, expect=status)


def test_a_policy_file_overrides_rules(make_api, tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text('"placement:traits:list": "role:auditor"\n"admin_or_service_api": "role:operator"\n')
    api = make_api(oslo_policy={"policy_file": str(path)})
    for url, admitted in ("/traits", "auditor"), ("/resource_providers", "operator"):
        for role in "auditor", "operator", "admin":
            api.call("GET", url, headers={"X-Roles": role}, expect=200 if role == admitted else 403)
