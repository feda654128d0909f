"""The live market's rules: bid, award, verify, pay, retry. Pure, so a sweep and a replay agree.

Money moves only by transfers of whole nanodollars between accounts, so the books always sum to zero.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import Field

from markethall.results.settings import Settings
from markethall.workloads.market.panel.frame import check_amount

NANODOLLARS = 10**9
REPUTATION_START = 1.0
TRUSTED_PASSES = 2
"""Every record starts with this many passes promised and delivered, so that one failure ruins nobody."""
LEAST_REPUTATION = 0.25
"""An agent below this wins nothing more. Its penalties alone would otherwise keep its bids worth taking."""
AUTHORS_GAIN, AUTHORS_LOSS, AUTHORS_RANGE = 0.06, 0.20, (0.5, 1.25)
"""How reputation moves under the authors' formula, where it only breaks ties."""
DEFAULT_ENDOWMENT_BOUNTIES = 10

PRINCIPAL, ESCROW, PROVIDERS, OUTSIDE = "principal", "escrow", "providers", "outside"
"""Beside one account per agent. Providers are paid for tokens; value and endowments come from outside."""


class MarketRules(Settings):
    """The choices that a sweep or a replay makes about the live market."""

    formula: Literal["payoff", "authors"] = "payoff"
    """Score bids by the principal's expected payoff, or as the paper's authors do."""
    attempts: int = Field(default=2, ge=1)
    """The most agents that may try one task, one after another."""
    penalty_share: float = Field(default=0.1, ge=0, le=100)
    """A failure costs this share of the bounty, times 0.5 + p."""
    markup: float = Field(default=0.0, ge=0, le=100)
    """What an ask made from a forecast adds to its break-even, as a share."""
    reputation: bool = False
    """Discount stated chances by the passes delivered over those promised."""
    escrow: bool = False
    """Lock the ask and the penalty at the award."""
    endowment: float | None = Field(default=None, ge=0, le=1e12)
    """Each agent's opening dollars. Ten bounties if not given."""
    batch: int = Field(default=16, ge=1)
    """Under reputation or escrow, how many tasks are awarded together."""


@dataclass(frozen=True)
class Bid:
    """An agent's offer for one task: its stated chance, its price on a pass, and its expected cost."""

    agent: str
    p: float
    ask: float
    expected_cost: float


class Award(NamedTuple):
    """A contract: the winning bid for one attempt at a task."""

    task: str
    agent: str
    round: int
    """1 for the first attempt at the task."""
    bid: Bid
    score: float


class Verdict(NamedTuple):
    """How an awarded attempt went."""

    passed: bool | None
    """None when the harness failed for good: the contract is void, and the task set aside."""
    cost_usd: float | None


class Transfer(NamedTuple):
    """One payment from one account to another."""

    task: str
    reason: str
    payer: str
    payee: str
    nanodollars: int


@dataclass(frozen=True)
class Books:
    """The market as far as the known bids and verdicts carry it."""

    bounty: float
    rules: MarketRules
    tasks: Mapping[str, str]
    """Each task's state: solved, failed, no_award, errored or pending."""
    contracts: Sequence[tuple[Award, Verdict]]
    waiting: Sequence[Award]
    """The attempts to run now."""
    ledger: Sequence[Transfer]
    reputation: Mapping[str, float]

    def balances(self) -> dict[str, int]:
        """In nanodollars, from the ledger alone."""
        balances: Counter[str] = Counter()
        for transfer in self.ledger:
            balances[transfer.payer] -= transfer.nanodollars
            balances[transfer.payee] += transfer.nanodollars
        return dict(balances)


def account(agent: str) -> str:
    return f"agent:{agent}"


def failure_penalty(p: float, bounty: float, rules: MarketRules) -> float:
    return rules.penalty_share * bounty * (0.5 + p)


def score(bid: Bid, bounty: float, rules: MarketRules, reputation: float = REPUTATION_START) -> float:
    """Return what the principal expects from a bid. The highest score works, if it is above zero.

    The authors' formula also takes off the agent's cost and penalty, although its ask already covers both.
    """
    penalty = failure_penalty(bid.p, bounty, rules)
    if rules.formula == "authors":
        return bid.p * bounty - bid.ask - bid.expected_cost - (1 - bid.p) * penalty
    # Where a penalty is worth more to the principal than a pass, a bad record must not raise the score.
    return min(p * (bounty - bid.ask) + (1 - p) * penalty for p in (bid.p, reputation * bid.p))


def honest_bid(agent: str, p: float, cost: float, bounty: float, rules: MarketRules) -> Bid | None:
    """The ask at which the forecast breaks even, plus the markup. None at p = 0, where no ask does."""
    if p <= 0:
        return None
    return Bid(agent, p, (1 + rules.markup) * (cost + (1 - p) * failure_penalty(p, bounty, rules)) / p, cost)


def play(
    tasks: Sequence[str],
    bids: Mapping[str, Sequence[Bid]],
    verdicts: Mapping[tuple[str, str], Verdict],
    bounty: float,
    rules: MarketRules,
) -> Books:
    """Run the market from the start until it needs a bid or a verdict, by task and agent, not yet known.

    More results never change an earlier award, and the order in which they arrive changes nothing.
    """
    check_amount("the bounty", bounty)
    auctioneer = _Auctioneer(bounty, rules, dict.fromkeys(tasks, "pending"))
    linked = rules.reputation or rules.escrow
    size = rules.batch if linked else 1
    for start in range(0, len(tasks), size):
        batch = tasks[start : start + size]
        finished = all(task in bids for task in batch) and auctioneer.run(batch, bids, verdicts)
        if linked and not finished:
            break
    return auctioneer.books()


