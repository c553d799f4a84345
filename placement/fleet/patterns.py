"""Provider names as documents write them: with ranges, `{parent}` and backslash escapes."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placement.model.errors import Invalid
from placement.model.names import MAX_PROVIDER_NAME_LENGTH, check_text

PARENT = "{parent}"

_SPECIAL = re.compile(r"[\\\[{]")
_MEANT_TO_EXPAND = re.compile(r"\[ *[0-9]+ *(:|-|\.\.) *[0-9]+ *\]|\{(parent|name|[0-9]+\.\.[0-9]+)\}")
_TOKEN = re.compile(
    r"\\(?P<escaped>[\\\[\]{}])"
    r"|\[ *(?P<first>[0-9]{1,18}) *: *(?P<last>[0-9]{1,18}) *\]"
    r"|(?P<parent>\{parent\})"
    r"|(?P<stray>[\[{])"
    r"|(?P<literal>.[^\\\[{]*)",
    re.DOTALL,
)


def escape_name(name: str) -> str:
    """The pattern that stands for exactly this name."""
    return _SPECIAL.sub(r"\\\g<0>", name)


def check_name_length(name: str) -> str:
    if len(name) > MAX_PROVIDER_NAME_LENGTH:
        raise Invalid(f"The name {name[:80]!r}... is longer than {MAX_PROVIDER_NAME_LENGTH} characters.")
    return name


def looks_like_pattern(text: str) -> bool:
    """Whether `text` has what a name would expand, or what is likely meant to: `[1:4]`, `[1-4]`, `{parent}`."""
    return bool(_MEANT_TO_EXPAND.search(text))


class NamePattern(NamedTuple):
    text: str
    template: str
    """For `str.format`, with one positional field for each range."""
    ranges: Sequence[range] = ()
    uses_parent: bool = False

    @property
    def size(self) -> int:
        return math.prod(map(len, self.ranges))

    def names(self, parent: str | None) -> Iterator[str]:
        for numbers in itertools.product(*self.ranges):
            yield self.template.format(*numbers, parent=parent)


def parse_pattern(text: str) -> NamePattern:
    """A bracket or brace that means nothing is refused, since `gpu[1-4]` is more likely a slip than a name."""
    template, ranges, uses_parent = "", [], False
    for token in _TOKEN.finditer(check_text(text)):
        if token["stray"] == "[":
            raise Invalid(f"{text!r} has a [ that starts no range. Write a range as [01:40], or \\[ for a bracket.")
        if token["stray"]:
            raise Invalid(f"{text!r} has a {{ that does not start {PARENT}. Write \\{{ for a brace.")
        if token["parent"]:
            template += PARENT
            uses_parent = True
        elif token["first"]:
            ranges.append(_numbers(token["first"], token["last"]))
            template += f"{{:0{len(token['first'])}d}}"
        else:
            template += (token["escaped"] or token["literal"]).replace("{", "{{").replace("}", "}}")
    return NamePattern(text, template, ranges, uses_parent)


def _numbers(first: str, last: str) -> range:
    if int(first) > int(last):
        raise Invalid(f"The range [{first}:{last}] runs backwards.")
    if last.startswith("0") and len(last) != len(first):
        raise Invalid(f"The two ends of the range [{first}:{last}] are padded to different widths.")
    return range(int(first), int(last) + 1)
