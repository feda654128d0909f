import functools

import pytest

from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.strategies import registry


@pytest.fixture(scope="package")
def baseline():
    """The baseline's net worth in cents on a seed, played once for all of these tests."""
    return functools.cache(lambda seed: play(registry.choose("baseline"), seed).net_worth_cents)
