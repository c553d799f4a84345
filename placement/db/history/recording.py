"""Turns a write's journal into events. Every write passes here before its commit."""

import typing
from collections import defaultdict

import sqlalchemy as sa

from placement.db.core.clock import NOW
from placement.db.core.journal import Entry, current_actor
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Transaction
from placement.db.history import rows
from placement.db.store import watching
from placement.db.tables import events
from placement.model.events import Actor, Change, Facts, Noun

_APPEND = Prepared(events.insert().inline().values(time=sa.func.coalesce(sa.bindparam("at", type_=sa.BigInteger), NOW)))
_RANKS = {noun: rank for rank, noun in enumerate(typing.get_args(Noun))}


def record(tx: Transaction) -> None:
    """It runs under the write's locks, so of two changes to one subject the earlier gets the lower id."""
    watching.note_outcome(tx)
    entries = sorted(tx.journal.entries.items(), key=lambda item: _RANKS[item[0][0]])
    journal, usual = tx.journal, current_actor()
    by_origin: defaultdict[tuple[int | None, Actor], list[Change]] = defaultdict(list)
    for (noun, subject), entry in entries:
        if change := _change(noun, subject, entry):
            by_origin[journal.times.get((noun, subject)), journal.actors.get(subject, usual)].append(change)
    appended = [
        {"size": size, "changes": text, "at": time, **actor._asdict()}
        for (time, actor), changes in by_origin.items()
        for size, text in rows.encoded(changes)
    ]
    tx.run_each(_APPEND, appended)


def _change(noun: Noun, subject: str, entry: Entry) -> Change | None:
    old, new, verb = entry
    if old is None or new is None:
        if (only := old or new) is None:
            return None
        kind = f"{noun}.{verb or ('deleted' if old else 'created')}"
        return Change(kind, subject, old and old.facts, new and new.facts, only.trees, only.names)
    before, after = old.facts, new.facts
    if before == after:
        return None
    if noun == "provider":  # whose traits alone can take kilobytes
        before, after = _differing(before, after), _differing(after, before)
        if after.keys() == {"cordon"}:
            verb = "uncordoned" if after["cordon"] is None else "cordoned"
    trees = sorted({*old.trees, *new.trees})
    return Change(f"{noun}.{verb or 'updated'}", subject, before, after, trees, {**old.names, **new.names})


def _differing(facts: Facts, other: Facts) -> Facts:
    return {name: value for name, value in facts.items() if other[name] != value}
