"""Run one review on a worker."""

from typing import cast

from markethall.results.records import Outcome, Trial
from markethall.workloads.agent.scripted import Say, ScriptedModel
from markethall.workloads.host import Host
from markethall.workloads.market.bidders import own_reviewer
from markethall.workloads.market.forecast.runner import Question, ask
from markethall.workloads.market.scripted import price_of_scripted
from markethall.workloads.market.stages.records import ReviewInputs, review_spec
from markethall.workloads.market.stages.trials import render


async def run_review(trial: Trial, host: Host) -> Outcome:
    """The score is the stated probability."""
    inputs, spec = cast(ReviewInputs, trial.inputs), review_spec(trial)
    model = None
    if "scripted_reply" in inputs:
        model = ScriptedModel(lambda request: Say(inputs["scripted_reply"]), price_of_scripted(host.agent))
    elif host.agent.scripted:
        model = own_reviewer(host.agent, inputs["task"], inputs["card"], spec["stage"], inputs["work"])
    question = Question(inputs["system"], inputs["card"], inputs["question"], spec["wanted"], render)
    return await ask(host, question, model)
