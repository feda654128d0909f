"""Guards for tests that need something from the machine."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    """Skip for want of a program, except under CI, which installs them all."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def shared(relative):
    """A file of the outside data that the project may not ship, kept beside the checkout.

    A test skips where there is no such data at all. Under CI, data that is there must be complete.
    """
    folder = ROOT.parent / "shared"
    path = folder / relative
    if not folder.exists():
        pytest.skip("the outside data in ../shared is absent")
    if not path.exists():
        missing(f"the outside data is incomplete: it lacks ../shared/{relative}")
    return path
