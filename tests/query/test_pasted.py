"""The one rule by which the commands and the console find a query in pasted text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from placement.model.errors import Invalid
from placement.query.pasted import Unclear, query_in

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


def readings_of(text):
    with pytest.raises(Unclear) as raised:
        query_in(text)
    assert all(one in raised.value.detail for one in raised.value.extra["readings"])
    return raised.value.extra["readings"]


def assert_read_whole(text, is_doubtful):
    """A last line of nothing but digits may as well be other output."""
    if is_doubtful:
        assert readings_of(text) == [QUERY[:-1], QUERY]
    else:
        assert query_in(text) == QUERY, text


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
        assert_read_whole(text[:at] + line_break + text[at:], is_doubtful=text[at:] == "2")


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
        assert_read_whole(
            frame.format(URL[:at], URL[at:]), is_doubtful=URL[at:] == "2" and frame[-1] in "}|?" and '"' not in frame
        )


@pytest.mark.parametrize("start", ["", "GET http://host/allocation_candidates?"])
@pytest.mark.parametrize("query", ["resources=VCPU:2", "resources=VCPU:2&limit=5", "resources=VCPU:2&member_of=rack=a"])
@pytest.mark.parametrize("line", ["1 of 3 hosts", "200", "200 OK", "1. Try again", "and then it failed"])
def test_the_next_line_never_changes_the_query_unasked(start, query, line):
    assert readings_of(f"{start}{query}\n{line}")[0] == query


@pytest.mark.parametrize(
    ("query", "item"),
    [
        ("resources=VCPU:2", "MEMORY_MB:512"),
        ("resources=VCPU%3A2", "PGPU%3A1"),
        ("resources=VCPU:2", "memory_mb:512"),
        ("resources=VCPU:2&required=HW_A", "!HW_B"),
        ("resources=VCPU:2&member_of=in:zone=a", "zone=b"),
        ("resources=VCPU:2&member_of=in:zone=a", "7d1e6a52-0c1f-4b7e-9a55-3f1f0c2b8e01"),
    ],
)
def test_a_space_that_may_stand_for_a_comma_is_asked_about(query, item):
    assert readings_of(f"GET /allocation_candidates?{query} {item} 200") == [f"{query},{item}", query]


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
        assert "No query found" in error.detail or isinstance(error, Unclear)
