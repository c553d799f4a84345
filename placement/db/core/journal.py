"""What a write has changed so far. The functions that change rows tell it, and `history` makes events of it."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from contextvars import ContextVar
from typing import NamedTuple

from placement.model.events import Actor, Facts, Noun

_NOBODY = Actor()
_actor = ContextVar("actor", default=_NOBODY)


@contextlib.contextmanager
def acting(actor: Actor) -> Iterator[None]:
    """Writes made meanwhile are recorded as this actor's."""
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)


def current_actor() -> Actor:
    return _actor.get()


class State(NamedTuple):
    """A subject at one moment."""

    facts: Facts
    trees: Collection[str] = ()
    names: Mapping[str, str] = {}


class Entry(NamedTuple):
    before: State | None
    after: State | None
    verb: str | None
    """For a change that is more than "created", "updated" or "deleted"."""


class Journal:
    __slots__ = ("actors", "entries", "times", "watched_providers")

    def __init__(self) -> None:
        self.entries: dict[tuple[Noun, str], Entry] = {}
        self.times: dict[tuple[Noun, str], int] = {}
        """When a change really happened, if that was before this write."""
        self.actors: dict[str, Actor] = {}
        """By subject, who asked for a change that shares this write with the changes of others."""
        self.watched_providers: set[int] = set()
        """The ids of providers whose earlier state has been noted. Their later one is read once, at the end."""

    def note(
        self, noun: Noun, subject: str, before: State | None, after: State | None, verb: str | None = None
    ) -> None:
        """Of several notes on one subject, the first says how it began and the last how it ended."""
        first = self.entries.get((noun, subject))
        self.entries[noun, subject] = Entry(first.before if first else before, after, verb)
