"""A worker whose SQLite file loses its name acknowledges no write to it."""

import contextlib

import pytest

from placement.db.repair import backup
from placement.services import schema
from tests import harness


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_file_that_is_deleted_or_replaced_is_not_used_again(tmp_path, is_replaced):
    url = f"sqlite:///{tmp_path}/live.db"
    with contextlib.closing(harness.open_database(url)) as manager:
        schema.sync(manager)
    api = harness.local_api(url)
    with contextlib.closing(api.database):
        api.provider(VCPU=1)
        backup.copy(api.database.writer.url, tmp_path / "backup.db")
        for path in tmp_path.glob("live.db*"):
            path.unlink()
        if is_replaced:
            (tmp_path / "backup.db").rename(tmp_path / "live.db")
        assert "Restart" in api.call("POST", "/resource_providers", {"name": "lost"}, expect=503).error["detail"]
        api.call("GET", "/healthcheck", expect=503)
