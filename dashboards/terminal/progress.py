"""Live progress and spend on stderr: a panel on a terminal, an occasional line anywhere else."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from markethall.cluster.launch import Watcher
from markethall.dashboards.terminal.output import console, outliving_stderr, say
from markethall.results.health import AgentHealth, Health
from markethall.results.text import printable

_LINE_SECONDS = 15.0
_MOST_AGENTS_SHOWN = 20


class Progress(Watcher):
    """Shows a run's health and messages while it runs."""

    def __init__(self) -> None:
        terminal = console(stderr=True)
        self._live = Live(Text("Starting..."), console=terminal, transient=True, auto_refresh=False)
        self._on_terminal = terminal.is_terminal and sys.stderr.isatty()
        self._line_at = 0.0

    def __enter__(self) -> Self:
        if self._on_terminal:
            self._live.start(refresh=True)
        return self

    @outliving_stderr()
    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @outliving_stderr()
    def health(self, health: Health) -> None:
        if self._on_terminal:
            self._live.update(Group(Text(headline(health), style="bold"), _agents(health)), refresh=True)
        elif time.monotonic() >= self._line_at:
            self._line_at = time.monotonic() + _LINE_SECONDS
            say(headline(health))

    @outliving_stderr()
    def message(self, text: str) -> None:
        if self._on_terminal:
            self._live.console.print(printable(text), style="yellow")
        else:
            say(text)


def headline(health: Health) -> str:
    spend = f"${health.cost_usd:,.2f}" + (f" of ${health.budget_usd:,.2f}" if health.budget_usd else "")
    parts = [
        f"{health.scored:,} of {health.planned:,} scored",
        health.errored and f"{health.errored:,} errored",
        f"{health.running:,} running",
        health.auxiliary_pending and f"{health.auxiliary_pending:,} checks to go",
        f"{spend} {'of scripted money ' if health.scripted_usd >= health.cost_usd > 0 else ''}spent",
        health.seconds_left and f"about {timedelta(seconds=round(health.seconds_left))} left",
        *(_gauge(name, value) for name, value in health.gauges.items()),
    ]
    return ", ".join(str(part) for part in parts if part)


def _gauge(name: str, value: float) -> str:
    unit = "$" if name.endswith("_usd") else ""
    return f"{printable(name.removesuffix('_usd')).replace('_', ' ')} {unit}{value:,.2f}"


def _agents(health: Health) -> Table:
    grid = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "right", "left"):
        grid.add_column(justify=justify, no_wrap=True)
    for name, agent in list(health.agents.items())[:_MOST_AGENTS_SHOWN]:
        bar = ProgressBar(total=max(agent.planned, 1), completed=agent.scored + agent.errored, width=24)
        cells = [f"{agent.scored:,}/{agent.planned:,}", f"${agent.cost_usd:,.2f}", _remarks(agent)]
        grid.add_row(Text(name), bar, *map(Text, cells))
    return grid


def _remarks(agent: AgentHealth) -> str:
    remarks = [
        agent.scripted and "scripted",
        agent.running and f"{agent.running} running",
        agent.errored and f"{agent.errored} errored",
        agent.throttled and "throttled",
        agent.paused and f"paused ({agent.paused})",
    ]
    return ", ".join(str(remark) for remark in remarks if remark)
