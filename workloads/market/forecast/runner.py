"""Run one forecast on a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from markethall.results.records import Outcome, Trial
from markethall.workloads.agent.loop import converse
from markethall.workloads.host import Host
from markethall.workloads.market.bidders import own_forecaster
from markethall.workloads.market.forecast.asking import Listener
from markethall.workloads.market.forecast.prompt import render, with_card
from markethall.workloads.market.forecast.reading import read_numbers
from markethall.workloads.market.panel.from_run import (
    CARD_ATTACHMENT,
    FORECAST,
    PROMPT_ATTACHMENT,
    REPLY_ATTACHMENT,
)
from markethall.workloads.market.records import ForecastInputs, forecast_spec
from markethall.workloads.market.scripted import Part, forecaster
from markethall.workloads.models.messages import Model
from markethall.workloads.models.spec import Caps

ASKS = 3
"""The first question and two more. After that the forecast has failed, and has no probability at all."""
_UNSTATED = dict.fromkeys(("p", "tokens", "usd", "seconds"))


@dataclass(frozen=True)
class Question:
    """All that is put to a forecaster."""

    system: str
    card: str
    text: str
    wanted: Sequence[str]
    """The keys that the reply must state."""
    render: Callable[..., str]
    """Fills in the template `again`, which asks once more for a reply that could not be read."""


async def run_forecast(trial: Trial, host: Host) -> Outcome:
    """The score is the stated probability."""
    inputs, spec = cast(ForecastInputs, trial.inputs), forecast_spec(trial)
    model, bounded = None, "usd_bound" in spec["wanted"]
    if "part" in inputs:
        part = Part.model_validate(inputs["part"])
        model = forecaster(part, inputs["turns"], inputs["card"], spec["token_budget"], bounded=bounded)
    elif host.agent.scripted:
        model = own_forecaster(host.agent, inputs["task"], inputs["card"], spec["token_budget"])
    question = Question(inputs["system"], inputs["card"], inputs["question"], spec["wanted"], render)
    return await ask(host, question, model)


async def ask(host: Host, question: Question, model: Model | None) -> Outcome:
    """Get a forecast, at any stage of the work. Without a `model`, the host's agent is called."""
    prompt, wanted = with_card(question.card, question.text), question.wanted
    listener = Listener(
        lambda reply: read_numbers(reply, wanted),
        lambda problem: question.render("again", problem=problem, wanted=wanted),
    )
    ending = await converse(
        host,
        listener,
        system=question.system,
        prompt=prompt,
        caps=Caps(calls=ASKS),
        model=model,
        whole_replies=True,
        response_schema=_schema(wanted) if host.agent.json_replies else None,
        kind=FORECAST,
    )
    stored = {CARD_ATTACHMENT: question.card, PROMPT_ATTACHMENT: prompt, REPLY_ATTACHMENT: listener.reply}
    for name, text in stored.items():
        host.attach(name, text.encode(errors="replace"))
    details = {"flags": list(ending.flags)} if ending.flags else {}
    if listener.heard is None:
        reason = "context_overflow" if ending.stop_reason == "context_overflow" else "unreadable"
        silence = "its reply was cut off" if "reply_cut_short" in ending.flags else "it gave no text"
        return Outcome(reason, None, {**details, "problem": listener.problem or silence})
    return Outcome(ending.stop_reason, listener.heard["p"], {**details, **_UNSTATED, **listener.heard})


def _schema(wanted: Sequence[str]) -> dict[str, Any]:
    properties = {name: {"type": "integer" if name == "tokens" else "number"} for name in wanted}
    return {
        "type": "object",
        "properties": properties,
        "required": list(wanted),
        "additionalProperties": False,
    }
