"""Scores say which host, and which providers in it, a claim should take. Each is a file here and a line below."""

from collections.abc import Mapping

from placement.engine.scoring.least_allocated import LeastAllocated
from placement.engine.scoring.least_stranded import LeastStranded
from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.scoring.score import Score

BY_STRATEGY: Mapping[str, type[Score]] = {"spread": LeastAllocated, "pack": MostAllocated, "fit": LeastStranded}
