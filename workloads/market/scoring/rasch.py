"""The Rasch model: an agent solves a task with log-odds equal to its ability less the task's difficulty."""

from typing import NamedTuple

import numpy as np

from markethall.results.statistics import Floats

DIFFICULTY_SPREAD = 3.0
ABILITY_SPREAD = 3.0
"""Prior deviations, in log-odds. They keep a task that all solved, or none, from an infinite figure."""
_ROUNDS = 30
_LONGEST_STEP = 1.5


class Rasch(NamedTuple):
    """A fitted model, with one difficulty for each task and one ability for each agent."""

    difficulty: Floats
    ability: Floats

    def chances(self) -> Floats:
        """Return each agent's chance on each task: tasks down, agents across."""
        return chance_of(self.ability - self.difficulty[:, None])


def chance_of(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)), dtype=np.float64)


def fit_rasch(solves: Floats, tries: Floats) -> Rasch:
    """Fit counts of solves and of tries, each with tasks down and agents across. A cell may have no try."""
    fit = Rasch(np.zeros(solves.shape[0]), np.zeros(solves.shape[1]))
    for _ in range(_ROUNDS):
        ability = fit.ability + _step(fit, solves, tries, 0, fit.ability, ABILITY_SPREAD)
        fit = Rasch(fit.difficulty, ability)
        fit = Rasch(
            fit.difficulty - _step(fit, solves, tries, 1, -fit.difficulty, DIFFICULTY_SPREAD), ability
        )
    return fit


def _step(fit: Rasch, solves: Floats, tries: Floats, axis: int, now: Floats, spread: float) -> Floats:
    """Return one bounded Newton step for the log-odds that agents (axis 0) or tasks (axis 1) add."""
    chances = fit.chances()
    slope = (solves - tries * chances).sum(axis=axis) - now / spread**2
    curvature = (tries * chances * (1 - chances)).sum(axis=axis) + 1 / spread**2
    return np.asarray(np.clip(slope / curvature, -_LONGEST_STEP, _LONGEST_STEP), dtype=np.float64)


def fit_ability(difficulty: Floats, solved: Floats) -> float:
    """Return the ability of one more agent, from its outcomes on tasks whose difficulty is known."""
    fit = Rasch(difficulty, np.zeros(1))
    for _ in range(_ROUNDS):
        step = _step(fit, solved[:, None], np.ones((len(solved), 1)), 0, fit.ability, ABILITY_SPREAD)
        fit = Rasch(difficulty, fit.ability + step)
    return float(fit.ability[0])
