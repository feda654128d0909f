"""A run's results as files for other tools."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from markethall.cluster.publish import is_published, rebuild_summaries
from markethall.results.errors import InputError
from markethall.results.files import replacing
from markethall.results.parquet import arrow_tables, write_csv, write_parquet
from markethall.results.records import Usage
from markethall.results.store.run import Run
from markethall.results.text import strict_json
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.spec import Agent


def run_tables(run: Run) -> dict[str, pa.Table]:
    """Every table of a run, as its records now stand.

    An ended run answers from the datasets that it published, and so needs none of its sweep's files.
    """
    paths = {name: run.folder / f"{name}.parquet" for name in run.facts.published}
    if is_published(run) and all(path.exists() for path in paths.values()):
        return arrow_tables(run) | {name: pq.read_table(path) for name, path in paths.items()}
    return arrow_tables(run, rebuild_summaries(run).values())


def export(
    run: Run, folder: Path, formats: frozenset[str], prices: Mapping[str, Agent] | None
) -> Iterator[Path]:
    """Write each of `formats` that the run has data for, and yield the files."""
    folder.mkdir(parents=True, exist_ok=True)
    if formats & {"csv", "parquet"}:
        tables = run_tables(run)
        if prices is not None:
            tables["calls"] = repriced(tables["calls"], prices)
        for suffix, write in (("csv", write_csv), ("parquet", write_parquet)):
            for name, table in tables.items() if suffix in formats else ():
                write(table, folder / f"{name}.{suffix}")
                yield folder / f"{name}.{suffix}"
    if "predictions" in formats:
        from markethall.workloads.market.swe.predictions import write_predictions

        yield from write_predictions(run, folder)
    if "training" in formats:
        yield from _write_training(run, folder / "training.jsonl")


def repriced(calls: pa.Table, agents: Mapping[str, Agent]) -> pa.Table:
    """Adds `repriced_usd`, from stored usage at these agents' prices. It is null where either is unknown."""
    if not agents.keys() & calls["agent"].to_pylist():
        raise InputError("the sweep given to --reprice names none of the agents that made this run's calls")
    prices = {name: ModelPrice(agent) for name, agent in agents.items() if not agent.scripted}
    counts = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")

    def cost(agent: str, *tokens: int) -> float | None:
        if agent not in prices or None in tokens:
            return None
        price = prices[agent].at(Usage(*tokens).prompt_tokens)
        return None if price is None else price.cost(Usage(*tokens))

    costs = map(cost, *(calls[name].to_pylist() for name in ("agent", *counts)))
    return calls.append_column("repriced_usd", pa.array(costs, pa.float64()))


def _write_training(run: Run, path: Path) -> Iterator[Path]:
    from markethall.workloads.market.panel.from_run import training_examples

    lines = [json.dumps(strict_json(example)) + "\n" for example in training_examples(run)]
    if lines:
        with replacing(path) as draft:
            draft.write_text("".join(lines), encoding="utf-8")
        yield path
