"""`placement tree`: draws provider trees with their usage."""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.hosts import name_hint
from placement.cli.output import provider_trees, terminal
from placement.cli.output.allocations import amounts
from placement.cli.output.drawing import Document
from placement.client import Client
from placement.model.errors import NotFound
from placement.model.names import canonical_uuid, check_text

_TRAITS_IN_A_LISTING = 4
_DESCRIPTION = "Draw a provider's tree, with the pools that the tree can use. Without a provider, draw every tree."
_EXAMPLES = """\
examples:
  placement tree gpu-a01
  placement tree gpu-a01 --consumers
  placement tree --root-label zone=a --summary
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("tree", help="draw provider trees", description=_DESCRIPTION, epilog=_EXAMPLES)
    parser.add_argument("name", metavar="NAME", nargs="?", help="the name or UUID of any provider of the tree")
    for flag, which in (
        ("--root-label", "hosts with this label"),
        ("--label", "trees where any provider has this label"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="KEY=VALUE", help=f"only {which}")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--summary", action="store_true", help="sum each class over the tree")
    form.add_argument("--consumers", action="store_true", help="list who holds what on the tree's providers")
    add_report_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    client = connect(args)
    named = args.name is not None
    trees: Iterable[Document] = [_find(client, args)] if named else _listed(client, args)
    if args.consumers:
        trees = ({**tree, "consumers": _consumers(client, tree)} for tree in trees)
    if args.format == "json":
        found = list(trees)
        terminal.write_json(found[0] if named else {"provider_trees": found})
        return 0
    drawn = 0
    for drawn, tree in enumerate(trees, 1):
        if drawn > 1:
            terminal.say()
        if args.summary:
            provider_trees.show_summary(tree)
        else:
            _draw(tree, in_full=named)
    if not drawn:
        terminal.note("No trees found.")
    return 0


def _draw(tree: Document, in_full: bool) -> None:
    provider_trees.show(tree["providers"], None if in_full else _TRAITS_IN_A_LISTING)
    if pools := tree["shared_pools"]:
        terminal.say(f"shared pools: {', '.join(pool['name'] for pool in pools)}")
    for pool in pools if in_full else ():
        terminal.say()
        provider_trees.show([pool])
    if "consumers" in tree:
        terminal.say()
        terminal.table(("CONSUMER", "PROVIDER", "RESOURCES"), _holdings(tree))


def _consumers(client: Client, tree: Document) -> dict[str, dict[str, Document]]:
    """By consumer and provider, the amounts held in this tree."""
    own = [one["uuid"] for one in tree["providers"]]
    return {
        one["uuid"]: {uuid: one["allocations"][uuid]["resources"] for uuid in own if uuid in one["allocations"]}
        for one in client.iter_consumers(in_tree=tree["root_provider_uuid"])
    }


def _holdings(tree: Document) -> Iterator[tuple[str, str, str]]:
    names = {one["uuid"]: one["name"] for one in tree["providers"]}
    for consumer, held in tree["consumers"].items():
        yield from ((consumer, names[uuid], amounts(by_class)) for uuid, by_class in held.items())


def _listed(client: Client, args: argparse.Namespace, name: str | None = None) -> Iterator[Document]:
    labels, root_labels = list(map(check_text, args.label)), list(map(check_text, args.root_label))
    trees = client.iter_light_trees if args.summary else client.iter_trees
    return trees(name=name, labels=labels, root_labels=root_labels)


def _find(client: Client, args: argparse.Namespace) -> Document:
    """A name may look like a UUID, so names are tried first."""
    name = check_text(args.name)
    found = next(_listed(client, args, name), None)
    if not found and (uuid := canonical_uuid(name)):
        found = next(_listed(client, args, client.get_provider(uuid)["name"]), None)
    if not found:
        labels = args.root_label + args.label
        where = f" in a tree with {', '.join(labels)}" if labels else ""
        raise NotFound(f"No provider is named {name!r}{where}.{'' if labels else name_hint(client, name)}")
    return found
