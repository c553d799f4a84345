"""Times placement-engine beside OpenStack Placement: same data, same database server, gunicorn, over loopback HTTP.

Parts: the workloads by name (flat, flat-zone, ...), deciding, order, refusals, plans, defragment, rebalance, busy,
service, serving, answers, loading, scrape, hard, growth, waiting, reserving, unlike, costs, throughput, with
--traces packing, and with --log replay. Run nothing else meanwhile.
"""

import fnmatch
import sys
from pathlib import Path

import busy
import candidates
import chart
import costs
import deciding
import extensions
import monitoring
import ordering
import packing
import planning
import rebalancing
import replay
import reserving
import rig
import scaling
import service
import serving
import throughput
import unlike
import waiting
from stage import Stage
from workloads import WORKLOADS

PARTS = {
    "deciding": deciding.measure,
    "order": ordering.measure_order,
    "refusals": ordering.measure_refusals,
    "plans": planning.measure,
    "defragment": rebalancing.measure_defragment,
    "rebalance": rebalancing.measure_large,
    "busy": busy.measure,
    "service": service.measure,
    "serving": serving.measure,
    "answers": extensions.measure_answers,
    "loading": extensions.measure_loading,
    "scrape": monitoring.measure,
    "hard": scaling.measure_hard_queries,
    "growth": scaling.measure_growth,
    "waiting": waiting.measure,
    "reserving": reserving.measure,
    "unlike": unlike.measure,
    "costs": costs.measure,
}


def main() -> int:
    parser = rig.arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of hosts")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chart", type=Path, help="write the workloads' ratios to this SVG file")
    parser.add_argument("--traces", type=Path, help="a folder of GPU workloads, as packing.py describes")
    parser.add_argument("--strategy", default="fit", help="for packing")
    parser.add_argument("--log", type=Path, help="a batch queue's log, as replay.py describes")
    parser.add_argument("--kubernetes", type=Path, help="a folder with etcd, kube-apiserver and kube-scheduler")
    args = parser.parse_args()

    def chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in args.only.split(","))

    with Stage(args.db, args.rounds, args.scale, args.seed) as stage:
        ratios = candidates.measure(stage, [workload for workload in WORKLOADS if chosen(workload.name)])
        for name in filter(chosen, PARTS):
            print(f"\n{name}", flush=True)
            PARTS[name](stage)
        if chosen("throughput"):
            print("\nthroughput", flush=True)
            throughput.measure(stage, args.kubernetes)
        if args.traces and chosen("packing"):
            print("\npacking", flush=True)
            packing.measure(stage, args.traces, args.strategy)
        if args.log and chosen("replay"):
            print("\nreplay", flush=True)
            replay.measure(stage, args.log)
    if args.chart:
        args.chart.write_text(chart.draw(ratios, args.db))
    print(f"\n{stage.targets - len(stage.missed)}/{stage.targets} targets met on {args.db}", *stage.missed, sep="; ")
    return 1 if stage.missed else 0


if __name__ == "__main__":
    sys.exit(main())
