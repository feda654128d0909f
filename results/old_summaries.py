"""Version 0.1.0 stored summaries with no kind and tables with no key. This works them out on reading.

Nothing else may guess from data keys or titles. The lists below describe that version, and never change.
"""

from collections.abc import Mapping
from typing import Any

_DATA_KEYS = {
    "arena": {"agents", "capital", "idle", "expert", "reliability", "differences", "rules_version"},
    "market": {"agents", "pooled", "shared", "allocation", "penalty", "max_reserve"},
    "live": {"bounty", "balances", "principal_profit"},
    "ablation": {"mechanisms", "seeds"},
    "search": {"history", "importances", "winner", "strategy", "objective", "sampler"},
    "fork": {"source", "day", "original_net_worth", "forks"},
}
_TITLE_STARTS = {
    "arena": {
        "Business Arena": "standings",
        "Skills": "skills",
        "Each agent against": "neighbours",
        "Reliability": "reliability",
    },
    "market": {
        "Coverage": "coverage",
        "Calibration": "calibration",
        "Auction": "auction",
        "Pooled cash profit": "terms_grid",
        "Allocation": "allocation",
        "Who keeps": "surplus_shares",
        "Arms": "arms",
        "Each arm": "arm_differences",
        "Brier score minus": "baselines",
        "Production": "schedules",
        "Choosing": "budget_choice",
    },
    "ablation": {"Ablations on seeds": "ablations"},
}


def with_kind_and_keys(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    if "kind" in stored:
        return stored
    kind = next((kind for kind, keys in _DATA_KEYS.items() if keys <= set(stored["data"])), "")
    tables = [{**table, "key": _key(kind, table["title"])} for table in stored["tables"]]
    # A plug-in's data may well have an ablation's two keys, so its table must be there too.
    if kind == "ablation" and not any(table["key"] for table in tables):
        kind = ""
    return {**stored, "tables": tables, "kind": kind}


def _key(kind: str, title: str) -> str:
    return next((key for start, key in _TITLE_STARTS.get(kind, {}).items() if title.startswith(start)), "")
