"""`placement plan rebalance`: a bounded number of moves that improve the fleet by one goal."""

import argparse
from typing import Literal, get_args

from placement.cli.commands.actions import AddAction
from placement.cli.commands.connecting import connect
from placement.cli.commands.files import read_cluster_file
from placement.cli.commands.options import LABEL_KEYS, Once, add_list, label_keys
from placement.cli.commands.plan_options import add_mode_options, add_move_options, count
from placement.cli.commands.plan_outcome import finish
from placement.cli.commands.plan_question import Question
from placement.cli.output import plans
from placement.client import RebalancePlan
from placement.client.documents import RebalanceGoal
from placement.client.keywords import PlanOptions
from placement.model.errors import Invalid
from placement.query.pasted import query_in

_GOALS = """\
defragment: more of --request or --cluster fit; consolidate: more hosts are empty; balance: the highest load is lower;
repair: nothing is over-full, cordoned or against its constraints"""


def register(action: AddAction) -> None:
    parser = action("rebalance", "find moves that defragment, consolidate, balance or repair the fleet", _rebalance)
    parser.add_argument("goal", choices=get_args(RebalanceGoal), help=_GOALS)
    parser.add_argument("--max-moves", type=count, default=50, metavar="N", help="make at most N moves (default: 50)")
    parser.add_argument("--label", action=Once, metavar="KEY=VALUE", help="only the hosts with this label take part")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--request", action=Once, metavar="QUERY", help="for defragment: a candidates query string")
    what.add_argument("--cluster", action=Once, metavar="FILE", help="for defragment: a cluster file")
    add_list(parser, "--class", "CLASS", "for balance: a class that makes up the load, in place of VCPU and MEMORY_MB")
    safety = parser.add_mutually_exclusive_group()
    safety.add_argument(
        "--survive",
        action=Once,
        type=label_keys,
        metavar=f"host|{LABEL_KEYS}",
        help="keep the fleet able to lose any one host, or any one domain of these label keys, "
        "from wide to narrow, such as zone,rack (default for consolidate: host)",
    )
    safety.add_argument("--no-survive", action="store_true", help="do not check what the fleet could lose")
    add_move_options(parser)
    add_mode_options(parser, can_be_applied=True)


def _rebalance(args: argparse.Namespace) -> int:
    classes = getattr(args, "class")
    if (args.goal == "defragment") == (args.request is None and args.cluster is None):
        raise Invalid("defragment needs --request QUERY or --cluster FILE, and no other goal takes these options.")
    if classes and args.goal != "balance":
        raise Invalid("--class belongs to the goal balance.")
    client = connect(args)
    request = None if args.request is None else query_in(args.request)
    cluster = None if args.cluster is None else read_cluster_file(args.cluster)
    survive: str | list[str] | Literal[False] | None = False if args.no_survive else args.survive

    def make(options: PlanOptions) -> RebalancePlan:
        """A later plan of the same run has only the moves that are left. After --apply it only measures."""
        moves_left = 0 if args.apply and question.steps_taken else max(0, args.max_moves - question.steps_taken)
        return client.plan_rebalance(
            args.goal,
            request=request,
            cluster=cluster,
            classes=classes or None,
            max_moves=moves_left,
            label=args.label,
            survive=survive,
            **options,
        )

    # A server that breaks one of Nova's rules is in no plan until it has been read.
    question: Question[RebalancePlan] = Question(client, args, make, reads_everyone=args.goal == "repair")
    return finish(
        question,
        lambda plan: plans.show_rebalance(plan, args.goal),
        args,
        gain=lambda first, last: plans.gain_made(first, last, args.goal),
    )
