import pytest

from markethall.workloads.arena.world import backdrop


@pytest.fixture
def uncached_worlds(monkeypatch):
    """For a test that tampers with a world, which other tests must not be handed."""
    monkeypatch.setattr(backdrop, "LONGEST_CACHED_DAYS", 0)
