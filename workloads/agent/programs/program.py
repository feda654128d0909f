"""An agent's program, as the coordinator checks it and a trial carries it. Light to import."""

import hashlib
import io
import os
import shlex
import tarfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.records import digest
from markethall.results.settings import suggest
from markethall.results.store.migrations import FILE_NAME
from markethall.workloads import plugins
from markethall.workloads.agent.programs.dialects import dialects_of
from markethall.workloads.agent.programs.presets import Preset, words
from markethall.workloads.models.spec import Agent

VERSION = 1
"""Raise it with any change to what a program is given, or to what the gateway does to its requests."""
GROUP = "markethall.programs"
BUILT_IN = {
    "codex": "markethall.workloads.agent.programs.presets:CODEX",
    "claude-code": "markethall.workloads.agent.programs.presets:CLAUDE_CODE",
    "mini-swe-agent": "markethall.workloads.agent.programs.presets:MINI_SWE_AGENT",
}
FILES_BYTES = 32 * 2**20
_FILES_COUNT = 10_000
_LITTER = ("__pycache__", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Program:
    """What a worker needs to start one agent's program."""

    preset: Preset
    """A user's own command is a preset with nothing to install."""
    files: bytes = field(default=b"", repr=False)
    """A tar archive of the agent's `files`, the same on every machine."""

    @cached_property
    def digest(self) -> str:
        """The program's part of a trial's id."""
        return digest([VERSION, asdict(self.preset), hashlib.sha256(self.files).hexdigest()])


def program_of(agent: Agent, folder: Path, *, with_tools: bool = False) -> Program | None:
    """Return the agent's program, or None if it has none. Raises InputError if it could not run.

    Paths start at `folder`. `with_tools` says that the trial offers its tools over MCP.
    """
    if not agent.runs_program:
        return None
    preset = preset_of(agent)
    served = [dialect.name for dialect in dialects_of(agent)]
    if not set(served) & set(preset.formats):
        raise InputError(
            f"agents.{agent.name}: {agent.program} writes requests in the {' or '.join(preset.formats)} "
            f"format, and {agent.model} takes {' or '.join(served)}. Requests are not translated: "
            "choose another model, or an endpoint that serves it in that format."
        )
    if with_tools and agent.program and not preset.mcp:
        raise InputError(
            f"agents.{agent.name}: {agent.program} cannot take tools over MCP, so it cannot run a shop. "
            "Name the other agents in this section's `agents`."
        )
    if agent.files is None:
        if any("{files}" in word for word in agent.command or ()):
            raise InputError(f'agents.{agent.name}.command uses {{files}}; add files = "its-folder/"')
        return Program(preset)
    return Program(preset, _archive(folder / Path(agent.files).expanduser(), f"agents.{agent.name}.files"))


def preset_of(agent: Agent) -> Preset:
    """Return the preset that the agent names, or the one that stands for its command."""
    if agent.command:
        quoted = ['"$MARKETHALL_FILES"'.join(map(shlex.quote, w.split("{files}"))) for w in agent.command]
        return Preset(words("own", command=" ".join(agent.command)), (), f"exec -- {' '.join(quoted)}")
    name, where = agent.program or "", f"agents.{agent.name}.program"
    path = plugins.path_of(name, GROUP, BUILT_IN)
    if path is None:
        hint = suggest(name, [*BUILT_IN, *plugins.installed(GROUP)])
        raise InputError(f"{where}: no program is named {name!r}; {hint}")
    preset = plugins.load(path, where)
    if not isinstance(preset, Preset):
        raise InputError(f"{where}: {path} must be a markethall.Preset")
    if loose := [one for one in preset.requirements if "==" not in one or "*" in one]:
        raise InputError(f"{where}: pin {loose[0]} as name==version, since it is part of each trial's id")
    return preset


def describe(agent: Agent) -> str:
    """Say in a phrase which program works with the agent's model."""
    return (agent.scaffold or preset_of(agent).scaffold).strip().removesuffix(".")


def _archive(folder: Path, where: str) -> bytes:
    """Pack a folder with no dates, owners or modes of its own, so that every checkout gives the same id."""
    if not folder.is_dir():
        raise InputError(f"{where}: {folder} is not a folder")
    archive, size = io.BytesIO(), 0
    try:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for count, path in enumerate(_files_in(folder, where), 1):
                size += path.stat().st_size
                if size > FILES_BYTES or count > _FILES_COUNT:
                    raise InputError(
                        f"{where}: {folder} holds more than {FILES_BYTES >> 20} MB or {_FILES_COUNT:,} "
                        "files; put what is large in the image, or in a preset"
                    )
                member, content = tarfile.TarInfo(path.relative_to(folder).as_posix()), path.read_bytes()
                member.size, member.mode = len(content), 0o755
                tar.addfile(member, io.BytesIO(content))
    except OSError as error:
        raise InputError(f"{where}: cannot read {error.filename}: {error.strerror}") from None
    return archive.getvalue()


def _files_in(folder: Path, where: str) -> Iterator[Path]:
    """Hidden files stay behind, since `.env` and `.git` may hold keys."""
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if name.startswith(".") or name in _LITTER:
            continue
        if (path / FILE_NAME).exists():
            raise InputError(f"{where}: {path} is a run folder; give the program a folder of its own")
        if path.is_dir():
            yield from _files_in(path, where)
        elif path.is_file():
            yield path
        else:
            raise InputError(f"{where}: {path} is a broken link, or no regular file; remove it")
