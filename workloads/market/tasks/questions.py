"""Questions with checkable answers, from a user's file."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from markethall.results.errors import InputError
from markethall.results.reader import Field, Row, read_table
from markethall.results.records import digest
from markethall.workloads.market.tasks.answers import AnswerSource
from markethall.workloads.market.tasks.protocol import KnownSolution, SourceSetup, Task

FIELDS = (
    Field("id", aliases=("task", "task_id", "question_id"), required=False),
    Field("question", aliases=("prompt", "problem", "statement")),
    Field("answer", aliases=("expected", "target", "correct_answer")),
    Field("also", "json", aliases=("also_accept", "alternatives"), required=False),
    Field("tolerance", "number", required=False, default=0.0, minimum=0),
    Field("topic", aliases=("subject", "category", "repo"), required=False, default=""),
    Field("date", required=False),
)

_LONGEST_NUMBER = 60
_WRAPPING = " *_`\"'\u201c\u201d\u2018\u2019"
_MATH_MODE = re.compile(r"\$+([^$]+)\$+|\\\((.+)\\\)|\\\[(.+)\\\]")
_STYLED = re.compile(r"\\(?:boxed|text|textbf|mathrm|mathbf)\{((?:[^{}]|\{[^{}]*\})+)\}")
_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_TYPESET = {"{,}": ",", "\\,": " ", "\\!": "", "\\%": "%", "\\$": "$"}
_DEEPEST_MARKUP = 6
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?")
_PLAIN = re.compile(r"[+-]?(\d+/[1-9]\d*|(\d+(\.\d+)?|\.\d+)(e[+-]?\d{1,2})?)", re.ASCII)

_FROZEN_CHECKER = (
    "markethall.workloads.market.sources.questions:Questions.check",
    "59a80ed89eb2ae95494f4261",
)
"""The checker's name and version in stored trials. Change the version only when `check` judges differently,
and never the name, which is not imported."""


class Questions(AnswerSource):
    """The task source for a file of questions and their right answers."""

    def __init__(self, setup: SourceSetup) -> None:
        super().__init__(setup)
        if setup.options:
            raise InputError("the questions source takes no options; remove them")
        self._rows: dict[str, Row] = {}
        for row in read_table(setup.folder / setup.tasks, FIELDS):
            name = row["id"] or f"q-{digest(row['question'])[:10]}"
            if name in self._rows:
                what = "id" if row["id"] else "question"
                raise row.error(f"row {self._rows[name].number} has the same {what}; remove one of them")
            if not isinstance(row["also"] or [], list):
                raise row.error('also must be a list of other right answers, such as ["NaCl", "salt"]')
            if row["tolerance"] and _number(_normal(row["answer"])) is None:
                raise row.error("a tolerance needs an answer that is a number; remove the tolerance")
            self._rows[name] = row

    def tasks(self) -> Sequence[Task]:
        """A topic takes its first spelling, so that a stray capital does not split it in two."""
        dates = _dates(self._rows.values())
        topics = {_normal(row["topic"]): row["topic"] for row in reversed(self._rows.values())}
        return [
            Task(name, row["question"], topics[_normal(row["topic"])], dates.get(row["date"]))
            for name, row in self._rows.items()
        ]

    def key(self, task: Task) -> dict[str, Any]:
        row = self._rows[task.id]
        return {"answers": [row["answer"], *map(str, row["also"] or [])], "tolerance": row["tolerance"]}

    def crib(self, task: Task) -> KnownSolution:
        return KnownSolution(self._rows[task.id]["answer"], "no idea")

    def _checker_identity(self) -> tuple[str, str]:
        return _FROZEN_CHECKER

    @staticmethod
    def check(answer: str, key: Mapping[str, Any]) -> bool:
        """Numbers are compared by value, and text without regard to case, spacing or a final full stop."""
        given, tolerance = _normal(answer), Fraction(str(key["tolerance"]))
        for right in map(_normal, key["answers"]):
            numbers = _number(given), _number(right)
            if numbers[0] is not None and numbers[1] is not None:
                if abs(numbers[0] - numbers[1]) <= tolerance:
                    return True
            elif given == right:
                return True
        return False


def _normal(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-").split())
    bare = plain.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)
    return (_without_latex(bare) or plain).replace(" %", "%")


def _without_latex(text: str) -> str:
    """Only markup that leaves the value as it is. Models typeset answers unasked."""
    for _ in range(_DEEPEST_MARKUP):
        if wrapped := _MATH_MODE.fullmatch(text):
            text = wrapped[wrapped.lastindex or 0].strip()
        text = _STYLED.sub(r"\1", text).strip()
    for typeset, plain in _TYPESET.items():
        text = text.replace(typeset, plain)
    fraction = _FRACTION.fullmatch(text)
    return fraction.expand(r"\1\2/\3") if fraction else text


def _number(text: str) -> Fraction | None:
    """A comma groups thousands where it can, and is a decimal comma elsewhere."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = re.sub(r"^(-?)\$", r"\1", text)
    text = re.sub("[, ]", "", text) if _GROUPED.fullmatch(text) else text.replace(",", ".")
    return Fraction(text) if _PLAIN.fullmatch(text) else None


def _dates(rows: Iterable[Row]) -> dict[str, datetime.date]:
    """By their text. Day and month are told apart only where the column as a whole settles their order."""
    texts = {row["date"]: row for row in rows if row["date"]}
    readings = [{text: _date(text, order) for text in texts} for order in ("%d-%m-%Y", "%m-%d-%Y")]
    whole = [reading for reading in readings if all(reading.values())] or readings
    for text, row in texts.items():
        if whole[0][text] is None or whole[0][text] != whole[-1][text]:
            raise row.error(f"the date {text[:40]!r} is not clear; write dates year first, as in 2025-03-14")
    return {text: date for text, date in whole[0].items() if date}


def _date(text: str, order: str) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(text).date()
    for form in ("%Y-%m-%d", order, "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"):
        with suppress(ValueError):
            return datetime.datetime.strptime(re.sub(r"[/., ]+", "-", text), form).date()
    return None
