"""A scrape of the flat fleet, summed by zone: what it costs at first, and after a few changes."""

import statistics

import fleets
import rig
from stage import OURS, Stage
from workloads import BY_NAME

_FLAT = BY_NAME["flat"]
_CLAIMS = 100


def measure(stage: Stage) -> None:
    with stage.rivals(_FLAT) as (_, ours, _):
        url = ours.database_url
    with rig.serve(OURS, url, "[metrics]\nlabel_keys = zone\n") as server:
        for number in range(3):
            server.timed("PUT", f"/aggregates/{fleets.zone(number)}", {"label": f"zone={number}"})

        def scrape_after(claims: int) -> float:
            for _ in range(claims):
                server.timed("POST", "/claims", {"request": _FLAT.query([], stage.draw)})
            return server.timed("GET", "/metrics")[0]

        first = scrape_after(0)
        idle, busy = (statistics.median(scrape_after(claims) for _ in range(stage.rounds)) for claims in (0, _CLAIMS))
    print(f"a scrape: {first:.0f} ms at first, {idle:.1f} ms unchanged, {busy:.1f} ms after {_CLAIMS} claims")
