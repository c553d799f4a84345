"""Has Nova migrate one server, and judges the outcome by the migration's record.

After a failed live migration the server looks as it did before, so only the record tells. No host is ever forced.
"""

import contextlib
import threading

from placement.client import Client, ClientError, Conflict, Unavailable
from placement.nova.mobility import Kind
from placement.nova.pacing import SETTLING_SECONDS, Clock, Outcome
from placement.nova.reading import Reader
from placement.nova.records import SUCCEEDED, UNCONFIRMED, Migration, Server


class Migrator:
    def __init__(self, client: Client, nova: Reader, timeout: float, abandoned: threading.Event) -> None:
        """Watches each migration for `timeout` seconds, or until `abandoned` is set."""
        self._client, self._nova, self._timeout, self._abandoned = client, nova, timeout, abandoned

    def move(self, planned: Server, target: str, kind: Kind) -> Outcome:
        """`target` is a compute service. The server is read again, since it may have been started meanwhile."""
        uuid, now = planned.uuid, self._nova.fresh_server(planned.uuid)
        if (
            not now
            or now.task
            or (now.host, now.state, now.is_stopped) != (planned.host, planned.state, planned.is_stopped)
        ):
            return Outcome("changed", "the server has changed in Nova since the plan was made")
        earlier, request_id = {one.uuid for one in self._nova.migrations(instance_uuid=uuid)}, None
        try:
            if kind == "live":
                request_id = self._nova.api.act(uuid, "os-migrateLive", {"host": target, "block_migration": "auto"})
            else:
                request_id = self._nova.api.act(uuid, "migrate", {"host": target})
        except Unavailable:
            pass  # The answer is lost, but a record will show whether the request arrived.
        except ClientError as error:
            return Outcome("failed", str(error))
        if not (record := self._new_record(uuid, earlier)):
            return Outcome("unknown", self._cause(uuid, request_id) or "Nova has made no record of the migration")
        return self.follow(record, request_id)

    def follow(self, record: Migration, request_id: str | None = None) -> Outcome:
        """Waits for a migration of ours to end, and confirms it if it is cold."""
        clock = Clock(self._timeout, self._abandoned)
        while not record.has_ended:
            with contextlib.suppress(Unavailable, Conflict):  # Nova may be restarting, or confirming by itself.
                server = self._nova.fresh_server(record.server)
                if not server:
                    return Outcome("changed", "the server was deleted during its migration")
                if (record.status, record.kind, server.state) == (UNCONFIRMED, "migration", "resized"):
                    self._nova.api.act(record.server, "confirmResize")
            if not clock.waits():
                return Outcome("unknown", f"its migration {record.uuid} has not ended, and is {record.status}")
            with contextlib.suppress(Unavailable):
                listed = self._nova.migrations(instance_uuid=record.server)
                record = next((one for one in listed if one.uuid == record.uuid), record)
        self._settle(record)
        if record.status in SUCCEEDED:
            return Outcome("moved")
        cause = self._cause(record.server, request_id)
        migration = f"{record.uuid} (request {request_id})" if request_id else record.uuid
        detail = f"its migration {migration} ended as {record.status}{': ' if cause else ''}{cause}"
        return Outcome("failed", detail, request_id)

    def unconfirmed(self) -> list[Migration]:
        """Returns the cold migrations that this user began and has not confirmed."""
        listed = self._nova.migrations(status=UNCONFIRMED, migration_type="migration")
        return [one for one in listed if one.user_id == self._nova.api.user_id]

    def _new_record(self, uuid: str, earlier: set[str]) -> Migration | None:
        clock = Clock(min(self._timeout, SETTLING_SECONDS), self._abandoned)
        while clock.waits():
            with contextlib.suppress(Unavailable):
                for record in self._nova.migrations(instance_uuid=uuid):
                    if record.uuid not in earlier:
                        return record
        return None

    def _settle(self, record: Migration) -> None:
        """Waits until Nova has given up the record's room and the server's task, which follows the record's end."""
        clock = Clock(min(self._timeout, SETTLING_SECONDS), self._abandoned)
        while True:
            with contextlib.suppress(Unavailable):
                server = self._nova.fresh_server(record.server)
                is_busy = server and (server.task or server.state == "resized")
                if not is_busy and not self._client.find_consumer(record.uuid):
                    return
            if not clock.waits():
                return

    def _cause(self, uuid: str, request_id: str | None) -> str:
        """Returns what the events of Nova's action say went wrong, or else ""."""
        with contextlib.suppress(ClientError):
            path = f"/servers/{uuid}/os-instance-actions/{request_id}"
            events = self._nova.api.get(path)["instanceAction"].get("events", ()) if request_id else ()
            return next((" ".join(one["details"].split()) for one in events if one.get("details")), "")
        return ""
