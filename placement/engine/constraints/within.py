"""`within`: workloads stay on hosts that have certain labels."""

from collections.abc import Iterable, Iterator

from placement.engine.constraints.constraint import Constraint, host_names
from placement.engine.integer_program import UNLIMITED
from placement.model.constraints import Violation
from placement.model.topology import Domain, Topology
from placement.model.tree import Tree


class Within(Constraint):
    """Admits the hosts of one domain. The domain None is the hosts that lack the label."""

    field = "within"

    def __init__(self, name: str, topology: Topology, only: Domain, hosts: Iterable[Tree] = ()) -> None:
        super().__init__(name, topology, hosts)
        self._only = only

    def most(self, domain: Domain) -> int:
        return UNLIMITED if domain == self._only else 0

    def violations(self) -> Iterator[Violation]:
        if strays := [host for host in +self.hosts if not self.admits(host)]:
            place = self.topology.in_words(str(self._only)) if self._only else f"the hosts without {self.topology}"
            yield Violation(self.field, "within", f"Members are outside {place}, on {host_names(strays)}.")


class Labelled(Constraint):
    """Admits any host that has the topology's labels."""

    field = "label"

    def most(self, domain: Domain) -> int:
        return 0 if domain is None else UNLIMITED

    def objection(self, host: Tree) -> str:
        return f"lacks the label {self.topology}"

    def violations(self) -> Iterator[Violation]:
        if self.excess():
            detail = f"{host_names(+self.hosts)} lacks the label {self.topology}, which {self.name} needs."
            yield Violation(self.field, "labelled", detail)
