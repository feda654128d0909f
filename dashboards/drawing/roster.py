"""How agents are named and coloured, the same on every page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from markethall.dashboards.drawing.charts import series_colour
from markethall.results.store.run import Run
from markethall.results.summary import Cell, Table
from markethall.results.text import marked_scripted

_ONLY = "only:"
_VERSUS = " - "


@dataclass(frozen=True)
class Roster:
    """A run's agents in the sweep's order, with their tags and which of them are scripted."""

    names: Sequence[str] = ()
    scripted: frozenset[str] = frozenset()
    tags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By agent."""

    @classmethod
    def of(cls, run: Run) -> Self:
        """Ablations and searches play strategies under labels of their own, which are scripted too."""
        agents = run.agents
        scripted = {name for name, agent in agents.items() if not agent.get("model")}
        scripted |= run.agents_with_flag("score_only") - agents.keys()
        return cls(
            list(agents), frozenset(scripted), {name: one.get("tags", ()) for name, one in agents.items()}
        )

    def label(self, name: str) -> str:
        return marked_scripted(name) if name in self.scripted else name

    def labels(self, names: Iterable[str]) -> list[str]:
        return [self.label(name) for name in names]

    def colour(self, name: str) -> str:
        return series_colour(self.names.index(name)) if name in self.names else "muted"

    def groups(self, among: Sequence[str]) -> dict[str, list[str]]:
        """The agents of each tag, under a label that says whether any is scripted.

        There are none unless some tag tells agents apart.
        """
        members: dict[str, list[str]] = {}
        for name in among:
            for tag in dict.fromkeys(self.tags.get(name, ())):
                members.setdefault(tag, []).append(name)
        if all(len(names) == len(among) for names in members.values()):
            return {}
        return {self._group_label(tag, names): names for tag, names in sorted(members.items())}

    def _group_label(self, tag: str, names: Sequence[str]) -> str:
        if self.scripted.issuperset(names):
            return marked_scripted(tag)
        return tag if self.scripted.isdisjoint(names) else f"{tag} (partly scripted)"

    def mention(self, text: str) -> str:
        """Label an agent where it stands alone, in an `only:` rule, or in a pair."""
        first, versus, second = text.partition(_VERSUS)
        if text in self.scripted:
            return self.label(text)
        if text.startswith(_ONLY):
            return _ONLY + self.label(text.removeprefix(_ONLY))
        if versus and first in self.names and second in self.names:
            return self.label(first) + versus + self.label(second)
        return text

    def labelled(self, table: Table) -> Table:
        """An agent may share its name with a tag, or with a style such as "idle": those columns stay."""
        naming = [
            one.title.lower() == "agent" or (i == 0 and one.title != "Tag")
            for i, one in enumerate(table.columns)
        ]

        def cell(value: Cell, names_agents: bool) -> Cell:
            return self.mention(value) if names_agents and isinstance(value, str) else value

        return replace(table, rows=[list(map(cell, row, naming)) for row in table.rows])
