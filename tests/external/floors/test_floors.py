"""A resolver passes over a floor that cannot be installed, so the tests would prove nothing about it."""

from importlib import metadata

from packaging.requirements import Requirement
from packaging.version import Version


def test_every_dependency_is_at_its_declared_floor():
    requirements = [Requirement(line) for line in metadata.requires("placement-engine")]
    floors = {
        one.name: Version(bound.version) for one in requirements for bound in one.specifier if bound.operator == ">="
    }
    assert {one.name: Version(metadata.version(one.name)) for one in requirements} == floors
