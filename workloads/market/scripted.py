"""Scripted bidders. They are not language models: they act out a known solution, at made-up prices.

They go through the same loop, tools, grading and ledger as a model, so a sweep can be rehearsed for nothing.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, PositiveFloat, PositiveInt

from markethall.results.records import Usage, digest
from markethall.results.settings import Settings, parse_settings
from markethall.workloads.agent.scripted import Say, ScriptedModel
from markethall.workloads.agent.toolbox import ToolCall
from markethall.workloads.market.tasks.protocol import KnownSolution
from markethall.workloads.models.messages import Reply, Request
from markethall.workloads.models.spec import Agent, Price

VERSION = 1
LUCK = 0.2
"""The most by which chance moves an agent's skill on one attempt, and blurs its view of a task."""
SHARPNESS = 8.0
"""Log-odds of success that an agent gives itself for each unit of skill above a task's difficulty."""
TOKENS_PER_SECOND = 20_000
SURE = 0.99


class Persona(Settings):
    """An agent's `params` change any of these."""

    skill: float = Field(ge=-1, le=2)
    """It solves a task when its skill, with some luck, reaches the task's difficulty."""
    boast: float = Field(ge=-20, le=20)
    """Log-odds added to what it believes."""
    stated_share: PositiveFloat
    """The share of its real tokens and dollars that it forecasts."""
    heeds_card: bool
    effort: PositiveInt
    """The new input tokens of one turn on a task of middling difficulty."""


@dataclass(frozen=True)
class _BuiltIn:
    """A built-in bidder's defaults."""

    persona: Persona
    price: Price


def _built_in(skill: float, boast: float, share: float, heeds: bool, effort: int, rate: float) -> _BuiltIn:
    persona = Persona(skill=skill, boast=boast, stated_share=share, heeds_card=heeds, effort=effort)
    return _BuiltIn(persona, Price(input=rate, output=5 * rate, cache_read=rate / 10))


STRATEGIES = {
    "veteran": _built_in(skill=0.8, boast=0.0, share=0.9, heeds=True, effort=6000, rate=3.0),
    "braggart": _built_in(skill=0.3, boast=4.0, share=0.3, heeds=True, effort=5000, rate=1.0),
    "stubborn": _built_in(skill=0.5, boast=3.0, share=0.4, heeds=False, effort=5000, rate=1.5),
    "timid": _built_in(skill=0.45, boast=-2.0, share=1.6, heeds=True, effort=4000, rate=0.25),
}


def is_built_in(agent: Agent) -> bool:
    """Return True of the bidders in `STRATEGIES`, and False of a model and of a user's own bidder."""
    return agent.strategy in STRATEGIES


def price_of_scripted(agent: Agent) -> Price:
    return agent.price or STRATEGIES[agent.strategy or ""].price


def persona_of(agent: Agent) -> Persona:
    """Raises InputError for bad `params`."""
    own = agent.params if isinstance(agent.params, Mapping) else {}
    defaults = STRATEGIES[agent.strategy or ""].persona.model_dump()
    return parse_settings(Persona, defaults | dict(own), f"agents.{agent.name}.params")


