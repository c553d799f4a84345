"""Parts of messages that quote names or users' text."""

import difflib
from collections.abc import Iterable, Sequence


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that names the known word closest to `word`, or two that tie. Empty if none is close."""
    typed, by_essence = _essence(word), {_essence(one): one for one in reversed(list(known))}

    def likeness(other: str) -> float:
        """Letters in order and letters in any order, so that two swapped letters beat one that is wrong."""
        matcher = difflib.SequenceMatcher(None, other, typed)
        return matcher.ratio() + matcher.quick_ratio()

    close = difflib.get_close_matches(typed, list(by_essence), n=10, cutoff=0.75)
    most = max(map(likeness, close), default=0)
    best = sorted(by_essence[one] for one in close if likeness(one) == most)
    return f" Did you mean {' or '.join(best[:2])}?" if best else ""


def _essence(word: str) -> str:
    """With their prefix, all short custom names would look alike."""
    return word.lower().removeprefix("custom_")


def instead(query: str, verdict: str) -> str:
    """Returns a sentence that offers a suggested query. The query comes last, so that it is easy to copy."""
    return f"This request would fit {'instead' if verdict == 'fits' else 'if other work ended'}: {query}"


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def printable(text: str) -> str:
    """One line that cannot move the cursor, change colours or reorder what is shown."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
