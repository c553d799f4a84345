"""Finds the query in what a person pasted. The commands and the console both read by this rule.

It never returns a different query than the person meant. Text that may belong to the query is kept if the parser will
refuse the result. If the text can be read as two valid queries, the error gives both, so that the person can choose.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence

from placement.model.errors import Invalid
from placement.query.parsing import PARAMETER_PATTERN

_KNOWN = re.compile(rf"(?:{PARAMETER_PATTERN}) ?=")
_AMOUNT = r"[A-Z0-9_]{1,255}(?::|%3[Aa])\d"
_SIGNS = [
    re.compile(r"resources[\w-]{0,64} ?="),
    re.compile(rf"(?<![\w-])[\w-]+={_AMOUNT}"),  # misspelt, which the parser can help with
]
_PAIR = re.compile(r"(?<![\w-])[\w-]+=")
_ESCAPES = {r"\u0026": "&", r"\u003d": "=", r"\u003c": "<", r"\u003e": ">", r"\/": "/", "&amp;": "&"}
_SHELL_ESCAPE = re.compile(r"\\(?=[?&=!,])")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*[mK]|[\u200b\u00ad]")
_JSON_LINE_BREAK = re.compile(r"(?:\\r)?\\n")
_MARGIN = re.compile(r"^(?:>|[#|│] |\s)+| [|│]$|\\$")
_ADJACENT_STRINGS = re.compile(r"""(?<=\S)(["'])[ \\+]*\r?\n[ \t+]*\1""")
_CURL_DATA = re.compile(r"""["']?\s(?:-d|--data|--data-urlencode) +["']?(?=[\w-]+=)""")
_NEW_RECORD = re.compile(
    r"$|[\[{]|\d{4}-\d\d-\d\d[T ]|\d+(\.\d+){3} |[A-Z][a-z]{2} +\d+ \d\d:|[a-z]+: |https?://|HTTP/"
    r"|(GET|DEBUG|INFO|WARNING|ERROR|-d|--data|--data-urlencode) "
)
_CLOSER = re.compile(r"""["”'`#<>\\]""")
_BRACKET = re.compile(r"[][(){}]")
_LIST_ITEM = re.compile(rf"{_AMOUNT}|!?[A-Z0-9]*_\w+(?:[,&]|$)")
_MORE_OF_A_QUERY = re.compile(rf"&[\w-]+=|(?:,|%2[Cc]){_AMOUNT}")
_DIGITS_BUT_NO_STATUS = re.compile(r"(?![1-5]\d\d\b)\d+$")
_UUID = r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
_RESOURCE_OR_TRAIT = re.compile(r"[A-Za-z]\w*_\w+(?::|%3[Aa])\d|[A-Z]\w*(?::|%3[Aa])\d|(?:!|%21)?[A-Z0-9]*_[A-Z0-9]")
_AGGREGATE = re.compile(rf"{_UUID}|(?!status=)[\w.-]+(?:=|%3[Dd])")
_OPEN_END = re.compile(r"(?:[&=,:!%]|%\w|%3[AaDd]|%2[Cc1])$")
_PUNCTUATION = re.compile("[&=,:%]")


class Unclear(Invalid):
    """The text can be read as several queries."""

    def __init__(self, *readings: str) -> None:
        choices = " or ".join(f"'{one}'" for one in readings)
        detail = f"It is not clear where the query ends. Give only the query that you mean: {choices}."
        super().__init__(detail, extra={"readings": list(readings)})


def query_in(text: str) -> str:
    """Returns the query in a text, or raises `Invalid` if there is none or it is unclear.

    Only the query is taken from a URL: the token must not follow whatever was pasted to another host.
    """
    lines = _lines_of(text)
    query = _read(lines)
    if shorter := _without_doubtful_line(lines, query):
        raise Unclear(shorter, query)
    return query


def _without_doubtful_line(lines: Sequence[str], query: str) -> str | None:
    """Returns the query without its last line, if that line may be other text and not the rest of a wrapped query."""

    def up_to(count: int) -> str:
        try:
            return _read(lines[:count])
        except Invalid:
            return ""

    last = bisect_left(range(1, len(lines)), True, key=lambda count: up_to(count) == query)
    shorter = up_to(last)
    if not shorter or not query.startswith(shorter) or _OPEN_END.search(shorter) or re.search(f"{_UUID}$", query):
        return None
    added = query.removeprefix(shorter)
    if added.startswith(" ") or _PUNCTUATION.search(added):
        return None
    rest_of_line = lines[last].partition(added)[2]
    if _CLOSER.match(rest_of_line) or rest_of_line.startswith(" HTTP/"):
        return None
    # One more letter makes a name that the server does not know. One more digit makes another valid amount.
    return shorter if added.isdigit() or " " in lines[last] else None


def _read(lines: Sequence[str]) -> str:
    whole = _joined(lines)
    if _KNOWN.match(whole) and "?" not in whole:
        query = whole.replace("\n", "")
    elif (start := _start(whole)) is not None:
        query = _up_to_its_end(whole[start:])
    else:
        raise Invalid(
            "No query found. Give a query such as resources=VCPU:4, or a URL or log line that contains a query."
        )
    return _tidied(query)


def _tidied(query: str) -> str:
    pairs = ("=".join(part.strip() for part in pair.split("=", 1)) for pair in query.split("&"))
    return ",".join(part.strip() for part in "&".join(filter(None, pairs)).split(","))


def _lines_of(text: str) -> list[str]:
    """Returns the lines without the margins that a mail, a comment or a table gave them."""
    text = _ADJACENT_STRINGS.sub("", _JSON_LINE_BREAK.sub("\n", _INVISIBLE.sub("", text)))
    return [_MARGIN.sub("", line.strip()).strip() for line in text.strip().splitlines()]


def _joined(lines: Sequence[str]) -> str:
    """Joins lines that a terminal, a mail or a program's source broke, and undoes escapes of JSON, HTML and shells."""
    whole = "".join(f"\n{line}" if _NEW_RECORD.match(line) else line for line in lines).strip()
    for escape, character in _ESCAPES.items():
        whole = whole.replace(escape, character)
    return _CURL_DATA.sub("&", _SHELL_ESCAPE.sub("", whole))


def _start(text: str) -> int | None:
    sign = next(filter(None, (pattern.search(text) for pattern in _SIGNS)), None)
    if sign is None:
        return None
    before = text[: sign.start()]
    opening = max(map(before.rfind, '?"\n')) + 1
    lead = before[opening:]
    if before[:opening].endswith("?") and (" " not in lead.strip() or _PAIR.match(lead.lstrip())):
        return opening
    if lead.rstrip().endswith("&") and (first := _PAIR.search(lead)):
        return opening + first.start()
    return sign.start()


def _up_to_its_end(text: str) -> str:
    words = _inside_brackets(_CLOSER.split(text, maxsplit=1)[0]).split()
    kept: list[str] = []
    takes_any_of, first_gap = False, 0
    for word in words:
        if kept and not _goes_on(kept[-1], word, takes_any_of):
            if not (_RESOURCE_OR_TRAIT.match(word) or (takes_any_of and _AGGREGATE.match(word))):
                break
            first_gap = first_gap or len(kept)
            kept.append("" if kept[-1].endswith(",") else ",")
        kept.append(word)
        takes_any_of = "in:" in word.rpartition("&")[2] or (takes_any_of and "&" not in word)
    query = " ".join(kept).rstrip(".,;")
    if first_gap:  # a space may stand for a comma
        raise Unclear(_tidied(query), _tidied(" ".join(kept[:first_gap]).rstrip(".,;")))
    return query


def _goes_on(last: str, word: str, takes_any_of: bool) -> bool:
    """Whether a word after a space is still part of the query."""
    if last.endswith(("&", "=")) or word.startswith(("&", ",", "=")) or _KNOWN.match(word):
        return True
    if last.endswith(",") and (_LIST_ITEM.match(word) or (takes_any_of and not word.startswith("status"))):
        return True
    if last[-1].isdigit() and _DIGITS_BUT_NO_STATUS.match(word):  # a line break that became a space
        return True
    return "?" not in word and bool(_MORE_OF_A_QUERY.search(word))


def _inside_brackets(text: str) -> str:
    """Up to the first bracket that closes one from before the query."""
    depth = 0
    for bracket in _BRACKET.finditer(text):
        depth += 1 if bracket[0] in "([{" else -1
        if depth < 0:
            return text[: bracket.start()]
    return text
