"""The one rule by which the commands and the console find a query in pasted text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from placement.model.errors import Invalid
from placement.query.pasted import query_in

QUERY = "limit=5&resources=VCPU:4,MEMORY_MB:999999&required=!HW_A,HW_B&member_of=in:zone=a,zone=b&resources1=PGPU%3A12"
URL = f"https://controller:8778/placement/allocation_candidates?{QUERY}"
FRAMES = [
    "{}",
    "<{}>",
    "({})",
    "[the query]({})",
    "`{}`",
    "“{}”",
    "\x1b[32mGET {}\x1b[0m",
    "GET {} 200 12ms",
    "Why? See {}.",
    "{}, status=200",
    "{} status: 200 len: 53",
    "{}#top",
    "level=info limit=9 url={} took=3ms",
    '10.0.0.1 "GET {} HTTP/1.1" 200',
    "curl -H 'X-Auth-Token: t' \\\n  '{}' | jq",
    "GET /resource_providers?name=a\nGET {}",
    "{}\n2026-05-01 22:00:00 INFO the next line",
    "{}\n\nRegards",
]


@pytest.mark.parametrize("frame", FRAMES)
def test_a_url_is_found_in_its_surroundings(frame):
    assert query_in(frame.format(URL)) == QUERY


@pytest.mark.parametrize(
    "frame", ["{}", " ?{}\n", "'{}'", "placement explain '{}' --format json", '{{"request": "{}"}}']
)
def test_a_query_needs_no_url(frame):
    assert query_in(frame.format(QUERY)) == QUERY


@pytest.mark.parametrize("text", [QUERY, URL, f'INFO "GET {URL}" status: 200'])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "  \n    ", "\\\n"])
def test_a_line_may_be_wrapped_anywhere(text, line_break):
    for at in range(text.index(QUERY), text.index(QUERY) + len(QUERY)):
        assert query_in(text[:at] + line_break + text[at:]) == QUERY, at


@pytest.mark.parametrize(
    "frame",
    [
        "> {}\n> {}",
        "They wrote:\n> > {}\n> > {}\n\nWhy?",
        "# {}\n# {}",
        "| {} |\n| {} |",
        '{{"message": "GET {}\\n{}"}}',
        'url = ("{}"\n       "{}")',
        "curl '{}'\\\n'{}'",
    ],
)
def test_what_stands_between_wrapped_lines_ends_nothing(frame):
    for at in range(URL.index(QUERY), len(URL)):
        assert query_in(frame.format(URL[:at], URL[at:])) == QUERY, at


def test_a_shells_escapes():
    assert query_in("curl " + URL.translate({ord(sign): f"\\{sign}" for sign in "?&=!,"})) == QUERY


@pytest.mark.parametrize("option", [" -d {}", " \\\n  --data-urlencode '{}'"])
def test_the_parameters_of_curl(option):
    options = "".join(map(option.format, QUERY.split("&")))
    assert query_in(f"curl -G http://host/allocation_candidates{options}") == QUERY


@pytest.mark.parametrize("escapes", [{}, {"&": r"\u0026", "/": r"\/"}, {"&": "&amp;"}])
def test_a_line_of_json(escapes):
    line = json.dumps({"message": f'"GET {URL}" status: 200', "level": "INFO"})
    assert query_in(line.translate(str.maketrans(escapes))) == QUERY


def test_spaces_beside_separators_end_nothing():
    assert query_in(URL.replace(",", ", ").replace("&", " & ")) == QUERY


@pytest.mark.parametrize(
    "query",
    [
        "resorces=VCPU:1",
        "required=HW_A",
        "resources=VCPU:1&root_member_of=room=Hall (east) #2",
        "unknown=1&resources=VCPU:1",
    ],
)
def test_what_the_parser_should_judge_is_kept(query):
    assert query_in(query) == query


@pytest.mark.parametrize("rest", ["99&required=HW_A", "required=HW_A", "9999", "200,DISK_GB:5"])
@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_a_stray_gap_does_not_drop_the_rest(rest, gap):
    assert query_in(f"/allocation_candidates?resources=VCPU:99{gap}{rest}").endswith(rest)


@pytest.mark.parametrize(
    "text", ["", " \n", "Does it fit?", "status=200 len=53", "http://host/resource_providers?name=a"]
)
def test_text_without_a_query(text):
    with pytest.raises(Invalid, match="No query found"):
        query_in(text)


@given(st.lists(st.sampled_from([*"?&=, \n\"'()<>\\#", "resources", "VCPU:1", "in:", "a"])).map("".join))
def test_any_text_gives_one_line_or_a_refusal(text):
    try:
        assert "\n" not in query_in(text)
    except Invalid as error:
        assert "No query found" in error.detail
