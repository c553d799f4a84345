"""Kinds of option that several commands share."""

import argparse
from typing import Any

LABEL_KEYS = "KEY[,KEY...]"


class Once(argparse.Action):
    """Refuses a second use, which would silently replace the first while the answer would seem to cover both."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            advice = "; separate several keys by commas, from wide to narrow" if self.type is label_keys else ""
            parser.error(f"{flag} may be given only once{advice}")
        setattr(namespace, self.dest, value)


def add_list(parser: Any, flag: str, metavar: str, meaning: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{meaning} (repeatable)")


def add_label_keys(parser: Any, flag: str, meaning: str) -> None:
    """Adds an option that names failure domains."""
    parser.add_argument(flag, action=Once, type=label_keys, metavar=LABEL_KEYS, help=meaning)


def label_keys(text: str) -> str | list[str]:
    """Returns the `label` field for `rack`, or for keys from wide to narrow such as `zone,rack`."""
    keys = [key.strip() for key in text.split(",")]
    return keys if len(keys) > 1 else keys[0]
