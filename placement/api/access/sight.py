"""Decides what a caller is shown, in answers, events, errors and hints.

A route's own rule says whose consumers, claims and groups exist for the caller. What those would tell of the fleet is
shown only if the policy also admits the caller to a route that tells it. The exception is where the caller's project
has placed something through our routes.
"""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from placement.api.access.auth import Identity
from placement.api.access.policy import Policy
from placement.db.store.consumer_states import PLACED
from placement.model.claims import ClaimState
from placement.model.constraints import Violation
from placement.model.errors import Invalid, NoRoom
from placement.model.events import Change, Facts
from placement.model.names import STANDARD_CLASSES, STANDARD_TRAITS
from placement.model.node_groups import GroupState, Member, NotAdmitted
from placement.model.phrases import instead
from placement.model.records import Owner, Planned, Visible
from placement.model.refusals import Cause
from placement.model.reservations import NoWindow
from placement.services.consumers import Listed

_NO_PROJECT = ""
"""No project has this id, so a listing that keeps to it is empty."""
_EXPLAIN = "allocation_candidates:explain"
_HINT = re.compile(r" (?:Did you mean (\w+(?: or \w+)?\?)?|The values of ).*", re.DOTALL)
"""A hint ends the message that it is part of."""
_OWN_REFUSAL_FIELDS = ("node_group", "shortfall", "truncated", "verdict")
_VERDICTS = {
    "full": "there is no room for the request now, but it would fit if other work ended",
    "impossible": "the request would not fit even if all other work ended",
}
_RULES_OF_EVENTS = {"aggregate": "aggregates:list", "trait": "traits:list", "resource_class": "resource_classes:list"}


