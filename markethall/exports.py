"""A run's results as files for other tools."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from markethall.cluster.publish import is_published, rebuild_summaries
from markethall.conversations.atif import trajectory
from markethall.conversations.messages import whole_conversation, windows
from markethall.conversations.reading import Choice, StoredConversation, read_conversations
from markethall.results.errors import InputError
from markethall.results.files import replacing
from markethall.results.parquet import arrow_tables, write_csv, write_parquet
from markethall.results.records import Usage
from markethall.results.settings import suggest
from markethall.results.store.run import Run
from markethall.results.text import strict_json
from markethall.workloads.market.panel.from_run import training_examples
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.spec import Agent

USUAL_FORMATS = ("csv", "parquet", "predictions", "training")
CONVERSATION_FORMATS = ("messages", "atif")
"""These can be far larger than the rest, so they are written only when asked for."""
_TRIAL_ID = re.compile(r"[0-9a-f]{24}")


def run_tables(run: Run) -> dict[str, pa.Table]:
    """Every table of a run, as its records now stand.

    An ended run answers from the datasets that it published, and so needs none of its sweep's files.
    """
    paths = {name: run.folder / f"{name}.parquet" for name in run.facts.published}
    if is_published(run) and all(path.exists() for path in paths.values()):
        return arrow_tables(run) | {name: pq.read_table(path) for name, path in paths.items()}
    return arrow_tables(run, rebuild_summaries(run).values())


def export(
    run: Run, folder: Path, formats: frozenset[str], prices: Mapping[str, Agent] | None, choice: Choice
) -> Iterator[Path]:
    """Write each of `formats`, or else the usual ones, that the run has data for, and yield the files."""
    formats = formats or frozenset(USUAL_FORMATS)
    known = [*USUAL_FORMATS, *CONVERSATION_FORMATS]
    for name in sorted(formats.difference(known)):
        raise InputError(f"there is no format {name!r}; {suggest(name, known)}")
    if choice != Choice() and not formats.issubset(CONVERSATION_FORMATS):
        raise InputError(
            "only conversations can be filtered or split; give --format messages or --format atif"
        )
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
        yield from _write_lines(training_examples(run), folder / "training.jsonl")
    if "messages" in formats:
        yield from _write_lines(message_lines(run, choice), folder / "messages.jsonl")
    if "atif" in formats:
        yield from _write_trajectories(read_conversations(run, choice), folder / "atif")


def message_lines(run: Run, choice: Choice) -> Iterator[dict[str, Any]]:
    """Yield the chosen conversations as the lines of `messages.jsonl`."""
    for conversation in read_conversations(run, choice):
        yield from windows(conversation) if choice.split_at_trims else [whole_conversation(conversation)]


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


def _write_lines(lines: Iterable[Mapping[str, Any]], path: Path) -> Iterator[Path]:
    """Write JSON Lines as they come, so that a run of any size fits in memory. No lines make no file."""
    remaining = iter(lines)
    if (first := next(remaining, None)) is None:
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(strict_json(line)) + "\n" for line in chain([first], remaining))
    yield path


def _write_trajectories(conversations: Iterable[StoredConversation], folder: Path) -> Iterator[Path]:
    """The folder ends up with this export's trials alone, so an earlier, wider one cannot leak into it."""
    earlier, written = {path for path in folder.glob("*.json") if _TRIAL_ID.fullmatch(path.stem)}, set()
    for conversation in conversations:
        folder.mkdir(exist_ok=True)
        path = folder / f"{conversation.record.trial_id}.json"
        with replacing(path) as draft:
            draft.write_text(json.dumps(strict_json(trajectory(conversation)), indent=1), encoding="utf-8")
        written.add(path)
        yield path
    for path in earlier - written if written else ():
        path.unlink()
