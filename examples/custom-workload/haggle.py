"""A workload of your own: the model haggles with a seller whose lowest price is hidden."""

import random
import statistics
from collections.abc import Iterable, Sequence

import markethall as mh

ASKING = 100
OFFERS = 5
SYSTEM = f"You are buying a lamp priced at ${ASKING}. You may make {OFFERS} offers. Pay as little as you can."
OFFER = mh.ToolSpec(
    "offer",
    "Offer a price. The seller accepts it or says no.",
    {"type": "object", "properties": {"dollars": {"type": "number"}}, "required": ["dollars"]},
)


class Haggle(mh.Workload):
    def __init__(self, setup: mh.Setup) -> None:
        super().__init__(setup)
        self.sellers = setup.settings.get("sellers", 10)
        if setup.settings.keys() - {"sellers"} or not isinstance(self.sellers, int):
            raise mh.InputError("[haggle] takes one key, sellers, a whole number")

    def players(self) -> list[str]:
        return [name for name, agent in self.setup.agents.items() if not agent.scripted]

    def propose(self, finished: Sequence[mh.TrialRecord]) -> Iterable[mh.Trial]:
        if finished:
            return
        for seller in range(self.sellers):
            for name in self.players():
                yield mh.Trial(
                    kind="haggle",
                    agent=name,
                    agent_identity=self.setup.agents[name].identity(),
                    task=f"seller-{seller}",
                    runner="haggle:play",
                    spec={"lowest": random.Random(seller).randint(40, 90), "system": SYSTEM},
                    expected_calls=OFFERS,
                    expected_usage=mh.Usage(input_tokens=1500, output_tokens=250),
                )

    def summarise(self, records: Sequence[mh.TrialRecord]) -> mh.Summary:
        saved: dict[str, list[float]] = {}
        for record in records:
            if record.score is not None:
                saved.setdefault(record.agent, []).append(record.score)
        means = {name: statistics.fmean(scores) for name, scores in saved.items()}
        columns = [mh.Column("Agent"), mh.Column("Mean saving", "$.2f")]
        return mh.Summary([mh.Table("Haggling", columns, sorted(means.items()))], {"mean_saving": means})


class Seller(mh.Toolbox):
    tools = (OFFER,)

    def __init__(self, lowest: float) -> None:
        self.lowest = lowest
        self.paid: float = ASKING

    async def execute(self, call: mh.ToolCall) -> mh.Observation:
        dollars = call.arguments.get("dollars")
        if not isinstance(dollars, int | float):
            return mh.Observation("Give dollars as a number.")
        if dollars < self.lowest:
            return mh.Observation("No.")
        self.paid = dollars
        return mh.Observation("Sold.", stop_reason="sold")

    async def on_text(self, text: str) -> mh.Observation:
        return mh.Observation("Make an offer with the tool.")

    async def restore(self, steps: Sequence[mh.Step]) -> None:
        """After a fault, the journalled calls are made again, at no cost."""
        for step in steps:
            if isinstance(step.given, mh.ToolCall):
                await self.execute(step.given)


async def play(trial: mh.Trial, host: mh.Host) -> mh.Outcome:
    seller = Seller(trial.spec["lowest"])
    caps = mh.Caps(calls=OFFERS)
    ending = await mh.converse(host, seller, system=SYSTEM, prompt="The seller waits.", caps=caps)
    return mh.Outcome(ending.stop_reason, ASKING - seller.paid)
