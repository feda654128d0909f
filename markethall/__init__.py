"""A distributed evaluation cluster for language-model agents in markets.

The names in `__all__` are the public API. Everything else may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from markethall.api import analyze_panel, load_run, run_sweep

if TYPE_CHECKING:
    from markethall.cluster.launch import RunResult
    from markethall.results.errors import InfrastructureError, InputError
    from markethall.results.records import Entry, Needs, Outcome, Trial, TrialRecord, Usage
    from markethall.results.summary import Column, Summary, Table
    from markethall.workloads.agent.loop import converse
    from markethall.workloads.agent.scripted import Say
    from markethall.workloads.agent.toolbox import Observation, Step, Toolbox, ToolCall, ToolSpec
    from markethall.workloads.arena.interfaces.env import ArenaEnv
    from markethall.workloads.arena.strategies.protocol import Params, Shop, Strategy, tunable
    from markethall.workloads.host import Host
    from markethall.workloads.market.bidders import Bidder
    from markethall.workloads.market.cards.holdout import CardContext
    from markethall.workloads.market.forecast.reading import Forecast
    from markethall.workloads.market.tasks.answers import AnswerSource
    from markethall.workloads.market.tasks.protocol import Order, SourceSetup, Task, TaskSource
    from markethall.workloads.models.messages import Request
    from markethall.workloads.models.spec import Caps, Price
    from markethall.workloads.protocol import Setup, Workload

__version__ = "0.1.0"

__all__ = [
    "AnswerSource", "ArenaEnv", "Bidder", "Caps", "CardContext", "Column", "Entry", "Forecast", "Host",
    "InfrastructureError", "InputError", "Needs", "Observation", "Order", "Outcome", "Params", "Price",
    "Request", "RunResult", "Say", "Setup", "Shop", "SourceSetup", "Step", "Strategy", "Summary", "Table",
    "Task", "TaskSource", "ToolCall", "ToolSpec", "Toolbox", "Trial", "TrialRecord", "Usage", "Workload",
    "analyze_panel", "converse", "load_run", "run_sweep", "tunable",
]  # fmt: skip

# Imported on first use, so that the command line and the workers start quickly.
_HOMES = {
    "cluster.launch": "RunResult",
    "results.errors": "InfrastructureError InputError",
    "results.records": "Entry Needs Outcome Trial TrialRecord Usage",
    "results.summary": "Column Summary Table",
    "workloads.agent.loop": "converse",
    "workloads.models.messages": "Request",
    "workloads.agent.scripted": "Say",
    "workloads.models.spec": "Caps Price",
    "workloads.agent.toolbox": "Observation Step Toolbox ToolCall ToolSpec",
    "workloads.arena.interfaces.env": "ArenaEnv",
    "workloads.arena.strategies.protocol": "Params Shop Strategy tunable",
    "workloads.host": "Host",
    "workloads.market.bidders": "Bidder",
    "workloads.market.cards.holdout": "CardContext",
    "workloads.market.forecast.reading": "Forecast",
    "workloads.market.tasks.answers": "AnswerSource",
    "workloads.market.tasks.protocol": "Order SourceSetup Task TaskSource",
    "workloads.protocol": "Setup Workload",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"markethall.{home}"), name)
        raise AttributeError(f"module 'markethall' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
