"""Follows stored parents, which in a damaged database may form a cycle."""

from collections.abc import Callable, Container, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def walk_up(
    start: Key, parent_of: Callable[[Key], Key | None], settled: Container[Key] = ()
) -> tuple[list[Key], Key | None]:
    """`start` and its ancestors, upwards, and what the walk stopped before.

    That is None above a root, a member of the path on a cycle, or else one of `settled`.
    A caller that settles each path visits each provider once.
    """
    path: dict[Key, None] = {}
    above: Key | None = start
    while above is not None and above not in settled and above not in path:
        path[above] = None
        above = parent_of(above)
    return list(path), above
