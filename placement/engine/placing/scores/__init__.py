"""Scores say which host, and which providers in it, a claim should take. Each is a file here and a line below."""

from collections.abc import Mapping

from placement.engine.placing.scores.least_allocated import LeastAllocated
from placement.engine.placing.scores.least_stranded import LeastStranded
from placement.engine.placing.scores.most_allocated import MostAllocated
from placement.engine.placing.scores.score import Score

BY_STRATEGY: Mapping[str, type[Score]] = {"spread": LeastAllocated, "pack": MostAllocated, "fit": LeastStranded}
