"""Reads and writes YAML through libyaml's events.

Working on events keeps every scalar as the text that was typed (`01` and `no` included), bounds depth and aliases
before anything recurses, and is several times as fast as PyYAML's constructor and representer.
"""

import functools
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import yaml

from placement.fleet.limits import DocumentLimits
from placement.model.errors import PastLimit
from placement.model.provider_spec import Place

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq"))}
_MERGE_KEY = "<<"
_VALUE_OVERHEAD = 16
"""Bytes that a value counts for beside its text, so that aliases of empty values are bounded too."""
_LONGEST_INLINE = 4


class LinedDict(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class LinedList(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


def place_of(container: Any, key: Any, outer: Place) -> Place:
    """The place of `container[key]`, given the place of the container."""
    line = container.lines[key] if isinstance(container, LinedDict | LinedList) else None
    path = f"{outer.path}[{key}]" if isinstance(key, int) else f"{outer.path}.{key[:80]}".removeprefix(".")
    return Place(outer.source, line, path)


def parse_yaml(data: bytes, source: str, limits: DocumentLimits) -> list[Any]:
    """Every document that is not empty, as mappings, lists, text and None."""
    try:
        return _Builder(data, source, limits).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        hint = _syntax_hint(data, line)
        raise Place(source, line).error(f"Malformed YAML: {error.problem}{context}.{hint}") from None
    except yaml.reader.ReaderError as error:
        place = Place(source, data.count(b"\n", 0, error.position) + 1)
        raise place.error(f"Malformed YAML: {error.reason}. Save the file as UTF-8 text.") from None
    except UnicodeDecodeError:
        raise Place(source).error("Malformed YAML: the %-escapes of a tag are not UTF-8.") from None


def _syntax_hint(data: bytes, line: int | None) -> str:
    lines = data.splitlines()[:line] if line else []
    text = b"".join(lines[-1:])
    # libyaml notices a key that was swallowed this way only on the next line.
    if "\N{NO-BREAK SPACE}".encode() in b"".join(lines[-2:]):
        return " Replace the no-break space on this line or the one before with an ordinary space."
    if text.startswith(b"```"):
        return " Remove the Markdown fence."
    if b"\t" in text:
        return " Indent with spaces, not tabs."
    if b"name:" in text and (b"{parent}" in text or b"[" in text):
        return " Put a name that has {parent} or a range in quotes."
    return ""


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    def __init__(self, data: bytes, source: str, limits: DocumentLimits) -> None:
        self._next_event: Any = yaml.CSafeLoader(data).get_event
        self._source = source
        self._limits = limits
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0
        self._aliased_size = 0
        self._deepest = 0

    def documents(self) -> list[Any]:
        documents = []
        while (event := self._next_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                documents.append(self._value(self._next_event(), 0))
        return [document for document in documents if document is not None]

    def _place(self, event: Any) -> Place:
        return Place(self._source, event.start_mark.line + 1)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag not in _TAGS:
            raise self._place(event).error(f"The YAML tag {event.tag[:80]!r} is not supported.")
        if event.anchor is None:
            return self._content(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _content(self, event: Any, depth: int) -> Any:
        self._size += _VALUE_OVERHEAD
        if type(event) is yaml.ScalarEvent:
            self._size += len(event.value)
            return None if event.value in _NULLS and event.implicit[0] else event.value
        self._reach(event, depth + 1)
        return self._mapping(depth + 1) if type(event) is yaml.MappingStartEvent else self._list(depth + 1)

    def _reach(self, event: Any, depth: int) -> None:
        if depth > self._limits.max_nesting:
            raise self._place(event).error(self._limits.too_deep, PastLimit)
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._place(event).error(
                f"No anchor &{event.anchor[:80]} is defined before this alias. "
                "An alias cannot be inside its own anchor."
            )
        value, size, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._size += size
        self._aliased_size += size
        if self._aliased_size > self._limits.max_bytes:
            raise self._place(event).error(f"Aliases expand to more than {self._limits.max_bytes:,} bytes.", PastLimit)
        return value

    def _list(self, depth: int) -> LinedList:
        items = LinedList()
        items.lines = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> LinedDict:
        members = LinedDict()
        members.lines = {}
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._place(event).error("A key must be text.")
            if key in members:
                cause = f"The key {key[:80]!r} appears twice in one mapping, first on line {members.lines[key]}."
                raise self._place(event).error(cause)
            members.lines[key] = event.start_mark.line + 1
            members[key] = self._value(self._next_event(), depth)
        if _MERGE_KEY in members:
            self._merge(members)
        return members

    def _merge(self, members: LinedDict) -> None:
        merged = members.pop(_MERGE_KEY)
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, LinedDict):
                raise Place(self._source, members.lines[_MERGE_KEY]).error("<< takes a mapping or a list of mappings.")
            for key, value in defaults.items():
                members.setdefault(key, value)
                members.lines.setdefault(key, defaults.lines[key])


def dump_yaml(document: Any, aliased: Collection[str] = ()) -> str:
    """Under the keys in `aliased`, a value that has been written before is written as an alias."""
    start = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    events = [*start, *_events(document, aliased, {}), yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    text: str = yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=-1)
    return text


def _events(
    value: Any, aliased: Collection[str], anchors: dict[str, str], anchor: str | None = None
) -> Iterator[yaml.Event]:
    if isinstance(value, dict):
        inline = "name" not in value and _is_short(value.values())
        yield yaml.MappingStartEvent(anchor, None, True, flow_style=inline)
        for key, member in value.items():
            yield _scalar(key)
            if key not in aliased:
                yield from _events(member, aliased, anchors)
            elif (text := repr(member)) in anchors:
                yield yaml.AliasEvent(anchors[text])
            else:
                yield from _events(member, (), anchors, anchors.setdefault(text, f"a{len(anchors)}"))
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(anchor, None, True, flow_style=_is_short(value))
        for item in value:
            yield from _events(item, aliased, anchors)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _is_short(values: Any) -> bool:
    return len(values) <= _LONGEST_INLINE and not any(isinstance(value, dict | list) for value in values)


@functools.lru_cache(4096, typed=True)
def _scalar(value: Any) -> yaml.ScalarEvent:
    """Text is quoted wherever any YAML reader could take it for something else."""
    if isinstance(value, str):
        plain = value[:1].isalpha() and value.lower() not in {
            "y",
            "n",
            "yes",
            "no",
            "on",
            "off",
            "true",
            "false",
            "null",
        }
        return yaml.ScalarEvent(None, None, (plain, True), value)
    return yaml.ScalarEvent(None, None, (True, False), yaml.representer.SafeRepresenter().represent_data(value).value)
