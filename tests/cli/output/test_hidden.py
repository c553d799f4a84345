"""What the commands print when the policy hides providers."""

from placement.cli.output import claims, consumers, groups
from tests import tenants
from tests.tenants import MEMBER, MEMBERS_PLACE, OWN


def test_answers_without_providers_are_printed(make_api, tmp_path, capsys):
    api = tenants.under_policy(make_api, tmp_path, MEMBERS_PLACE)
    host = {"name": "h1", "labels": {"zone": "a"}, "inventories": {"VCPU": 8}}
    api.call("POST", "/fleet", {"providers": [host]}, expect=200)
    api.claim(api.candidates("resources=VCPU:2")[0], **OWN)

    def printed(show, document):
        show(document)
        return capsys.readouterr().out

    def dry_run(path, body):
        return api.call("POST", f"{path}?dry_run=true", body, headers=MEMBER, expect=200).json

    request = {"request": "resources=VCPU:1"}
    group = {"name": "g", "node_count": 1, "spread": {"label": "zone"}, **request}
    cluster = {"name": "c", "within": ["zone"], "node_groups": [group]}
    assert printed(consumers.show, api.get("/consumers", headers=MEMBER)["consumers"]).endswith("\tVCPU:2\n")
    assert printed(claims.show_preview, dry_run("/claims", request)).endswith("A host has room.\n")
    assert printed(groups.show, dry_run("/node_groups", group)).endswith("(hidden)\t-\t-\t(new)\n")
    assert "zone=(hidden)" in printed(groups.show_cluster, dry_run("/clusters", cluster))
