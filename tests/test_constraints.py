"""`make install` pins every requirement, at a release that pyproject.toml allows."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_pins_are_up_to_date():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    # An option or an address, which would tie the file to one registry, does not parse or has no version.
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all([each.operator for each in pin.specifier] == ["=="] for pin in pins)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            name = canonicalize_name(wanted.name)
            versions = [each.version for pin in pins if pin.name == name for each in pin.specifier]
            assert versions and all(each in wanted.specifier for each in versions), (
                f"{wanted}: run `make lock`"
            )
