"""Bindings that are copied from workloads with other amounts, held to the oracle."""

from hypothesis import given, settings

from placement.engine.planners.lookalikes import Lookalikes
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.overlay import totals_of
from placement.engine.state.workloads import Spec, Workload
from placement.model.snapshot import Snapshot
from tests import oracle, strategies
from tests.engine.scheduler.test_ranking import scheduler_on, seeds


@settings(max_examples=400)
@given(seeds)
def test_a_binding_is_given_only_where_the_query_fits_and_it_takes_the_amounts(draw):
    trees, query = draw.choice([strategies.scenario, strategies.extended_scenario])(draw)
    scheduler = scheduler_on(FleetIndex(Snapshot(trees)))
    lookalikes = Lookalikes(scheduler)
    for number in range(4):
        resources = [tuple((name, draw.randint(1, 4)) for name, _ in one.resources) for one in query.groups]
        workload = Workload("", Spec(query.with_resources(resources) if number else query))
        for tree in trees:
            binding = lookalikes.binding(workload, tree, lookalikes.family(workload))
            fits = bool(oracle.anchored_at(tree, trees, workload.spec.query))
            assert bool(binding) == fits or (number and fits)
            if binding:
                assert scheduler.state.fits(workload, binding)
                assert totals_of(binding.takes) == workload.spec.amounts
