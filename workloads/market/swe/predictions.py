"""SWE-bench's predictions format: reading anyone's, and writing a run's."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from markethall.results.reader import Field, read_table
from markethall.results.records import digest
from markethall.results.store.run import Run
from markethall.workloads.market.swe.attempt import PATCH
from markethall.workloads.market.swe.settings import PATCH_BYTES
from markethall.workloads.market.swe.task import as_bytes

_FIELDS = (
    Field("instance_id", key=True),
    Field("model_name_or_path", aliases=("model", "agent"), required=False, default="unnamed", key=True),
    Field("model_patch", "verbatim", blank_ok=True, default=""),
)


@dataclass(frozen=True)
class Prediction:
    """One agent's patch for one task."""

    instance_id: str
    agent: str
    patch: bytes


def read_predictions(path: Path) -> list[Prediction]:
    """JSON Lines, a list, or an object by task id. Several models may each have a patch for one task."""
    predictions = []
    for row in read_table(path, _FIELDS):
        patch = as_bytes(row["model_patch"])
        if len(patch) > PATCH_BYTES:
            raise row.error(
                f"the patch is larger than {PATCH_BYTES // 2**20} MB; take generated files out of it"
            )
        predictions.append(Prediction(row["instance_id"], row["model_name_or_path"], patch))
    return predictions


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
