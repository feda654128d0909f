"""Play from a terminal, one tool call a line, with the game kept in a file."""

import io
import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.files import replacing
from markethall.results.settings import suggest
from markethall.workloads.arena.play.briefing import briefing
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.tools import Tool

HOW_TO_PLAY = """\
Write one call a line: `get_trends limit=10`, or `get_trends {"limit": 10}`.
`help` lists the tools, `help TOOL` shows one, `briefing` repeats the rules, and `quit` leaves."""


def read_game(path: Path) -> Recording:
    try:
        return Recording.from_json(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def save_game(path: Path, episode: Episode, seed: int) -> None:
    try:
        with replacing(path) as draft:
            draft.write_text(Recording.of(episode, seed).to_json(), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def answer(episode: Episode, line: str) -> dict[str, Any] | str:
    """A tool's result, or the text of one of the words in HOW_TO_PLAY."""
    name, *rest = line.split(maxsplit=1)
    text = "".join(rest).strip()
    if name == "briefing":
        return briefing(episode.scenario)
    if name == "help":
        return _help(episode.tools, text)
    try:
        arguments = _arguments(text)
    except (ValueError, RecursionError) as error:
        return {"error": f"Give the arguments as name=value pairs or as one JSON object: {error}"}
    return episode.call(name, arguments)


def _help(offered: Mapping[str, Tool], name: str) -> str:
    if name and name not in offered:
        return f"There is no tool {name!r}; {suggest(name, offered)}"
    tools = [offered[name]] if name else offered.values()
    return "\n".join(f"{tool.usage}\n    {tool.description}" for tool in tools)


def _arguments(text: str) -> Any:
    if text.startswith("{"):
        return json.loads(text)
    arguments = {}
    while text := text.lstrip():
        name, equals, text = text.partition("=")
        if not equals or not name.isidentifier():
            raise ValueError(f"{name[:40]!r} is not a name followed by =")
        arguments[name], text = _value(text)
    return arguments


def _value(text: str) -> tuple[Any, str]:
    """JSON where it is JSON, else one word as a shell would read it; and the text that is left."""
    try:
        value, end = json.JSONDecoder().raw_decode(text)
        if not text[end : end + 1].strip():
            return value, text[end:]
    except ValueError:
        if text.startswith(("[", "{")):
            raise
    stream = io.StringIO(text)
    words = shlex.shlex(stream, posix=True)
    words.whitespace_split, words.commenters = True, ""
    return words.get_token() or "", stream.read()
