"""Episodes that share a cached world cannot affect one another."""

import pytest

from markethall.workloads.arena.world import backdrop
from support.arena import Monkey, new_episode, ok, wait


def transcript(idle_days, monkey_seed):
    episode = new_episode(5, days=8, learning_rivals=True)
    wait(episode, idle_days)
    monkey, seen = Monkey(episode, monkey_seed), []
    while not episode.done:
        seen.append(episode.call(*monkey.next_call()))
    return seen, ok(episode, "get_competition", limit=2_000), episode.ledger.entries


@pytest.mark.parametrize("idle_days", [0, 3])
def test_an_episode_plays_the_same_after_others_as_alone(monkeypatch, idle_days):
    transcript(1, monkey_seed=2)
    new_episode(5, days=8, learning_rivals=True).finish()
    after_others = transcript(idle_days, monkey_seed=1)
    assert new_episode(5)._world.catalogue is new_episode(5)._world.catalogue
    monkeypatch.setattr(backdrop, "LONGEST_CACHED_DAYS", 0)
    assert transcript(idle_days, monkey_seed=1) == after_others


def test_a_world_that_leaves_the_cache_lets_go_of_past_mornings_and_plays_the_same():
    whole, evicted = new_episode(6, days=6), new_episode(6, days=6)
    wait(whole, 4)
    wait(evicted, 2)
    assert len(evicted._world.known_rivals) >= 4
    expected = ok(whole, "get_competition", limit=2_000)
    backdrop._cached.cache_clear()
    assert evicted._world.known_rivals == {}
    wait(evicted, 2)
    assert ok(evicted, "get_competition", limit=2_000) == expected