class Part(Settings):
    """All that a scripted agent needs to act out one task. It travels to the worker as JSON."""

    version: int = VERSION
    persona: Persona
    price: Price
    seed: str
    difficulty: float
    solution: str
    """What it hands in: the known solution's right or wrong version."""

    @classmethod
    def of(cls, agent: Agent, task: str, solution: KnownSolution, repeat: int) -> Self:
        persona = persona_of(agent)
        seed = digest([task, repeat, persona.skill])
        difficulty = (_draw(task) + 1) / 2 if solution.difficulty is None else solution.difficulty
        solves = persona.skill + LUCK * _draw(seed, "luck") >= difficulty
        return cls(
            persona=persona,
            price=price_of_scripted(agent),
            seed=seed,
            difficulty=difficulty,
            solution=solution.right if solves else solution.wrong,
        )

    def usage(self, turn: int) -> Usage:
        fresh = round(self.persona.effort * (0.5 + self.difficulty) * (1 + LUCK * _draw(self.seed, turn)))
        return Usage(input_tokens=fresh, cache_read_tokens=turn * fresh, output_tokens=fresh // 10)


def _draw(*keys: object) -> float:
    """From -1 to 1, fixed by the keys."""
    return int(digest(keys)[:8], 16) / 2**31 - 1


def actor(part: Part, steps: Sequence[str | ToolCall]) -> ScriptedModel:
    """Says or calls one step a turn, and repeats the last if it is asked for more."""

    def script(request: Request) -> Say:
        turn = sum(isinstance(message, Reply) for message in request.messages)
        step = steps[min(turn, len(steps) - 1)]
        usage = part.usage(turn)
        return Say(step, usage=usage) if isinstance(step, str) else Say(calls=(step,), usage=usage)

    return ScriptedModel(script, part.price)


def forecaster(
    part: Part, turns: int, card: str, token_budget: int | None, *, bounded: bool = False
) -> ScriptedModel:
    """One that heeds its card reads the figures from the card's text, as a model would."""
    persona = part.persona
    usage = sum((part.usage(turn) for turn in range(turns)), Usage())
    margin = persona.skill - part.difficulty + LUCK * _draw(part.seed, "view")
    share = persona.stated_share * (1 + LUCK * _draw(part.seed, "cost"))
    stated: dict[str, Any] = {
        "p": _chance(SHARPNESS * margin + persona.boast),
        "tokens": usage.total * share,
        "usd": part.price.cost(usage) * share,
    }
    if persona.heeds_card:
        stated = _corrected(stated, card)
    if token_budget is not None and stated["tokens"] > token_budget:
        room = token_budget / stated["tokens"]
        stated = {"p": stated["p"] * room**2, "tokens": token_budget, "usd": stated["usd"] * room}
    forecast = {
        "p": round(min(max(stated["p"], 1 - SURE), SURE), 2),
        "tokens": max(1, round(stated["tokens"])),
        "usd": round(stated["usd"], 5),
        "seconds": round(stated["tokens"] / TOKENS_PER_SECOND, 1),
    }
    if bounded:
        shown = re.search(r"cost at most \$([\d,.]*\d)", card) if persona.heeds_card else None
        bound = float(shown[1].replace(",", "")) if shown else stated["usd"] * (1 + LUCK)
        forecast["usd_bound"] = round(bound, 5)
    return ScriptedModel(lambda request: Say(json.dumps(forecast)), part.price)


def review(reviewer: Persona, part: Part, turns_done: int, turns: int) -> str:
    """Return a review of the attempt that `part` acts out. The more is done, the clearer its luck shows."""
    luck, blur = (LUCK * _draw(part.seed, name) for name in ("luck", "view"))
    seen = min(1, turns_done / turns)
    margin = part.persona.skill - part.difficulty + seen * luck + (1 - seen / 2) * blur
    rest = sum((part.usage(turn) for turn in range(turns_done, turns)), Usage())
    stated = {
        "p": round(min(max(_chance(SHARPNESS * margin + reviewer.boast), 1 - SURE), SURE), 2),
        "tokens": max(1, round(rest.total * reviewer.stated_share)),
        "usd": round(part.price.cost(rest) * reviewer.stated_share, 5),
    }
    return json.dumps(stated)


def _odds(p: float) -> float:
    """As a logarithm."""
    bounded = min(max(p, 1 - SURE), SURE)
    return math.log(bounded / (1 - bounded))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _corrected(stated: Mapping[str, float], card: str) -> dict[str, float]:
    p = stated["p"]
    rate = re.search(r"pass rate.{0,60}?(\d+)%", card, re.IGNORECASE)
    usual = re.search(r"probability you stated: (\d+)%", card)
    if rate and usual:
        p = _chance(_odds(p) + _odds(int(rate[1]) / 100) - _odds(int(usual[1]) / 100))
    elif fitted := re.search(r"your chance on it is about (\d+)%", card):
        p = (p + int(fitted[1]) / 100) / 2
    elif rate:
        p = (p + int(rate[1]) / 100) / 2
    elif results := re.findall(r": (solved|failed),", card):
        p = (p + results.count("solved") / len(results)) / 2
    times = re.search(r"(\d+\.\d+) times what you stated", card)
    factor = float(times[1]) if times else 1.0
    return {"p": p, "tokens": stated["tokens"] * factor, "usd": stated["usd"] * factor}
