"""Proposition 1 as a simulation: when does asking the agents beat the principal's own judgement?

A strong, dear agent H and a weak, cheap agent L each succeed when ability plus a private draw reaches
the task's difficulty. Draws and difficulty are standard normal. A signal's quality is its correlation
with that margin: at 1 the outcome is known, as the proposition assumes, and at 0 only the pass rate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from markethall.results.figures import Figures
from markethall.results.settings import Settings
from markethall.results.statistics import Floats, mean_interval
from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.workloads.market.auctions.board import best_above
from markethall.workloads.market.panel.frame import Mask

AGENT_QUALITIES = tuple(step / 10 for step in range(11))
PRINCIPAL_QUALITIES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_MARGIN_SPREAD = np.sqrt(2)
_MARGIN_CORRELATION = np.array([[1, 0.5], [0.5, 1]])


class Economy(Settings):
    """The simulated tasks and the two agents: dollars, abilities, and how many tasks to draw."""

    value: float = Field(default=2.0, le=1e9)
    cost_high: float = 0.8
    cost_low: float = Field(default=0.3, gt=0)
    ability_high: float = Field(default=0.8, ge=-10, le=10)
    ability_low: float = Field(default=0.0, ge=-10, le=10)
    tasks: int = Field(default=20_000, ge=2, le=1_000_000)
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.value > self.cost_high > self.cost_low:
            raise ValueError("the proposition needs value > cost_high > cost_low")
        return self


@dataclass(frozen=True)
class SimulatedTasks:
    """Tasks drawn once, so that every rule and signal quality meets the same ones. Columns: H, L."""

    economy: Economy
    luck: Floats
    """The margin less ability, scaled to unit variance."""
    agent_noise: Floats
    principal_noise: Floats

    @classmethod
    def draw(cls, economy: Economy) -> "SimulatedTasks":
        random = np.random.default_rng(economy.seed)
        private, agent_noise, principal_noise = random.standard_normal((3, economy.tasks, 2))
        difficulty = random.standard_normal((economy.tasks, 1))
        return cls(economy, (private - difficulty) / _MARGIN_SPREAD, agent_noise, principal_noise)

    @property
    def _head_start(self) -> Floats:
        return np.asarray(np.array([self.economy.ability_high, self.economy.ability_low]) / _MARGIN_SPREAD)

    @property
    def _costs(self) -> Floats:
        return np.array([self.economy.cost_high, self.economy.cost_low])

    @property
    def passes(self) -> Mask:
        return self._head_start + self.luck >= 0

    def surplus(self, attempts: Mask) -> Floats:
        solved = (attempts & self.passes).any(axis=1)
        return np.asarray(self.economy.value * solved - np.where(attempts, self._costs, 0).sum(axis=1))

    def fixed_rules(self) -> dict[str, Floats]:
        rules = {"only:H": [True, False], "only:L": [False, True], "parallel": [True, True]}
        return {name: self.surplus(np.tile(who, (len(self.luck), 1))) for name, who in rules.items()}

    def market(self, quality: float) -> Floats:
        """Each agent bids its honest chance, given its own signal alone."""
        return self._best_bid(self._chances(quality, self.agent_noise, np.eye(2)))

    def router(self, quality: float) -> Floats:
        """The principal has a signal about each agent, and reads the task's difficulty from both."""
        return self._best_bid(self._chances(quality, self.principal_noise, _MARGIN_CORRELATION))

    def _best_bid(self, chances: Floats) -> Floats:
        return self.surplus(best_above(chances * self.economy.value - self._costs))

    def _chances(self, quality: float, noise: Floats, prior: Floats) -> Floats:
        from scipy.special import ndtr

        if quality == 1:
            return self.passes.astype(np.float64)
        signals = quality * self.luck + np.sqrt(1 - quality**2) * noise
        gain = quality * prior @ np.linalg.inv(quality**2 * prior + (1 - quality**2) * np.eye(2))
        doubt = np.sqrt(np.diag(prior - quality * gain @ prior))
        return np.asarray(ndtr((self._head_start + signals @ gain.T) / doubt))


class KnownOutcomes(Figures):
    """A rule's surplus per task, beside the market's, when agents know their outcomes."""

    surplus: Estimate
    market_advantage: Estimate
    tasks_where_market_is_worse: int


class Signals(Figures):
    """The qualities of both sides' signals, and the principal's best rule without a market."""

    principal_quality: float
    rival: str
    agent_quality: float | None


class Advantage(Signals):
    """What the market gains per task over that rule."""

    advantage: Estimate


def simulate(economy: Economy | None = None) -> Summary:
    """Figures are surplus per task. The market's rival is the best that the principal can do alone."""
    world = SimulatedTasks.draw(economy or Economy())
    fixed, markets = world.fixed_rules(), {quality: world.market(quality) for quality in AGENT_QUALITIES}
    rules = {
        name: KnownOutcomes(
            surplus=mean_interval(one),
            market_advantage=mean_interval(markets[1] - one),
            tasks_where_market_is_worse=(markets[1] < one).sum(),
        )
        for name, one in {"market": markets[1], **fixed}.items()
    }
    grid, pays_from = [], []
    for principal in PRINCIPAL_QUALITIES:
        options = {**fixed, "router": world.router(principal)}
        rival = max(options, key=lambda name: options[name].mean())
        gains = {quality: mean_interval(one - options[rival]) for quality, one in markets.items()}
        labels = {"principal_quality": principal, "rival": rival}
        grid += [
            Advantage(**labels, agent_quality=quality, advantage=gain) for quality, gain in gains.items()
        ]
        paying = (quality for quality, gain in gains.items() if (gain.low or 0) > 0)
        pays_from.append(Signals(**labels, agent_quality=min(paying, default=None)))
    data = {
        "economy": world.economy.model_dump(),
        "rules": {name: rule.to_data() for name, rule in rules.items()},
        "grid": [point.to_data() for point in grid],
        "pays_from": [point.to_data() for point in pays_from],
    }
    note = f"Simulated agents, on {world.economy.tasks:,} drawn tasks."
    return Summary(_tables(rules, grid, pays_from), data, [note])


def _tables(rules: dict[str, KnownOutcomes], grid: list[Advantage], pays_from: list[Signals]) -> list[Table]:
    known: list[list[Cell]] = [
        [name, rule.surplus, rule.market_advantage, rule.tasks_where_market_is_worse]
        for name, rule in rules.items()
    ]
    heads = [Column("Rule"), Column("Surplus per task", "$.3f"), Column("Market's advantage", "$.3f")]
    lines: list[list[Cell]] = [
        [f"{own:.1f}", *(one.advantage.value for one in grid if one.agent_quality == own)]
        for own in AGENT_QUALITIES
    ]
    limits = [
        [
            f"{one.principal_quality:.1f}",
            one.rival,
            "never" if one.agent_quality is None else f"{one.agent_quality:.1f}",
        ]
        for one in pays_from
    ]
    return [
        Table("Agents that know their outcome", [*heads, Column("Tasks where the market is worse")], known),
        Table(
            "The market's advantage per task, by signal quality",
            [
                Column("Agents'"),
                *(Column(f"Principal's {other:.1f}", "$.3f") for other in PRINCIPAL_QUALITIES),
            ],
            lines,
        ),
        Table(
            "Where bidding starts to pay",
            [Column("Principal's quality"), Column("Its best rule"), Column("Agents' quality needed")],
            limits,
            "The least quality at which the 95% interval of the advantage is above zero.",
        ),
    ]
