"""Spoils well-formed input a little, and mostly within its syntax, so that it reaches the deep parts of a reader."""

import contextlib
import copy
import signal
from urllib.parse import parse_qsl, urlencode

from hypothesis import strategies as st

from placement.model.errors import PlacementError

UUID = "6f1c0d3e-9a4b-4c7d-8e2f-0123456789ab"
ODD_TEXT = [
    *(
        "",
        " ",
        "\0",
        "\n",
        "\t",
        "\x1b",
        "\x85",
        "\xa0",
        "\u2028",
        "\ufeff",
        "\ufffe",
        "\ud800",
        "\U0001f600",
        "\u0130",
    ),
    *("0", "1", "-1", "+1", "01", "1.0", "1.5", "1e3", "1e999", "1_0", "0x", "nan", "\u0661", "\xb2", "65535", "65536"),
    *(str(2**31), str(2**63), "9" * 20, "9" * 400, "9" * 5000, "A" * 256, "0-65535", "0xf...f", "0xffffffff", ",,"),
    *("[", "]", "{", "}", "{0}", "%", "%s", "\\", "'", '"', ":", ",", "=", "&", "!", "in:", "!in:", "<<", "~", "null"),
    *(
        "[1:2]",
        "[0:999999999999999999]",
        "{parent}",
        "CUSTOM_",
        "VCPU",
        "absent",
        UUID,
        f"{{{UUID}",
        f"urn:uuid:{UUID}",
    ),
]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 0.5, -0.0, 1e-320, 1e38, 1e308, 2**31 - 1, 2**31, 2**53 + 1, 2**63, 10**400),
    *(float("nan"), float("inf"), [], {}, [[]], [None], [{}], {"": {}}),
]
_SYNTAX = [
    *(b"\xff", b"\xc3", b"\xef\xbb\xbf", b"\xff\xfe", b"\0", b"\r", b"\t", b"\n", b"  ", b"#", b"\\u", b"\\ud800"),
    *(
        b"&a ",
        b"*a ",
        b"<<: ",
        b"? ",
        b"- ",
        b": ",
        b"!!set ",
        b"!!str ",
        b"!%c0%80 ",
        b"|\n",
        b"---\n",
        b"%TAG ! %c3\n",
    ),
    *(b"[" * 2000, b"{", b"}", b"]", b'"', b"'", b",", b"<", b"&#0;", b"&x;", b"<![CDATA[", b"%", b"%00", b"%ff"),
]
_CPU_SECONDS = 20


def spoiled(samples, spoil):
    """A strategy for copies of the samples, each changed a few times by `spoil(draw, value)`."""

    def make(sample, times, draw):
        value = copy.deepcopy(sample)
        for _ in range(times):
            value = spoil(draw, value)
        return value

    # Hypothesis's own choices lean to the first of everything, and would leave most of a sample untouched.
    times, draws = st.sampled_from([1, 1, 1, 2, 2, 4]), st.randoms(use_true_random=True)
    return st.tuples(st.sampled_from(samples), times, draws).map(lambda drawn: make(*drawn))


def spoil_text(draw, text, neighbours=()):
    start = draw.randint(0, len(text))
    end, odd = draw.randint(start, len(text)), draw.choice(ODD_TEXT)
    return draw.choice(
        [odd, draw.choice(neighbours or [odd]), text + odd, text[:start] + odd + text[end:], text[:start] + text[end:]]
    )


def spoil_bytes(draw, data):
    start = draw.randint(0, len(data))
    end = min(len(data), start + draw.choice([0, 0, 1, 2, 8, 60]))
    middle = draw.choice([b"", data[start:end] * 2, draw.randbytes(1), *draw.choices(_SYNTAX, k=4)])
    return data[:start] + middle + data[end:]


def spoil_document(draw, document):
    """Removes, repeats, renames or replaces one member of parsed JSON, often with another part of the same document."""
    members = list(_members(document))
    if not members:
        return document
    owner, key = draw.choice(members)
    other_owner, other_key = draw.choice(members)
    value, other = owner[key], copy.deepcopy(other_owner[other_key])
    match draw.choice(["remove", "repeat", "graft", "wrap", "odd", "odd", "text", "text"]):
        case "remove":
            del owner[key]
        case "repeat" if isinstance(owner, list):
            owner.append(copy.deepcopy(value))
        case "repeat":
            owner[spoil_text(draw, key, [str(other_key)])] = owner.pop(key) if draw.random() < 0.5 else other
        case "graft":
            owner[key] = other
        case "wrap":
            owner[key] = draw.choice([[value], {str(other_key): value}])
        case "odd":
            owner[key] = copy.deepcopy(draw.choice(ODD_VALUES))
        case "text":
            owner[key] = spoil_text(draw, str(value))
    return document


def _members(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _members(value[key])


def spoil_xml(draw, root):
    elements = list(root.iter())
    element, other = draw.choice(elements), draw.choice(elements)
    name = draw.choice(list(element.attrib) or ["type"])
    match draw.choice(["remove", "graft", "unset", "borrow", "text", "text", "text"]):
        case "remove" if len(element):
            element.remove(draw.choice(list(element)))
        case "graft":
            element.append(copy.deepcopy(other))
        case "unset":
            element.attrib.pop(name, None)
        case "borrow":
            element.attrib.update(draw.sample(list(other.attrib.items()), min(2, len(other.attrib))))
        case _:
            element.set(name, spoil_text(draw, element.get(name, ""), [one.get(name, "") for one in elements]))
    return root


def spoil_query(draw, query):
    pairs = parse_qsl(query, keep_blank_values=True, errors="surrogatepass") or [("", "")]
    index = draw.randrange(len(pairs))
    (key, value), (keys, values) = pairs[index], zip(*pairs, strict=True)
    pairs[index : index + 1] = draw.choice(
        [
            [],
            [(key, value), (key, draw.choice(values))],
            [(key, f"{value},{draw.choice(values)}")],
            [(spoil_text(draw, key, keys), value)],
            [(key, spoil_text(draw, value, values))],
        ]
    )
    return urlencode(pairs, errors="surrogatepass")


class _Hung(BaseException):
    """Not an `Exception`, which the application would catch."""


@contextlib.contextmanager
def no_hang():
    """Counts this process's CPU time, so that a busy machine does not look like a hang."""

    def interrupt(*_):
        raise _Hung

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    except _Hung as hung:
        raise AssertionError(f"No result after {_CPU_SECONDS} s of CPU.") from hung
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def value_or_refusal(read, *arguments):
    """None for a refusal, which must blame the input. Any other exception fails the test."""
    try:
        with no_hang():
            return read(*arguments)
    except PlacementError as error:
        assert error.detail
        assert 400 <= error.status < 500
        return None
