"""`placement candidates`, `explain` and `capacity`: three questions about one query."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.durations import later_moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.refusals import REQUEST_ID
from placement.cli.output import capacity, explanations, terminal
from placement.cli.output.allocations import allocation_rows
from placement.cli.output.drawing import Document
from placement.client import Client
from placement.model.errors import Invalid
from placement.model.names import check_text
from placement.query.pasted import query_in

Parameters = list[tuple[str, str]]

_SHOWN_ON_A_TERMINAL = 50
_MAX_NAME_CALLS = 50
_EXAMPLES = """\
examples:
  placement {0} 'resources=VCPU:4,MEMORY_MB:8192&required=HW_CPU_X86_AVX2'
  placement {0} 'http://controller/placement/allocation_candidates?limit=1000&resources=VCPU%3A4' --format json
"""


def register(subparsers: Any) -> None:
    def command(name: str, summary: str, run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = subparsers.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", epilog=_EXAMPLES.format(name)
        )
        parser.add_argument("query", metavar="QUERY", help="a query string, or a URL or log line that contains a query")
        add_report_format_option(parser)
        add_connection_options(parser)
        parser.set_defaults(run=run)
        return parser

    command("candidates", "list where a request fits, or explain why it fits nowhere", _candidates).add_argument(
        "--limit",
        metavar="N",
        help=f"the most candidates to list (default: the query's limit, or {_SHOWN_ON_A_TERMINAL} on a terminal)",
    )
    command("explain", "explain why a request fits or does not", _explain)
    add = command("capacity", "count how many more such requests fit", _capacity).add_argument
    add("--by", metavar="KEY", help="break the count down by this label, such as zone")
    add(
        "--at",
        type=later_moment,
        metavar="TIME",
        help="answer for a later time, such as 2027-01-05T09:00+01:00, or 8h from now",
    )


def parameters_in(text: str, **overrides: str | None) -> Parameters:
    given = {name: value for name, value in overrides.items() if value is not None}
    pairs = [(name.strip(), value.strip()) for name, value in parse_qsl(query_in(text), keep_blank_values=True)]
    pairs = [pair for pair in pairs if pair[0] not in given] + list(given.items())
    return [(check_text(name), check_text(value)) for name, value in pairs]


def _explain(args: argparse.Namespace) -> int:
    if REQUEST_ID.fullmatch(request_id := args.query.strip()):
        raise Invalid(f"This is a request id, and not a query. To explain it, run `placement refusals {request_id}`.")
    answer = connect(args).explain(urlencode(parameters_in(args.query)))
    (terminal.write_json if args.format == "json" else explanations.show)(answer)
    return 0


def _capacity(args: argparse.Namespace) -> int:
    parameters = parameters_in(args.query, by=args.by, at=args.at)
    answer = connect(args).capacity(urlencode(parameters))
    if args.format == "json":
        terminal.write_json(answer)
        return 0
    capacity.show(answer, dict(parameters).get("by"))
    if not (answer["fits"] or args.at):
        terminal.note("placement explain, with the same query, says why.")
    return 0


def _candidates(args: argparse.Namespace) -> int:
    client, parameters = connect(args), parameters_in(args.query, limit=args.limit)
    shortened = args.format == "text" and sys.stdout.isatty() and "limit" not in dict(parameters)
    answer = client.candidates(urlencode(parameters), limit=_SHOWN_ON_A_TERMINAL if shortened else None)
    requests = answer["allocation_requests"]
    if cause := answer.pop("truncated", None):
        terminal.note(f"The server cut the list short ({cause}); there may be more.", "yellow")
    why_none = {} if requests else {"explanation": client.explain(urlencode(parameters))}
    names = _names(client, answer["provider_summaries"])
    if args.format == "json":
        terminal.write_json({**answer, **why_none, "provider_names": names})
    elif requests:
        rows = [(number, *row) for number, request in enumerate(requests, 1) for row in allocation_rows(request, names)]
        terminal.table(("CANDIDATE", "PROVIDER", "RESOURCES", "GROUPS"), rows)
        if shortened and len(requests) == _SHOWN_ON_A_TERMINAL:
            terminal.note(f"These are the first {_SHOWN_ON_A_TERMINAL}; --limit shows more.")
    else:
        terminal.say("No candidates.")
        explanations.show(why_none["explanation"])
    return 0


def _names(client: Client, summaries: Mapping[str, Document]) -> dict[str, str]:
    """Tree by tree for a few, since the whole fleet may be vast."""
    roots = sorted({summary["root_provider_uuid"] for summary in summaries.values()})
    trees: Sequence[str | None] = roots if len(roots) <= _MAX_NAME_CALLS else [None]
    listed = (one for root in trees for one in client.list_providers(in_tree=root))
    return {one["uuid"]: one["name"] for one in listed if one["uuid"] in summaries}
