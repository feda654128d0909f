"""The sweep file: agents, limits, and one section for each workload."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from markethall.cluster.sweep.agents import read_agents, with_variants
from markethall.cluster.sweep.settings import ClusterSettings, RunLimits
from markethall.results.errors import InputError
from markethall.results.reader import read_toml
from markethall.results.settings import parse_settings, suggest
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import Setup, Workload
from markethall.workloads.sections import find_workload

MAX_FILE_BYTES = 16 * 2**20
_OWN_SECTIONS = ("agents", "cluster", "defaults", "limits")


@dataclass(frozen=True)
class Sweep:
    """A parsed sweep file. Its workloads' sections are kept as written, and checked by `workloads`."""

    agents: Mapping[str, Agent]
    limits: RunLimits
    cluster: ClusterSettings
    sections: Mapping[str, Mapping[str, Any]]
    folder: Path
    """Relative paths start here, and modules here can be named as plug-ins."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a sweep file. Raises InputError, naming the key, for anything that is wrong in it."""
        return cls.from_data(read_toml(path, max_bytes=MAX_FILE_BYTES), folder=Path(path).parent)

    @classmethod
    def from_data(cls, data: Mapping[str, Any], folder: Path) -> Self:
        """Parse the data that a sweep file would hold. Its relative paths start at `folder`."""
        if isinstance(data.get("folder"), str):
            folder = folder / Path(data["folder"]).expanduser()
            data = {name: section for name, section in data.items() if name != "folder"}
            if not os.path.isdir(folder):
                raise InputError(
                    f"folder: there is no folder {folder}; name the one that holds the sweep's files"
                )
        folder = folder.resolve()
        for name, section in data.items():
            if not isinstance(section, Mapping):
                hint = suggest(name, [*_OWN_SECTIONS, "arena", "market"])
                raise InputError(f"{name} must be a [section], or stand inside one; {hint}")
        sections = {name: section for name, section in data.items() if name not in _OWN_SECTIONS}
        if not sections:
            raise InputError("the sweep has nothing to run; add an [arena] or a [market] section")
        agents = read_agents(data.get("agents", {}), data.get("defaults", {}), folder)
        for name, section in sections.items():
            if isinstance(named := section.get("agents"), str | list | tuple):
                names = [named] if isinstance(named, str) else list(named)
                if (expanded := with_variants(names, agents)) != names:
                    sections[name] = {**section, "agents": expanded}
        return cls(
            agents=agents,
            limits=parse_settings(RunLimits, data.get("limits", {}), "limits"),
            cluster=parse_settings(ClusterSettings, data.get("cluster", {}), "cluster"),
            sections=sections,
            folder=folder,
        )

    def to_data(self) -> dict[str, Any]:
        """The sweep as a run folder stores it. `from_data` reads it back."""
        agents = {
            name: agent.model_dump(mode="json", exclude={"name"}, exclude_none=True)
            for name, agent in self.agents.items()
        }
        own = {"limits": self.limits.model_dump(), "cluster": self.cluster.model_dump(), "agents": agents}
        return own | dict(self.sections)

    def workloads(
        self, out: Path, *, remote: bool = False, dry_run: bool = False, offline: bool = False
    ) -> dict[str, Workload]:
        """Build the workload of each section. Raises InputError for a bad section or an unused agent."""
        add_plugin_folder(self.folder)
        kinds = {
            name: find_workload(name, section.get("workload")) for name, section in self.sections.items()
        }
        workloads = {}
        for name, kind in kinds.items():
            settings = {key: value for key, value in self.sections[name].items() if key != "workload"}
            workloads[name] = kind(
                Setup(
                    settings,
                    self.agents,
                    self.folder,
                    out,
                    remote,
                    dry_run,
                    offline,
                    section=name,
                    sections=self.sections,
                )
            )
        playing = {name for workload in workloads.values() for name in workload.players()}
        for name, agent in self.agents.items():
            if name not in playing:
                sections = ", ".join(f"[{section}]" for section in workloads)
                what = f"the strategy {agent.strategy!r}" if agent.strategy else "this agent"
                raise InputError(
                    f"agents.{name}: no section of the sweep ({sections}) plays {what}; "
                    "check its spelling, add the section that knows it, or remove the agent"
                )
        return workloads


def add_plugin_folder(folder: Path) -> None:
    """Let plug-ins be imported from a folder. It goes last, so it never hides an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
