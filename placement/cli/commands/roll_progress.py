"""Keeps the progress of a roll in the service, so that any later run finds it.

A host that has had its turn has a label until the roll ends. A host whose turn it is has the roll's cordon.
"""

import contextlib
from collections.abc import Collection

from placement.client import Client, NotFound

LABEL_KEY = "rolled"
REASON = "rolling upgrade"


class Progress:
    def __init__(self, client: Client, label: str | None) -> None:
        """With a `label`, only the hosts that have it take part."""
        self._client = client
        trees = [one for one in client.iter_light_trees(root_labels=[label] if label else []) if not one["is_pool"]]
        self.names = {one["root_provider_uuid"]: one["name"] for one in trees}
        self.done = {one["root_provider_uuid"] for one in trees if one["labels"].get(LABEL_KEY) == "yes"}

    def cordon(self, hosts: Collection[str]) -> None:
        """A host that is cordoned already keeps that cordon, also after its turn."""
        for uuid in set(hosts) - {one["provider_uuid"] for one in self._client.list_cordons()}:
            self._client.add_cordon(uuid, REASON)

    def finish(self, hosts: Collection[str]) -> None:
        """Notes that these hosts are done, and lifts the roll's cordon from every host that is."""
        self._edit(hosts, labels={LABEL_KEY: "yes"})
        self.done.update(hosts)
        for cordon in self._client.list_cordons():
            if cordon["provider_uuid"] in self.done and cordon["reason"] == REASON:
                with contextlib.suppress(NotFound):
                    self._client.remove_cordon(cordon["provider_uuid"])

    def forget(self) -> None:
        """Takes the labels away, so that the next roll begins anew."""
        self._edit(self.done, remove={"labels": [LABEL_KEY]})
        self.done = set()

    def _edit(self, hosts: Collection[str], **fields: object) -> None:
        if hosts:
            self._client.apply_fleet({"edits": [{"uuid": uuid, "optional": True, **fields} for uuid in sorted(hosts)]})
