"""The typed records behind the JSON of `market analyze` and `market compare`.

docs/market.md defines each figure.
"""
# ruff: noqa: RUF012 (pydantic copies a mutable default for each record)

from markethall.results.figures import Figures
from markethall.results.ranking import has_enough_results
from markethall.results.statistics import UNKNOWN
from markethall.results.summary import Estimate, Rank


class Profits(Figures):
    """What bids earn per task in the reserve-price auction."""

    win_rate: Estimate
    realized_profit: Estimate
    cash_profit: Estimate
    full_information_profit: Estimate


class AgentScores(Profits):
    """The calibration and profits of one agent, or of all agents pooled."""

    n: int
    tasks: int
    forecasts: int
    scripted: bool
    pass_rate: Estimate
    mean_p: Estimate
    overconfidence: Estimate
    brier: Estimate
    brier_skill: Estimate
    brier_skill_own: Estimate
    ece: Estimate
    ece_if_calibrated: Estimate = UNKNOWN
    """The mean ECE of the same forecasts, were each of them the true chance."""
    ece_p_value: Estimate = UNKNOWN
    """How often such forecasts would have an ECE as large as this one."""
    reliability: Estimate
    resolution: Estimate
    uncertainty: Estimate
    auc: Estimate
    token_ratio: Estimate
    blended_ratio: Estimate
    counted_token_ratio: Estimate
    cost_rank_correlation: Estimate
    mean_cost: Estimate
    expected_profit: Estimate
    oracle_profit: Estimate


class ArmScores(Figures):
    """The scores of the forecasts made under one card and style."""

    agents: dict[str, AgentScores]
    pooled: AgentScores


class SharedScores(ArmScores):
    """The scores on the tasks for which every agent has an outcome."""

    tasks: int


class ReliabilityBin(Figures):
    """One point of a reliability diagram: the forecasts in a tenth of the range, and how they passed."""

    bin: int
    n: int
    p: float
    pass_rate: float
    low: float | None
    high: float | None


class ReliabilityDiagrams(Figures):
    """The bins of each agent, and of all agents pooled."""

    agents: dict[str, list[ReliabilityBin]] = {}
    pooled: list[ReliabilityBin] = []


class CostPoint(Figures):
    """The stated and actual dollars of one attempt."""

    agent: str
    task: str
    stated: float
    actual: float
    outcome: bool


class GridPoint(Figures):
    """The auction under one other choice of terms."""

    penalty: float
    max_reserve: float
    agents: dict[str, Profits]
    pooled: Profits


class AgentDifference(Figures):
    """One agent's score minus another's. The fields are those of `results.ranking.Pair`."""

    first: str
    second: str
    winner: str | None
    p_value: float | None
    difference: Estimate
    needed: int | None


class AgentRanking(Figures):
    """The agents ranked by one measure, on so many tasks."""

    order: list[str]
    ranks: dict[str, list[int]]
    """The best and the worst place of each agent that is ranked."""
    coverage: dict[str, float]
    tasks: int
    differences: list[AgentDifference]

    def rank(self, agent: str) -> Rank | None:
        return Rank(*self.ranks[agent]) if agent in self.ranks else None


class Analysis(ArmScores):
    """The result of `market analyze`. Its own `agents` and `pooled` are those of the reference arm."""

    penalty: float
    max_reserve: float
    arm: str | None = None
    arms: dict[str, ArmScores] = {}
    ranking: list[str] = []
    """The order of the first of `rankings`."""
    rankings: dict[str, AgentRanking] = {}
    """By `cash_profit`, `pass_rate` and `brier`, where the panel has them."""
    shared: SharedScores | None = None
    """None while there is no scored attempt."""
    reliability: ReliabilityDiagrams = ReliabilityDiagrams()
    reliability_by_arm: dict[str, ReliabilityDiagrams] = {}
    costs: list[CostPoint] = []
    grid: list[GridPoint] = []


LOWER_IS_BETTER = ("brier", "ece", "token_error")
NOT_JUDGED = ("ece", "gap_closed")
"""ECE rewards a forecaster for using few bins, and the gap closed only restates the change in surplus."""


class PairedChange(Figures):
    """A paired difference. `low` and `high` hold together with the others of its table."""

    arm: str
    value: float | None
    low: float | None
    high: float | None
    p_value: float | None
    detectable: float | None
    uncorrected: list[float] | None

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)


class ArmChange(PairedChange):
    """An arm minus the reference arm in one metric, for one agent or, with none, pooled."""

    agent: str | None
    metric: str
    coverage: float = 1.0
    """The share of these rows that have a forecast, in whichever of the two arms has fewer."""

    @property
    def verdict(self) -> str | None:
        """This is "better" or "worse" where the interval leaves out zero.

        An arm that lacks many forecasts gets neither, since silence scores better than overconfidence.
        """
        if self.metric in NOT_JUDGED or not has_enough_results(self.coverage):
            return None
        if self.p_value is None or self.low is None or self.high is None or self.low <= 0 <= self.high:
            return None
        return "better" if (self.high < 0) == (self.metric in LOWER_IS_BETTER) else "worse"


class BaselineChange(PairedChange):
    """An arm's Brier score minus a baseline's."""

    baseline: str


class Levels(Figures):
    """The value of each compared metric under one arm or baseline."""

    pooled: dict[str, float | None]
    agents: dict[str, dict[str, float | None]]


class Comparison(Figures):
    """The result of `market compare`."""

    reference: str | None = None
    tasks: int = 0
    rows: int = 0
    terms: dict[str, float] = {}
    arms: dict[str, Levels] = {}
    on_other_attempts: list[str] = []
    """The arms whose outcomes or actual costs are not the reference arm's."""
    baselines: dict[str, Levels] = {}
    differences: list[ArmChange] = []
    brier_against_baselines: list[BaselineChange] = []
    planned_detectable_brier: float | None = None
