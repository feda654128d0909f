"""Made-up panels for tests of the market's analyses."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from markethall.workloads.market.panel.rows import PanelRow, load_panel
from support.needs import shared


def row(agent, task, p, stated, outcome, cost, **more):
    return PanelRow(
        agent=agent, task=task, p=p, stated_usd=stated, outcome=bool(outcome), cost_usd=cost, **more
    )


def paper_panel():
    return load_panel(shared("marketbench/phase1.csv"), shared("marketbench/pricing.csv"))


def experiment(seed, tasks=60, agents=3, cards=None):
    """Agents share each task's difficulty, and within an arm their misjudgement of it.

    `cards` gives each arm's overconfidence in log-odds. Arms with the same figure differ by noise alone.
    """
    random = np.random.default_rng(seed)
    odds = random.normal(0.8, 1.2, (tasks, 1)) + np.linspace(-0.4, 0.4, agents)
    outcome = random.logistic(size=(tasks, 1)) * 0.8 + random.logistic(size=odds.shape) * 0.6 < odds
    cost = np.exp(random.normal(-2, 0.5, (tasks, 1)) + random.normal(0, 0.3, odds.shape))
    rows = []
    for card, bias in (cards or {"none": 0.5}).items():
        error = random.normal(0, 0.7, (tasks, 1)) + random.normal(0, 0.4, odds.shape)
        p = 1 / (1 + np.exp(-(odds + bias + error)))
        stated = cost * np.exp(error / 2 + random.normal(-0.3, 0.3, odds.shape))
        columns = zip(*(one.ravel().tolist() for one in (p, stated, outcome, cost)), strict=True)
        rows += [
            row(f"a{i % agents}", f"t{i // agents:04}", *cells, card=card) for i, cells in enumerate(columns)
        ]
    return rows


chances = st.integers(0, 20).map(lambda step: step / 20)
dollars = st.integers(0, 60).map(lambda step: step / 20)


@st.composite
def panels(draw, min_tasks=1):
    agents, tasks = draw(st.integers(1, 3)), draw(st.integers(min_tasks, 7))
    cells = st.tuples(chances, dollars, st.booleans(), dollars)
    return [row(f"a{agent}", f"t{task}", *draw(cells)) for agent in range(agents) for task in range(tasks)]


def changed(rows, **values):
    return [replace(one, **values) for one in rows]
