"""Constraints say which hosts a workload may share with others. Each kind is one file in this package.

Placing, plans, the integer program, the commit and `violations` all use the same object. A constraint that a consumer
can state has a line in `BY_FIELD`, and the API then accepts and stores that field.

To add one, subclass `StatedConstraint`: give it a `field` and a `schema`, and override `most`, with `domain` if labels
do not divide the hosts as you need. Add it to `BY_FIELD`, and run tools/generate.py. `apart.py` is an example, and
`services/constraints.py` finds the members and makes the objects.
"""

from collections.abc import Mapping

from placement.engine.constraints.apart import Apart
from placement.engine.constraints.constraint import StatedConstraint
from placement.engine.constraints.together import Together

BY_FIELD: Mapping[str, type[StatedConstraint]] = {"apart": Apart, "together": Together}
