"""Run one forecast on a worker."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast

from markethall.results.records import Outcome, Trial
from markethall.workloads.agent.loop import converse
from markethall.workloads.host import Host
from markethall.workloads.market.bidders import own_forecaster
from markethall.workloads.market.forecast.asking import Listener
from markethall.workloads.market.forecast.prompt import render, with_card
from markethall.workloads.market.forecast.reading import read_forecast
from markethall.workloads.market.panel.from_run import CARD_ATTACHMENT, PROMPT_ATTACHMENT, REPLY_ATTACHMENT
from markethall.workloads.market.records import ForecastInputs, forecast_spec
from markethall.workloads.market.scripted import Part, forecaster
from markethall.workloads.models.spec import Caps

ASKS = 3
"""The first question and two more. After that the forecast has failed, and has no probability at all."""


async def run_forecast(trial: Trial, host: Host) -> Outcome:
    """The score is the stated probability."""
    inputs, spec = cast(ForecastInputs, trial.inputs), forecast_spec(trial)
    wanted = spec["wanted"]
    prompt = with_card(inputs["card"], inputs["question"])
    listener = Listener(
        lambda reply: read_forecast(reply, wanted),
        lambda problem: render("again", problem=problem, wanted=wanted),
    )
    model = None
    if "part" in inputs:
        part = Part.model_validate(inputs["part"])
        model = forecaster(part, inputs["turns"], inputs["card"], spec["token_budget"])
    elif host.agent.scripted:
        model = own_forecaster(host.agent, inputs["task"], inputs["card"], spec["token_budget"])
    ending = await converse(
        host,
        listener,
        system=inputs["system"],
        prompt=prompt,
        caps=Caps(calls=ASKS),
        model=model,
        whole_replies=True,
        kind=trial.kind,
        response_schema=_schema(wanted) if host.agent.json_replies else None,
    )
    stored = {CARD_ATTACHMENT: inputs["card"], PROMPT_ATTACHMENT: prompt, REPLY_ATTACHMENT: listener.reply}
    for name, text in stored.items():
        host.attach(name, text.encode(errors="replace"))
    details = {"flags": list(ending.flags)} if ending.flags else {}
    if listener.heard is None:
        reason = "context_overflow" if ending.stop_reason == "context_overflow" else "unreadable"
        return Outcome(reason, None, {**details, "problem": listener.problem or "it gave no text"})
    return Outcome(ending.stop_reason, listener.heard.p, {**details, **asdict(listener.heard)})


def _schema(wanted: Sequence[str]) -> dict[str, Any]:
    properties = {name: {"type": "integer" if name == "tokens" else "number"} for name in wanted}
    return {
        "type": "object",
        "properties": properties,
        "required": list(wanted),
        "additionalProperties": False,
    }
