"""Read a run folder: its scoreboard, its tables, its conversations and its report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markethall.api import AnyPath

if TYPE_CHECKING:
    import pyarrow as pa

    from markethall.results.summary import Summary


def summarise_run(folder: AnyPath) -> "Summary":
    """Return a run's scoreboard and warnings. `.data` is what `markethall summary --json` prints.

    Example:
        >>> markethall.summarise_run("runs/first").table("Scoreboard").to_pandas()
    """
    from markethall.notebook import run_summary

    return run_summary(Path(folder))


def load_run(folder: AnyPath) -> "dict[str, pa.Table]":
    """Read a run's tables by name, such as `trials`, `calls` and `auctions`.

    Args:
        folder: The run folder. The run may still be live.

    Raises:
        InputError: The folder holds no run, or one that a newer release wrote.

    Example:
        >>> markethall.load_run("runs/first")["trials"]["score"].to_pylist()
        [74000.0, 74000.0]
    """
    from markethall.exports import run_tables
    from markethall.results.store.run import Run

    with Run(Path(folder)) as run:
        return run_tables(run)


def load_transcripts(
    folder: AnyPath,
    *,
    agent: str | Sequence[str] = (),
    kind: str | Sequence[str] = (),
    min_score: float | None = None,
    max_score: float | None = None,
    split_at_trims: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield a run's scored conversations one at a time, as the lines of `export --format messages`.

    Args:
        folder: The run folder. The run may still be live.
        agent: Only this agent's, or these agents'.
        kind: Only "episode", "seat", "attempt", "forecast" or "review". The last two must be asked for.
        min_score: Only those with at least this reward.
        max_score: Only those with at most this reward.
        split_at_trims: Start a new conversation wherever old turns were dropped from the model's window.

    Example:
        >>> solved = list(markethall.load_transcripts("runs/first", kind="attempt", min_score=1))
    """
    from markethall.conversations.reading import Choice
    from markethall.exports import message_lines
    from markethall.results.store.run import Run

    choice = Choice(_several(agent), _several(kind), min_score, max_score, split_at_trims)
    with Run(Path(folder)) as run:
        yield from message_lines(run, choice)


def export_run(folder: AnyPath, out: AnyPath, formats: str | Sequence[str] = ()) -> list[Path]:
    """Write a run's files into the folder `out`, as `markethall export` does, and return their paths.

    `formats` are any of csv, parquet, predictions, training, messages and atif. By default, the first four.
    """
    from markethall.conversations.reading import Choice
    from markethall.exports import export
    from markethall.results.store.run import Run

    with Run(Path(folder)) as run:
        return list(export(run, Path(out), frozenset(_several(formats)), None, Choice()))


def write_report(
    folder: AnyPath, *, title: str | None = None, arm: str | None = None, reference: str | None = None
) -> Path:
    """Write a run's report.html again, and return its path.

    `arm` is the card whose forecasts give the market's figures, and the others are compared with `reference`.
    """
    from markethall.dashboards import report

    return report.write_report(Path(folder), title=title, arm=arm, reference=reference)


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