@dataclass
class _Auctioneer:
    """The working state of one call to `play`."""

    bounty: float
    rules: MarketRules
    tasks: dict[str, str]
    contracts: list[tuple[Award, Verdict]] = field(default_factory=list)
    waiting: list[Award] = field(default_factory=list)
    ledger: list[Transfer] = field(default_factory=list)
    reputation: dict[str, float] = field(default_factory=dict)
    balances: Counter[str] = field(default_factory=Counter)
    promised: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    delivered: Counter[str] = field(default_factory=Counter)
    tried: set[tuple[str, str]] = field(default_factory=set)

    def run(
        self,
        batch: Sequence[str],
        bids: Mapping[str, Sequence[Bid]],
        verdicts: Mapping[tuple[str, str], Verdict],
    ) -> bool:
        """Whether the batch came to its end."""
        for agent in sorted({bid.agent for task in batch for bid in bids[task]} - set(self.reputation)):
            self.admit(agent)
        number = 0
        while open_tasks := [task for task in batch if self.tasks[task] == "pending"]:
            number += 1
            awards = [award for task in open_tasks if (award := self.award(task, bids[task], number))]
            unknown = [award for award in awards if (award.task, award.agent) not in verdicts]
            for award in awards:
                if award not in unknown:
                    self.settle(award, verdicts[award.task, award.agent])
            if unknown:
                self.waiting += unknown
                return False
        return True

    def books(self) -> Books:
        return Books(
            self.bounty, self.rules, self.tasks, self.contracts, self.waiting, self.ledger, self.reputation
        )

    def pay(self, task: str, reason: str, payer: str, payee: str, dollars: float) -> None:
        if amount := round(dollars * NANODOLLARS):
            self.ledger.append(Transfer(task, reason, payer, payee, amount))
            self.balances[payer] -= amount
            self.balances[payee] += amount

    def admit(self, agent: str) -> None:
        self.reputation[agent] = REPUTATION_START
        given = self.rules.endowment
        opening = DEFAULT_ENDOWMENT_BOUNTIES * self.bounty if given is None else given
        self.pay("", "endowment", OUTSIDE, account(agent), opening)

    def stake(self, bid: Bid) -> float:
        return failure_penalty(bid.p, self.bounty, self.rules)

    def may_win(self, task: str, bid: Bid) -> bool:
        covered = self.balances[account(bid.agent)] >= round(self.stake(bid) * NANODOLLARS)
        trusted = self.reputation[bid.agent] >= LEAST_REPUTATION
        return trusted and (task, bid.agent) not in self.tried and (covered or not self.rules.escrow)

    def award(self, task: str, bids: Sequence[Bid], number: int) -> Award | None:
        offers = [
            Award(
                task, bid.agent, number, bid, score(bid, self.bounty, self.rules, self.reputation[bid.agent])
            )
            for bid in bids
        ]
        offers = [offer for offer in offers if round(offer.score, 9) > 0 and self.may_win(task, offer.bid)]
        if not offers:
            self.tasks[task] = "no_award" if number == 1 else "failed"
            return None
        best = min(offers, key=lambda one: (-round(one.score, 9), -self.reputation[one.agent], one.agent))
        self.tried.add((task, best.agent))
        if self.rules.escrow:
            self.pay(task, "ask locked", PRINCIPAL, ESCROW, best.bid.ask)
            self.pay(task, "stake locked", account(best.agent), ESCROW, self.stake(best.bid))
        return best

    def settle(self, award: Award, verdict: Verdict) -> None:
        task, worker, stake = award.task, account(award.agent), self.stake(award.bid)
        self.contracts.append((award, verdict))
        if self.rules.escrow:
            self.pay(task, "ask released", ESCROW, PRINCIPAL, award.bid.ask)
            self.pay(task, "stake released", ESCROW, worker, stake)
        if verdict.passed is None:
            self.tasks[task] = "errored"
            return
        self.pay(task, "tokens", worker, PROVIDERS, verdict.cost_usd or 0)
        if verdict.passed:
            self.pay(task, "value", OUTSIDE, PRINCIPAL, self.bounty)
            self.pay(task, "ask", PRINCIPAL, worker, award.bid.ask)
            self.tasks[task] = "solved"
        else:
            self.pay(task, "penalty", worker, PRINCIPAL, stake)
            self.tasks[task] = "failed" if award.round == self.rules.attempts else "pending"
        if self.rules.reputation:
            self.reputation[award.agent] = round(self.add_to_record(award.bid, verdict.passed), 9)

    def add_to_record(self, bid: Bid, passed: bool) -> float:
        """Return the agent's new reputation: its passes over the sum of its stated chances, and at most 1."""
        if self.rules.formula == "authors":
            moved = self.reputation[bid.agent] + (AUTHORS_GAIN if passed else -AUTHORS_LOSS)
            return min(max(moved, AUTHORS_RANGE[0]), AUTHORS_RANGE[1])
        self.promised[bid.agent] += bid.p
        self.delivered[bid.agent] += int(passed)
        return min(
            1.0, (self.delivered[bid.agent] + TRUSTED_PASSES) / (self.promised[bid.agent] + TRUSTED_PASSES)
        )
