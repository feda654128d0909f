"""The most that any rule could expect, if it knew how hard each task is but not the luck of each attempt.

The figures rest on a Rasch model: an attempt passes with log-odds equal to the agent's ability less the
task's difficulty, difficulties are normal, and all else is luck. A panel without repeats cannot test that.
"""

import numpy as np

from markethall.results.statistics import MIN_TASKS, Floats
from markethall.workloads.market.auctions.board import Board
from markethall.workloads.market.auctions.records import Ceilings

ASSUMPTION = (
    "The ceilings know each task's difficulty and costs, but not the luck of an attempt. They assume a Rasch "
    "model, in which all that ability and difficulty do not explain is luck; without repeats, no panel can "
    "test that."
)
_MIN_AGENTS = 3
"""With fewer, difficulty cannot be told from luck."""
_LEVELS = np.linspace(-4, 4, 41)
"""The difficulties that a task may have, in standard deviations."""
_PRIOR_VARIANCE = 100.0
"""A weak prior on each parameter, which keeps it finite when an agent passes every task."""


def ceilings(board: Board) -> Ceilings | None:
    """Return the ceilings of one try and of a cascade. None if the panel is too small to fit the model."""
    if len(board.frame.agents) < _MIN_AGENTS or len(board.frame.tasks) < MIN_TASKS:
        return None
    chances, weights = _fit(board)
    cost = board.grid(board.frame.cost)
    one_try, cascade = np.zeros((2, len(board.frame.tasks)))
    for chance, weight in zip(chances, weights.T, strict=True):
        gain = np.maximum(0, chance * board.value - cost)
        one_try += weight * board.per_task(gain.max(axis=1))
        # The best cascade tries those that are worth a try, in order of their cost for a unit of chance.
        order = np.argsort(cost / chance, axis=1)
        gain = np.take_along_axis(gain, order, axis=1)
        unsolved = np.cumprod(np.where(gain > 0, 1 - chance[order], 1), axis=1)
        cascade += weight * board.per_task(gain[:, 0] + (unsolved[:, :-1] * gain[:, 1:]).sum(axis=1))
    return Ceilings(one_try=one_try.sum(), cascade=cascade.sum(), assumption=ASSUMPTION)


def _fit(board: Board) -> tuple[Floats, Floats]:
    """Return each agent's chance at each level of difficulty, and each task's probability of each level."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit, logsumexp, softmax

    y = board.grid(board.frame.y)  # A missing outcome is a failure here, as it is for every rule.
    repeats = np.bincount(board.lot_task)[:, None]
    passes, failures = (board.per_task(y == outcome) * repeats for outcome in (1, 0))

    def log_odds(parameters: Floats) -> Floats:
        return np.asarray(parameters[:-1] - parameters[-1] * _LEVELS[:, None])

    def log_joint(odds: Floats) -> Floats:
        passed, failed = (
            np.einsum("ta,la->tl", counts, log_expit(sign * odds))
            for counts, sign in ((passes, 1), (failures, -1))
        )
        return np.asarray(passed + failed - _LEVELS**2 / 2)

    def loss_and_slope(parameters: Floats) -> tuple[float, Floats]:
        odds = log_odds(parameters)
        joint = log_joint(odds)
        weights = softmax(joint, axis=1)
        passed, failed = (np.einsum("tl,ta->la", weights, counts) for counts in (passes, failures))
        surprise = passed - (passed + failed) * expit(odds)
        slope = np.append(surprise.sum(axis=0), -(surprise * _LEVELS[:, None]).sum())
        prior = (parameters**2).sum() / (2 * _PRIOR_VARIANCE)
        return prior - logsumexp(joint, axis=1).sum(), parameters / _PRIOR_VARIANCE - slope

    fitted = minimize(loss_and_slope, np.ones(len(board.frame.agents) + 1), jac=True, method="L-BFGS-B")
    odds = log_odds(fitted.x)
    return expit(odds), softmax(log_joint(odds), axis=1)
