"""The one screen with which a run ends: its state, its scoreboard, its warnings, and the report's path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from markethall.dashboards.drawing.coverage import spend_caveats
from markethall.dashboards.drawing.words import counted
from markethall.dashboards.scoreboard.board import Scoreboard, warning_sentences
from markethall.dashboards.scoreboard.findings import answer, questions
from markethall.dashboards.terminal.compact_tables import scoreboard_lines, table_lines
from markethall.dashboards.terminal.status import (
    error_sentence,
    other_warnings,
    progress_sentence,
    spend_sentence,
)
from markethall.results.store.status import RunStatus
from markethall.results.summary import Caution, Summary
from markethall.results.text import printable

LINES = 40
COLUMNS = 100

_MOST_NAMES = 3
_LONGEST_ERROR = 220
_LINES_FOR_WARNINGS = 8
"""However many agents there are, this many lines are kept for the warnings."""
_LONGEST_ITEM = 4
"""The lines that one warning or note may take."""


@dataclass(frozen=True)
class RunOutcome:
    """All that the closing screen tells of a run."""

    folder: Path
    status: RunStatus
    board: Scoreboard
    summaries: Mapping[str, Summary]
    coverage: Summary
    """What `status` prints."""
    report: Path | None
    """None if the folder has no report."""
    remarks: Sequence[str] = ()
    """Sentences to show under the run's state, such as a pilot's projected bill."""


def closing_screen(outcome: RunOutcome, width: int = COLUMNS) -> list[Text]:
    """Lay out at most LINES lines. Parts take room in the order of their importance, and say what is cut."""
    status, board = outcome.status, outcome.board
    head = _wrapped(progress_sentence(status), width, "bold")
    for sentence in [" ".join([spend_sentence(status), *spend_caveats(status)]), *outcome.remarks[:4]]:
        head += _wrapped(sentence, width)
    foot = [Text(), *_footer(outcome, width)]
    room = LINES - len(head) - len(foot)

    warnings = [_wrapped(f"Warning: {text}", width, "yellow") for text in _warnings(outcome)]
    kept = min(_LINES_FOR_WARNINGS, 1 + sum(map(len, warnings))) if warnings else 0
    table = scoreboard_lines(board, width, room - kept)
    room -= len(table)
    warned = _as_many_as_fit(warnings, room, "warning")
    room -= len(warned)
    answered = _as_many_as_fit(_answers(board, width), room, "comparison")
    room -= len(answered)
    others = _as_many_as_fit(_other_results(outcome.summaries, width, room), room, "result")
    room -= len(others)
    legend = _wrapped(board.legend(), width, "dim", most=LINES)
    if len(legend) > room:
        legend = []
    room -= len(legend)
    notes = dict.fromkeys(note for summary in outcome.summaries.values() for note in summary.notes)
    noted = _as_many_as_fit([_wrapped(f"Note: {note}", width, "dim") for note in notes], room, "note")
    return [*head, *table, *legend, *answered, *others, *warned, *noted, *foot]


def _footer(outcome: RunOutcome, width: int) -> list[Text]:
    """A path is never broken, so that it can be copied."""
    folder = printable(quote(str(outcome.folder)))
    more = f"Every table: markethall summary {folder} --all"
    if cell_len(more) > width:
        more = "Every table: markethall summary DIR --all"
    if outcome.report is None:
        return [Text(more), Text(f"To write its report: markethall report {folder}")]
    return [Text(more), Text(printable(f"Report: {outcome.report}"), style="bold")]


def _warnings(outcome: RunOutcome) -> list[str]:
    status, roster = outcome.status, outcome.board.roster
    health = status.last_health
    pauses = [Caution(f"paused: {why}", name) for name, why in health.paused.items()] if health else []
    return [
        *warning_sentences(pauses, roster, _MOST_NAMES),
        *(error_sentence(group, _LONGEST_ERROR) for group in status.errors),
        *warning_sentences(outcome.board.warnings, roster, _MOST_NAMES),
        *(other_warnings(health, outcome.board.warnings) if health else ()),
    ]


def _answers(board: Scoreboard, width: int) -> list[list[Text]]:
    return [
        _wrapped(question, width, "bold")
        + [line for variation in own for line in _wrapped(answer(variation), width, indent="  ")]
        for question, own in questions(board).items()
    ]


def _other_results(summaries: Mapping[str, Summary], width: int, room: int) -> list[list[Text]]:
    """A section with no column on the scoreboard shows its first table, or else says that it has one."""
    items = []
    for name, summary in summaries.items():
        if summary.measures or not summary.tables:
            continue
        lines = table_lines(summary.tables[0])
        if len(lines) >= room or any(line.cell_len > width for line in lines):
            lines = _wrapped(f"[{name}] has {counted(len(summary.tables), 'table')}: see --all.", width)
        room -= len(lines)
        items.append(lines)
    return items


def _as_many_as_fit(items: Sequence[Sequence[Text]], room: int, noun: str) -> list[Text]:
    """Return a blank line and the first items, in at most `room` lines, with a count of those left out."""
    if not items or room < 2:
        return []
    shown = len(items)
    if 1 + sum(map(len, items)) > room:
        while 2 + sum(map(len, items[:shown])) > room:
            shown -= 1
    lines = [Text(), *(line for item in items[:shown] for line in item)]
    if shown < len(items):
        left = f"… and {counted(len(items) - shown, f'more {noun}')}" if shown else counted(len(items), noun)
        lines.append(Text(f"{left}: see --all.", style="dim"))
    return lines


def _wrapped(
    text: str, width: int, style: str = "", indent: str = "", most: int = _LONGEST_ITEM
) -> list[Text]:
    """Wrap a text into at most `most` lines, by the width that its characters take on a terminal."""
    words = printable(text).split()
    if not words:
        return []
    lines = list(Text(" ".join(words)).wrap(Console(width=width), width - len(indent)))
    if len(lines) > most:
        lines[most - 1 :] = [Text(f"{lines[most - 1].plain.rstrip()[:-1]}…")]
    return [Text(indent + line.plain.rstrip(), style=style) for line in lines]
