"""A plan that can be asked for again and again, under Nova's rules if the command has a cloud."""

import argparse
import os
import shlex
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from placement.cli.commands import nova_steps
from placement.cli.commands.connecting import read_nova
from placement.cli.commands.plan_options import plan_options
from placement.cli.output import terminal
from placement.client import Client, ClientError
from placement.client.documents import Move
from placement.client.keywords import PlanOptions
from placement.nova.plan_entries import entries

if TYPE_CHECKING:
    from placement.nova.planning import Planner

Answer = TypeVar("Answer", bound=Mapping[str, Any])
Other = TypeVar("Other", bound=Mapping[str, Any])


class Question(Generic[Answer]):
    def __init__(
        self,
        client: Client,
        args: argparse.Namespace,
        make: Callable[[PlanOptions], Answer],
        after_failure: bool = False,
        reads_everyone: bool = False,
        options: PlanOptions | None = None,
    ) -> None:
        """`make` asks the server once. With `after_failure`, the plan is about hosts that have failed."""
        self.client, self.options, self._make, self._args = client, options or plan_options(args), make, args
        self.steps_taken = 0
        """How many steps of its answers this run has written or carried out."""
        self.nova: Planner | None = None
        self._knows_nova_is_unread: bool = args.no_nova
        """Whether the operator has asked for a plan without Nova, or has been told of it."""
        if reader := None if args.no_nova else read_nova(args):
            from placement.nova import planning

            may_reboot = getattr(args, "allow_reboot", False)
            self.nova = planning.Planner(client, reader, may_reboot, after_failure, reads_everyone)

    def afresh(self, make: Callable[[PlanOptions], Other]) -> "Question[Other]":
        """Returns another question with the same options, for which Nova is read anew."""
        question = Question(self.client, self._args, make, options=self.options)
        question._knows_nova_is_unread = self._knows_nova_is_unread
        return question

    def ask(self, options: PlanOptions | None = None) -> Answer:
        """`options` take the place of the command line's."""
        options = options or self.options
        try:
            with terminal.progress("Planning"):
                answer = self.nova.plan(self._make, options) if self.nova else self._make(options)
        except ClientError as error:
            if "service" in error.error:
                error.detail = f"{error.detail.rstrip('.')}. To plan without Nova's rules, add --no-nova."
            raise
        if not (self.nova or self._knows_nova_is_unread) and any(map(nova_steps.owns, _moves(answer))):
            self._knows_nova_is_unread = True
            terminal.note(_nova_was_not_asked(), "yellow")
        return answer


def _moves(answer: Mapping[str, Any]) -> list[Move]:
    return cast(list[Move], entries(answer, "moves"))


def _nova_was_not_asked() -> str:
    cloud = os.environ.get("OS_CLOUD")
    ignored = " OS_CLOUD is ignored when --url or PLACEMENT_URL is given." if cloud else ""
    return (
        f"Nova was not asked, so this plan may have moves that Nova would refuse.{ignored} "
        f"To ask Nova, add --os-cloud {shlex.quote(cloud or 'NAME')}. To hide this note, add --no-nova."
    )
