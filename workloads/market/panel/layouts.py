"""Results as leaderboards and harnesses publish them, flattened into the rows of a panel."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.reader.fields import header_key

JSON_SUFFIX = re.compile(r"\.json(\.gz)?$", re.IGNORECASE)

_OUTCOME_KEYS = frozenset({"outcome", "resolved", "solved", "passed", "success"})
_AGENT_KEYS = frozenset({"agent", "model", "modelref", "modelname", "modelnameorpath"})
_TASK_KEYS = frozenset({"task", "taskid", "instanceid"})
_USUAL_FILES = frozenset({"per_instance_details", "results", "report"})
_USUAL_FOLDERS = frozenset({"results", "instance_results"})

_FAILED_LISTS = ("unresolved_ids", "empty_patch_ids", "generated", "no_generation", "with_logs", "applied")
_ERRORED_LISTS = ("error_ids", "infra_failure_ids", "no_logs", "install_fail", "reset_failed")
_LISTS_OF_EVERY_FAILURE = ("unresolved_ids", "generated")

Record = dict[str, Any]


class Published:
    """The layout of one published file. The table reader calls it on the file's JSON.

    It returns the file's rows, or None for JSON that is in none of the published layouts.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.agent = model_named_by(path)
        """Whose results they are, where the file itself does not say."""
        self.omits_failures = False
        """The file lists what was solved, and says nothing of most tasks that were not."""
        self.notes: list[str] = []

    def __call__(self, document: Any) -> list[Record] | None:
        return self._rows(document) if isinstance(document, dict) else None

    def or_no_rows(self, document: Any) -> list[Record]:
        """The layout of a file that may hold something else altogether."""
        return self(document) or []

    def _rows(self, document: Record) -> list[Record] | None:
        if isinstance(document.get("leaderboards"), list):
            return self._leaderboards(document["leaderboards"])
        names_a_task = not _TASK_KEYS.isdisjoint(map(header_key, document))
        if _is_ids(document.get("resolved_ids", document.get("resolved"))) and not names_a_task:
            return self._lists(document)
        if _is_by_task(document):
            return _by_task(self.agent, document)
        if any(map(_is_by_task, document.values())) and all(isinstance(v, dict) for v in document.values()):
            return [row for agent, tasks in document.items() for row in _by_task(agent, tasks)]
        return None

    def _lists(self, document: Record) -> list[Record]:
        """A later list overrides an earlier one, since harnesses name one task in several."""
        outcomes: dict[str, bool | None] = {}
        kinds = ((_FAILED_LISTS, False), (_ERRORED_LISTS, None), (("resolved_ids", "resolved"), True))
        for keys, outcome in kinds:
            for key in keys:
                if _is_ids(document.get(key)):
                    outcomes |= dict.fromkeys(document[key], outcome)
        self.omits_failures = not any(key in document for key in _LISTS_OF_EVERY_FAILURE)
        return [{"agent": self.agent, "task": task, "outcome": result} for task, result in outcomes.items()]

    def _leaderboards(self, boards: list[Any]) -> list[Record]:
        """One submission may stand on several boards, and two submissions may share a name."""
        results = [one for board in _objects(boards) for one in _objects(board.get("results"))]
        detailed = [one for one in results if _is_by_task(one.get("per_instance_details"))]
        if not detailed:
            raise InputError(
                f"{self.path}: none of its {len(results)} results has per_instance_details, "
                "so it gives no outcome of any task"
            )
        if bare := len(results) - len(detailed):
            self.notes.append(f"{self.path}: {bare} of {len(results)} results give no details by task.")
        submissions = {_name_and_folder(one): one for one in detailed}
        uses = Counter(name.casefold() for name, _ in submissions)
        return [
            row
            for (name, folder), one in submissions.items()
            for row in _by_task(name if uses[name.casefold()] == 1 else folder, one["per_instance_details"])
        ]


def _name_and_folder(submission: Record) -> tuple[str, str]:
    """Either stands in for the other. With neither, the reader refuses a blank agent."""
    name, folder = submission.get("name"), submission.get("folder")
    return str(name or folder or ""), str(folder or name or "")


def model_named_by(path: Path) -> str:
    """A file with a publisher's usual name is named after its folder, and any other after itself."""
    path = path.absolute()
    name = JSON_SUFFIX.sub("", path.name)
    if name not in _USUAL_FILES and path.parent.name != "instance_results":
        return name
    folder = path.parent.parent if path.parent.name in _USUAL_FOLDERS else path.parent
    return folder.name or name


def _objects(items: Any) -> Iterable[Record]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_by_task(value: Any) -> bool:
    """Say whether this is `{TASK: {"resolved": ...}}`, whose results do not name their own agent."""
    if not isinstance(value, dict) or not all(isinstance(result, dict) for result in value.values()):
        return False
    keys = {header_key(key) for result in value.values() for key in result}
    return bool(keys & _OUTCOME_KEYS) and not keys & _AGENT_KEYS


def _by_task(agent: str, results: Mapping[str, Any]) -> list[Record]:
    rows = []
    for task, result in results.items():
        cells = result if isinstance(result, dict) else {"resolved": result}
        own = {key: cell for key, cell in cells.items() if header_key(key) not in _TASK_KEYS}
        rows.append({"agent": agent, "task": task, **own})
    return rows
