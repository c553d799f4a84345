"""Claims as text."""

from placement.cli.output import constraints, jobs, terminal
from placement.cli.output.allocations import allocation_rows
from placement.client.documents import Claim, ClaimPreview


def show(claim: Claim | ClaimPreview) -> None:
    _facts(claim)
    _allocations(claim)


def show_preview(preview: ClaimPreview) -> None:
    _facts(preview)
    terminal.facts({"score": f"{preview['score']:g}" if "score" in preview else None, "why": preview["why"]})
    _allocations(preview)
    if others := preview["runners_up"]:
        terminal.say()
        rows = [(one["root_provider_name"], f"{one['score']:g}", " ".join(one["preferred"]) or "-") for one in others]
        terminal.table(("RUNNER-UP", "SCORE", "PREFERRED"), rows)


def _facts(claim: Claim | ClaimPreview) -> None:
    terminal.facts(
        {
            "consumer_uuid": claim["consumer_uuid"],
            "host": claim["root_provider_name"],
            **jobs.facts_of(claim),
            "project_id": claim["project_id"],
            "consumer_type": claim["consumer_type"],
            "request": claim["request"],
            **constraints.facts_of(claim),
        }
    )
    for fragment in claim["prefer"]:
        terminal.facts({"prefer": f"{fragment} ({'met' if fragment in claim['preferred'] else 'not met'})"})


def _allocations(claim: Claim | ClaimPreview) -> None:
    if claim["allocations"]:  # the policy may hide them
        terminal.say()
        terminal.table(("PROVIDER", "RESOURCES", "GROUPS"), allocation_rows(claim, claim["provider_names"]))
