"""Provider trees, with a usage bar for each inventory."""

from collections.abc import Iterator, Mapping, Sequence

from placement.cli.output import terminal
from placement.cli.output.drawing import Document, ascii_only, bar
from placement.model.labels import format_labels
from placement.model.names import DISABLED_TRAIT

_NEARLY_FULL = 0.9


def show(providers: Sequence[Document], most_traits: int | None = None) -> None:
    """`providers` are flat, with the top one first."""
    from placement.cli.output import outline  # rich is slow to load, and most commands draw no tree

    parents = {provider["parent_provider_uuid"] for provider in providers}
    width = max((len(name) for provider in providers for name in provider["inventories"]), default=0)
    trunk = "| " if ascii_only() else "│ "

    def lines(provider: Document) -> Iterator[terminal.Line]:
        margin = trunk if provider["uuid"] in parents else "  "
        yield _title(provider), "bold" if provider is providers[0] else ""
        yield from _cordon(margin, provider.get("cordon"))
        yield from _disabled(margin, provider is providers[0] and DISABLED_TRAIT in provider["traits"])
        if traits := provider["traits"]:
            shown = traits[:most_traits]
            more = f" and {len(traits) - len(shown)} more" if len(shown) < len(traits) else ""
            yield f"{margin}traits: {', '.join(shown)}{more}", ""
        if attributes := provider.get("attributes"):
            yield f"{margin}attributes: {' '.join(f'{key}={value}' for key, value in attributes.items())}", ""
        yield from _usage(margin, provider["inventories"], width)

    nodes = {provider["uuid"]: outline.Outline(outline.label(lines(provider))) for provider in providers}
    for provider in providers[1:]:
        nodes[provider["parent_provider_uuid"]].children.append(nodes[provider["uuid"]])
    nodes[providers[0]["uuid"]].show(ascii_only())


def show_summary(light_tree: Document) -> None:
    terminal.say(_title(light_tree), "bold")
    usage = _usage("  ", light_tree["resources"], max(map(len, light_tree["resources"]), default=0))
    for line in *_cordon("  ", light_tree.get("cordon")), *_disabled("  ", light_tree["disabled"]), *usage:
        terminal.say(*line)


def _title(named: Document) -> str:
    labels = format_labels(named["labels"])
    return f"{named['name']}  ({labels})" if labels else str(named["name"])


def _cordon(margin: str, reason: str | None) -> Iterator[terminal.Line]:
    if reason is not None:
        yield f"{margin}cordoned: {reason}", "red"


def _disabled(margin: str, is_disabled: bool) -> Iterator[terminal.Line]:
    if is_disabled:
        yield f"{margin}disabled: the host has the trait {DISABLED_TRAIT}", "red"


def _usage(margin: str, resources: Mapping[str, Document], width: int) -> Iterator[terminal.Line]:
    for name, held in resources.items():
        used, capacity = held["used"], held["capacity"]
        style = "" if not used or used < _NEARLY_FULL * capacity else "yellow" if used < capacity else "red"
        yield f"{margin}{name:<{width}}  {bar(used, capacity)}  {used:,} / {capacity:,}", style
