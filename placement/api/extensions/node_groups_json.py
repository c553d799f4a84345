"""Node groups as JSON, and the schemas of that."""

import contextlib
from collections.abc import Iterator
from typing import Any

from placement.api.access.sight import Sight
from placement.api.extensions.node_groups_input import FIELDS
from placement.api.extensions.shared import allocations_view
from placement.api.http import answers
from placement.api.http.insight_json import explanation_view
from placement.model import attributes, schema
from placement.model.constraints import Violation
from placement.model.labels import KEY_PATTERN, Label
from placement.model.names import NAME_PATTERN
from placement.model.node_groups import GroupState, Member
from placement.model.tree import attributes_in
from placement.services.node_groups.members import GroupPage
from placement.services.node_groups.shortfall import Shortfall

_MEMBER = schema.record(
    {
        "consumer_uuid": schema.seldom_null(schema.UUID),
        "root_provider_uuid": schema.seldom_null(schema.UUID),
        "root_provider_name": schema.seldom_null(schema.TEXT),
        "domain": schema.nullable(schema.TEXT),
        "allocations": answers.ALLOCATION_REQUEST["properties"]["allocations"],
        "mappings": {**answers.MAPPINGS, "minProperties": 0},
        "provider_attributes": attributes.BY_PROVIDER,
    },
    title="Member",
)
WITHIN = schema.nullable(
    schema.record({"label": schema.TEXT, "value": schema.seldom_null(schema.TEXT)}, title="Domain")
)
VIOLATIONS = schema.array(schema.record(dict.fromkeys(Violation._fields, schema.TEXT), title="Violation"))
GROUP = schema.record(
    {
        "uuid": schema.seldom_null(schema.UUID),
        "generation": schema.seldom_null(schema.INTEGER),
        **FIELDS,
        "domains": schema.array(schema.TEXT),
        "within": WITHIN,
        "within_labels": schema.keyed(KEY_PATTERN, schema.nullable(schema.TEXT)),
        "missing": schema.INTEGER,
        "violations": VIOLATIONS,
        "members": schema.array(_MEMBER),
    },
    title="NodeGroup",
)
_COUNTS = dict.fromkeys(["node_groups", "node_count", "members"], schema.INTEGER)
PAGE = schema.record(
    {
        "node_groups": schema.array(GROUP),
        "totals": schema.record(
            _COUNTS | {"resources": schema.keyed(NAME_PATTERN, schema.INTEGER)}, title="NodeGroupTotals"
        ),
        "next_marker": schema.nullable(schema.UUID),
    },
)


def group_view(sight: Sight, state: GroupState) -> dict[str, Any]:
    group, members, violations = sight.group(state)
    return {
        "uuid": group.uuid,
        "generation": group.generation,
        **{name: getattr(group, name) for name in FIELDS},
        "spread": group.spread.given,
        "domains": group.domains,
        "within": _within_view(group.within[0]) if group.within else None,
        "within_labels": {key: value or None for key, value in group.within},
        "missing": state.missing,
        "violations": [violation._asdict() for violation in violations],
        "members": list(map(_member_view, members)),
    }


def page_view(sight: Sight, page: GroupPage) -> dict[str, Any]:
    totals = {
        "node_groups": page.total_groups,
        "node_count": page.total_node_count,
        "members": page.total_usage.consumers,
        "resources": page.total_usage.amounts,
    }
    groups = [group_view(sight, state) for state in page.groups]
    return {"node_groups": groups, "totals": totals, "next_marker": page.next_marker}


def _within_view(within: Label) -> dict[str, str | None]:
    return {"label": within.key, "value": within.value or None}


@contextlib.contextmanager
def shortfalls_shown() -> Iterator[None]:
    """Adds each domain's report to a `Shortfall` that is raised inside."""
    try:
        yield
    except Shortfall as error:
        error.extra = {**error.extra, **_shortfall_view(error)}
        raise


def _shortfall_view(error: Shortfall) -> dict[str, Any]:
    return {
        "shortfall": sum(report.shortfall for report in error.reports),
        "domains": [
            report._asdict() | {"explanation": report.explanation and explanation_view(report.explanation)}
            for report in error.reports
        ],
    }


def _member_view(member: Member) -> dict[str, Any]:
    named = {member.root_uuid, *member.allocations, *(one for served in member.mappings.values() for one in served)}
    return {
        "consumer_uuid": member.consumer_uuid or None,
        "root_provider_uuid": member.root_uuid or None,
        "root_provider_name": member.root_name if member.root_uuid else None,
        "domain": member.domain,
        "allocations": allocations_view(member.allocations),
        "mappings": member.mappings,
        "provider_attributes": attributes_in(member.trees, named),
    }
