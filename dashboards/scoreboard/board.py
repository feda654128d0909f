"""The scoreboard as a record. It is built from the summaries' measures, and knows no benchmark."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.words import in_brief, listing
from markethall.dashboards.scoreboard.variations import Variation
from markethall.results.summary import Caution, Cell, Column, Measure, Summary, Table

SPENT = Column("Spent", "$,.2f")
UNRANKED = "unranked"
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Scoreboard:
    """Each agent's headline figures and bill, the reasons to doubt them, and what varied settings did."""

    roster: Roster
    measures: Sequence[Measure] = ()
    spent: Mapping[str, float | None] = field(default_factory=dict)
    """Each agent's dollars over the whole run, or None where they are unknown. A panel file has none."""
    gaps: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By agent, what its figures lack, such as "3 errored"."""
    warnings: Sequence[Caution] = ()
    variations: Sequence[Variation] = ()

    @property
    def agents(self) -> list[str]:
        """Best first by the first measure, then those that have only later measures, or none yet."""
        measured = [name for measure in self.measures for name in measure.values]
        return list(dict.fromkeys([*measured, *self.spent]))

    def flags(self, agent: str) -> list[str]:
        """The few words that stand in an agent's row to qualify its figures."""
        labels = [warning.label for warning in self.warnings if warning.agent == agent and warning.label]
        return list(dict.fromkeys([*labels, *self.gaps.get(agent, ())]))

    def spent_text(self, agent: str) -> str:
        dollars = self.spent.get(agent)
        return "unknown" if dollars is None else SPENT.text(dollars)

    def table(self) -> Table:
        """The whole scoreboard, for exports and for `summary --all`."""
        agents = self.agents
        columns: list[tuple[Column, Sequence[Cell]]] = [(Column("Agent"), self.roster.labels(agents))]
        for measure in self.measures:
            columns.append((measure.column, [measure.values.get(name) for name in agents]))
            if measure.ranks:
                ranks = [rank_text(measure, name) or None for name in agents]
                columns.append((Column(f"{measure.column.title} rank"), ranks))
        if self.spent:
            columns.append((SPENT, [self.spent.get(name) for name in agents]))
        if any(map(self.flags, agents)):
            columns.append((Column("Warnings"), [", ".join(self.flags(name)) for name in agents]))
        rows = list(zip(*(cells for _, cells in columns), strict=True))
        return Table("Scoreboard", [column for column, _ in columns], rows, self.legend(), "scoreboard")

    def legend(self) -> str:
        """Say what the columns mean, to a reader who does not know the benchmarks."""
        meanings = {f"{one.column.title} is {one.meaning}.": None for one in self.measures if one.meaning}
        sentences = list(meanings)
        if self.measures:
            sentences.append("Brackets, where shown, are 95% intervals.")
        if any(measure.ranks for measure in self.measures):
            sentences.append("A rank such as 1-3 means that the data allow any of those places.")
        return " ".join(sentences)

    def to_data(self) -> dict[str, Any]:
        """The scoreboard as `--json` prints it."""
        return {
            "agents": {name: self._row_data(name) for name in self.agents},
            "warnings": [asdict(warning) for warning in self.warnings],
            "variations": [variation.to_data() for variation in self.variations],
        }

    def _row_data(self, agent: str) -> dict[str, Any]:
        figures = {
            measure.key: {**measure.values[agent]._asdict(), "rank": measure.ranks.get(agent)}
            for measure in self.measures
            if agent in measure.values
        }
        return {
            "scripted": agent in self.roster.scripted,
            "measures": figures,
            "spent_usd": self.spent.get(agent),
            "flags": self.flags(agent),
        }


def rank_text(measure: Measure, agent: str) -> str:
    """An agent's place by a measure. It is empty if the measure ranks nobody, or the agent has no figure."""
    if not measure.ranks or agent not in measure.values:
        return ""
    return str(measure.ranks.get(agent, UNRANKED))


def measures_of(summaries: Mapping[str, Summary]) -> list[Measure]:
    """Gather the sections' measures. Where two sections have the same one, each is named by its section."""
    found = [(name, one) for name, summary in summaries.items() for one in summary.measures if one.values]
    keys, titles = Counter(one.key for _, one in found), Counter(one.column.title for _, one in found)
    measures = []
    for section, one in found:
        if keys[one.key] > 1 or titles[one.column.title] > 1:
            column = replace(one.column, title=f"{one.column.title} ({section})")
            measures.append(replace(one, key=f"{section}.{one.key}", column=column))
        else:
            measures.append(one)
    return measures


def warning_sentences(warnings: Sequence[Caution], roster: Roster, most_names: int = 1000) -> list[str]:
    """Write each warning once, after the names of all the agents that have it."""
    agents: dict[str, list[str]] = {}
    for warning in dict.fromkeys(warnings):
        names = agents.setdefault(warning.text, [])
        if warning.agent:
            names.append(in_brief(roster.label(warning.agent), _LONGEST_NAME))
    return [f"{listing(names, most_names)}: {text}" if names else text for text, names in agents.items()]
