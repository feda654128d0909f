"""`make install` uses the pins on whatever Python the user has, such as Debian 12's 3.11.2."""

from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from support.needs import ROOT


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
def test_each_pin_installs_on_every_python_that_it_applies_to(python):
    installed = {canonicalize_name(each.name): each for each in distributions()}
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    needs = {
        pin.name: SpecifierSet(found.metadata.get("Requires-Python", ""))
        for pin in pins
        if (found := installed.get(canonicalize_name(pin.name))) and found.version in pin.specifier
        if not pin.marker or pin.marker.evaluate({"python_full_version": python})
    }
    assert needs
    assert [name for name, versions in needs.items() if python not in versions] == []
