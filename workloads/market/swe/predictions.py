"""SWE-bench's predictions format: reading anyone's, and writing a run's."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from markethall.results.reader import Field, Row, read_table
from markethall.results.records import digest
from markethall.results.store.run import Run
from markethall.workloads.market.swe.attempt import PATCH
from markethall.workloads.market.swe.settings import PATCH_BYTES
from markethall.workloads.market.swe.task import as_bytes

_TASK = Field("instance_id", aliases=("task", "task_id"), key=True)
_MODEL = Field(
    "model_name_or_path",
    aliases=("model", "model_name", "agent"),
    required=False,
    default="unnamed",
    key=True,
)
_PATCH = Field(
    "model_patch",
    "verbatim",
    aliases=("prediction", "patch", "diff", "git_patch", "generated_patch"),
    blank_ok=True,
    default="",
)
_PATCH_KEYS = frozenset({_PATCH.name, *_PATCH.aliases})
_TASK_KEYS = frozenset({_TASK.name, *_TASK.aliases})
_MODEL_KEYS = frozenset({_MODEL.name, *_MODEL.aliases})


@dataclass(frozen=True)
class Prediction:
    """One agent's patch for one task."""

    instance_id: str
    agent: str
    patch: bytes


def read_predictions(path: Path) -> list[Prediction]:
    """JSON Lines, a list, or an object by task id. Several models may each have a patch for one task."""
    predictions = []
    for row in _rows(path):
        patch = as_bytes(row["model_patch"])
        if len(patch) > PATCH_BYTES:
            raise row.error(
                f"the patch is larger than {PATCH_BYTES // 2**20} MB; take generated files out of it"
            )
        predictions.append(Prediction(row["instance_id"], row["model_name_or_path"], patch))
    return predictions


def _rows(path: Path) -> list[Row]:
    """In a data set's rows, which have a `test_patch`, `patch` is the gold patch and no prediction."""
    patch = _PATCH
    if "test_patch" in read_table(path, (_TASK, _MODEL), layout=_flattened)[0].extra:
        patch = replace(_PATCH, aliases=tuple(alias for alias in _PATCH.aliases if alias != "patch"))
    return read_table(path, (_TASK, _MODEL, patch), layout=_flattened)


def _flattened(document: Any) -> list[dict[str, Any]] | None:
    """Flatten the ways in which other harnesses nest predictions: by task, by model, or in a test result."""
    if isinstance(document, list):
        return [_flat_row(row) if isinstance(row, dict) else row for row in document]
    if not isinstance(document, dict):
        return None
    if _TASK_KEYS & set(document):
        return [_flat_row(document)] if all(_is_text(document.get(key)) for key in _TASK_KEYS) else None
    if document and all(_is_text(patch) for patch in document.values()) and not _PATCH_KEYS & set(document):
        return [{_TASK.name: task, _PATCH.name: patch} for task, patch in document.items()]
    if all(isinstance(row, dict) and _PATCH_KEYS & set(row) for row in document.values()):
        return [
            _flat_row(row if _TASK_KEYS & set(row) else {_TASK.name: task, **row})
            for task, row in document.items()
        ]
    by_model = {model: _flattened(nested) for model, nested in document.items()}
    if list(by_model) == ["predictions"]:
        return by_model["predictions"]
    if not all(rows and all(isinstance(row, dict) for row in rows) for rows in by_model.values()):
        return None
    return [
        row if _MODEL_KEYS & set(row) else {_MODEL.name: model, **row}
        for model, rows in by_model.items()
        for row in rows or ()
    ]


def _is_text(value: Any) -> bool:
    return value is None or isinstance(value, str)


def _flat_row(row: dict[str, Any]) -> dict[str, Any]:
    """OpenHands keeps the patch in `test_result`."""
    flat = dict(row)
    if isinstance(result := row.get("test_result"), dict) and not _PATCH_KEYS & set(flat):
        flat["git_patch"] = result.get("git_patch")
        with suppress(KeyError, TypeError):
            flat.setdefault("model", row["metadata"]["llm_config"]["model"])
    return flat


def write_predictions(run: Run, folder: Path) -> list[Path]:
    """Write the patches of a run's attempts, and return the files.

    swebench takes one patch a task from a file, so each agent, repeat and set of caps gets its own.
    """
    attempts = run.trials(kind="attempt")
    several_caps = len({digest(trial.spec.get("caps")) for trial in attempts}) > 1
    lines: dict[str, dict[str, str]] = defaultdict(dict)
    for trial in attempts:
        patch = run.attachment(trial.trial_id, PATCH)
        if patch is not None:
            caps = trial.spec.get("caps", {}) if several_caps else {}
            parts = [trial.agent, *(f"{name}-{cap}" for name, cap in sorted(caps.items()))]
            if trial.repeat:
                parts.append(f"repeat-{trial.repeat}")
            name = ".".join(parts)
            text = patch.decode(errors="surrogateescape")
            row = {"instance_id": trial.task, "model_name_or_path": name, "model_patch": text}
            lines[name][trial.task] = json.dumps(row) + "\n"
    written = []
    for name, rows in sorted(lines.items()):
        folder.mkdir(parents=True, exist_ok=True)
        written.append(folder / f"predictions-{_file_name(name)}.jsonl")
        written[-1].write_text("".join(rows[task] for task in sorted(rows)), encoding="utf-8")
    return written


def _file_name(name: str) -> str:
    safe = re.sub(r"[^a-z0-9._-]", "_", name.lower())[:100]
    return safe if safe == name else f"{safe}-{digest(name)[:6]}"
