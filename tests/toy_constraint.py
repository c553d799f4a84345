"""Adds a constraint, and runs it through every way of placing or moving. Its argument is a database's URL.

It is a program of its own, because the API builds its schemas from `BY_FIELD` when it is first imported.
"""

import sys

from placement.engine.constraints import BY_FIELD
from placement.engine.constraints.constraint import StatedConstraint
from placement.engine.integer_program import UNLIMITED
from placement.model import schema


class Ration(StatedConstraint):
    """All hosts whose names start with one of the `letters` have at most one member between them."""

    field = "ration"
    schema = schema.record({"key": schema.EXTERNAL_ID, "letters": schema.TEXT})

    def domain(self, host):
        return host.root.name[0] in self.stated["letters"]

    def most(self, domain):
        return 1 if domain else UNLIMITED


if __name__ == "__main__":
    BY_FIELD[Ration.field] = Ration
    from tests.harness import local_api
    from tests.services.plans.test_every_constraint import Case, check_stated

    check_stated(local_api(sys.argv[1]), Case({"ration": {"key": "k", "letters": "bf"}}, ("far",), violation="ration"))
