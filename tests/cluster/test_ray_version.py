import sys
import tomllib
from types import SimpleNamespace

import pytest

from markethall.cluster.ray_runtime.private_names import TESTED_RAY, check_version
from markethall.results.errors import InputError
from support.needs import ROOT


@pytest.mark.parametrize("version", ["2.62.0", "2.610.0", "3.0.0"])
def test_an_untested_ray_is_refused(monkeypatch, version):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(__version__=version))
    with pytest.raises(InputError, match=f"Ray {version} is installed"):
        check_version()


def test_the_package_asks_for_the_ray_that_was_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"ray~={TESTED_RAY}.0" in project["dependencies"]