class Sight:
    """What one caller may see. The methods that take a thing return it without the parts that are hidden."""

    def __init__(self, policy: Policy, identity: Identity | None) -> None:
        self._policy, self._identity = policy, identity

    def may(self, rule: str) -> bool:
        return self._identity is not None and self._policy.allows(rule, self._identity)

    @functools.cached_property
    def providers(self) -> bool:
        """Whether the caller may know every provider's name and UUID."""
        return self.may("resource_providers:list") or self.may("provider_trees:list")

    @functools.cached_property
    def labels(self) -> bool:
        """Whether the caller may know which labels exist."""
        return self.may("aggregates:list") or self.may("provider_trees:list")

    def owners(self, rule: str) -> Visible:
        """Returns a test of whether what an owner has exists for the caller."""
        who = self._identity
        return functools.cache(lambda owner: who is not None and self._policy.allows(rule, who, owner._asdict()))

    def all_owners(self, rule: str) -> bool:
        return self._identity is not None and self._policy.allows(rule, self._identity, {})

    def project(self, rule: str, caller: Owner, named: str | None) -> str | None:
        """Returns the project that a listing keeps to, or None for all projects."""
        if self.all_owners(rule):
            return named
        if named and not self.owners(rule)(caller._replace(project_id=named)):
            return _NO_PROJECT
        return named or caller.project_id

    def consumer(self, listed: Listed, groups: Visible) -> Listed:
        """`groups` says whose node groups exist for the caller."""
        if listed.group and not (groups(listed.group.owner) or listed.group.owner == listed.consumer.owner):
            listed = listed._replace(group=None)
        return listed if self.providers or listed.is_placed else listed._replace(hosts=[], allocations={}, names={})

    def unplaced_claim(self, state: ClaimState) -> ClaimState:
        """Hides the providers of a claim that is only a dry run."""
        if self.providers:
            return state
        return state._replace(now=Planned("", {}, {}, state.now.preferred), provider_names={}, provider_attributes={})

    def inherited_claim(self, state: ClaimState) -> ClaimState:
        """Hides what another project asked for, and where that was placed."""
        if self.all_owners("claims:show"):
            return state
        claim = state.claim._replace(request="", stated={"strategy": state.claim.stated.get("strategy")})
        state = state._replace(claim=claim, now=state.now._replace(preferred=()))
        return self.unplaced_claim(state)

    def group(self, state: GroupState) -> GroupState:
        """Hides the providers of members that a dry run only planned, and the labels' values where no member is."""
        group, members, violations = state
        if not self.providers:
            members = [one if one.consumer_uuid else _nowhere(one) for one in members]
        if not self.labels:
            placed = [one for one in members if one.consumer_uuid]
            known = {*(group.spread.values or ()), *(one.domain for one in placed)}
            members = [one if one.domain in known else one._replace(domain=None) for one in members]
            within = group.within if placed else [label._replace(value="") for label in group.within]
            group = replace(group, domains=[one for one in group.domains if one in known], within=within)
        return GroupState(group, members, self.violations(violations))

    def violations(self, violations: Sequence[Violation]) -> list[Violation]:
        """Of the rules that a group's members break, only the skew names a domain that may have none of them."""
        uneven = "The members are spread less evenly than spread.max_skew allows."
        return [
            one._replace(detail=uneven) if one.rule == "max_skew" and not self.labels else one for one in violations
        ]

    def consumer_violations(self, violations: Sequence[Violation]) -> list[Violation]:
        """Hides the hosts that the violations of any consumer name."""
        hidden = "The policy hides the details from this token."
        return [one if self.providers and self.labels else one._replace(detail=hidden) for one in violations]

    def cause(self, cause: Cause) -> Cause:
        """Hides all of a recorded refusal's cause but its verdict."""
        if not (self.may(_EXPLAIN) and self.labels):
            return Cause(cause.verdict)
        return cause._replace(explanation=cause.explanation and self.explanation(cause.explanation))

    def explanation(self, view: Mapping[str, Any]) -> dict[str, Any]:
        """Takes the reservations that do not exist for the caller out of an explanation's JSON."""
        visible, named = self.owners("reservations:show"), view.get("reservations", ())
        hidden = [one["uuid"] for one in named if not visible(Owner(one["project_id"], one["user_id"]))]
        notes = [note for note in view["notes"] if not any(uuid in note for uuid in hidden)]
        notes += ["Room where the request would fit is reserved for another project."] if hidden else []
        return {**view, "notes": notes, "reservations": [one for one in named if one["uuid"] not in hidden]}

    def change(self, change: Change, owners: Visible | None) -> Change | None:
        """Returns an event's change as the caller sees it, or None. `owners` is None for one who sees all projects."""
        noun = change.kind.partition(".")[0]
        if noun not in ("consumer", "node_group", "job", "quota", "reservation"):
            is_shown = self.providers if noun in ("provider", "history") else self.may(_RULES_OF_EVENTS[noun])
            return change if is_shown and owners is None else None
        before, after = (self._facts(facts, owners) for facts in (change.before, change.after))
        if before == after:
            return None
        kind, trees = change.kind, change.trees
        if (before is None, after is None) != (change.before is None, change.after is None):
            # A consumer that passes to another project ends for the one, and begins for the other.
            kind, trees = f"{noun}.{'deleted' if before else 'created'}", ()
        sides = [facts for facts in (before, after) if facts]
        shown = {change.subject, *(uuid for facts in sides for uuid in facts.get("allocations", ()))}
        names = {uuid: name for uuid, name in change.names.items() if uuid in shown}
        is_located = self.providers or all(facts.keys().isdisjoint(["resources", "constraints"]) for facts in sides)
        return Change(kind, change.subject, before, after, trees if is_located else (), names)

    def _facts(self, facts: Facts | None, owners: Visible | None) -> Facts | None:
        if facts is None or (owners and not owners(Owner(facts["project_id"], facts.get("user_id", "")))):
            return None
        shown = {name: value for name, value in facts.items() if name != PLACED}
        if "allocations" in facts and not (self.providers or facts.get(PLACED)):
            totals = sum((Counter(one["resources"]) for one in facts["allocations"].values()), Counter[str]())
            shown.update(allocations={}, resources=dict(totals))
        if "constraints" in facts and not self.providers:
            shown["constraints"] = dict.fromkeys(facts["constraints"], "hidden")
        if "domains" in facts and not self.labels:
            shown["domains"] = facts["spread"].get("values", [])
        return shown

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Takes what is hidden out of the errors of placing a claim, a group or a cluster."""
        try:
            with self.hints():
                yield
        except NoRoom as error:
            if isinstance(error, NoWindow):  # which names nothing but what was asked for, and a time
                raise
            if not self.may(_EXPLAIN) or ("domains" in error.extra and not self.labels):
                error.detail = _without_reason(error)
                error.extra = {name: error.extra[name] for name in _OWN_REFUSAL_FIELDS if name in error.extra}
            elif "explanation" in error.extra:
                error.extra = {**error.extra, "explanation": self.explanation(error.extra["explanation"])}
            raise

    @contextlib.contextmanager
    def hints(self) -> Iterator[None]:
        """Takes the hints that name hidden things out of the errors that are raised inside."""
        try:
            yield
        except NotAdmitted as error:
            raise NotAdmitted(
                [
                    one if one.rule == "unknown_field" else one._replace(detail=self._hinted(one.detail))
                    for one in error.violations
                ]
            ) from None
        except Invalid as error:
            error.detail = self._hinted(error.detail)
            raise

    def _hinted(self, message: str) -> str:
        """Cuts a message before its hint, unless the caller may list all that a hint can name."""
        hint = _HINT.search(message)
        if not hint or (self.labels and self.may("traits:list") and self.may("resource_classes:list")):
            return message
        words = (hint[1] or "").removesuffix("?").split(" or ")
        is_standard = all(word in STANDARD_CLASSES or word in STANDARD_TRAITS for word in words)
        return message[: hint.end(1) if is_standard else hint.start()]


def _without_reason(error: NoRoom) -> str:
    """Returns a refusal's verdict in words, and a rewritten query. That names only what the caller has named."""
    outcome = _VERDICTS.get(error.extra.get("verdict", ""), "the request finds no room")
    better = error.extra.get("explanation", {}).get("suggestions", ())
    advice = f" {instead(better[0]['query'], better[0]['verdict'])}" if better else ""
    return f"Nothing was claimed: {outcome}. The policy hides the details from this token.{advice}"


def _nowhere(member: Member) -> Member:
    return member._replace(root_uuid="", root_name="", allocations={}, mappings={}, hosts={})
