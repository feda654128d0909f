"""A panel from wherever the user points: a panel file, published results or a run folder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.results.store.migrations import FILE_NAME
from markethall.results.store.run import Run
from markethall.workloads.market.panel.from_run import SECTION, panel_of
from markethall.workloads.market.panel.gaps import under_policy
from markethall.workloads.market.panel.prices import prices_for
from markethall.workloads.market.panel.rows import Panel, PanelRow, load_panel
from markethall.workloads.market.panel.unscored import ErrorPolicy

Source = str | PathLike[str]


def is_run(path: Path) -> bool:
    """Say whether the path is a run folder, and not a file or a folder of published results."""
    return (path / FILE_NAME).is_file()


def load_source(source: Source, prices: Source | None = None, tasks: Collection[str] | None = None) -> Panel:
    """For a run, `prices` changes blended prices only: stated and actual dollars stay as recorded.

    `tasks` are the ids of the benchmark, for published files that list only what was solved.
    """
    path = Path(source).expanduser()
    if not is_run(path):
        return load_panel(path, prices, tasks)
    with Run(path) as run:
        panel = panel_of(run)
    given = {} if prices is None else prices_for({row.agent for row in panel}, prices)

    def priced(rows: Sequence[PanelRow]) -> tuple[PanelRow, ...]:
        return tuple(replace(row, blended_price=given.get(row.agent, row.blended_price)) for row in rows)

    return replace(panel, rows=priced(panel), errored=priced(panel.errored), pending=priced(panel.pending))


def load_sources(
    sources: Sequence[Source],
    prices: Source | None = None,
    known_as: Mapping[str, str] | None = None,
    errors: ErrorPolicy = "exclude",
) -> Panel:
    """Several sources as one panel. Where their rows would collide, each card is led by its source's name.

    An agent takes one name in all of them. `known_as` gives its other name, and so does a run's sweep.
    """
    loaded = [under_policy(load_source(source, prices), errors) for source in sources]
    panels, notes = _paired(sources, loaded, known_as or {})
    rows = [row for panel in panels for row in panel]
    notes += [note for panel in panels for note in panel.notes]
    if len({(row.arm, row.agent, row.task, row.token_budget, row.repeat) for row in rows}) < len(rows):
        named = enumerate(zip(sources, panels, strict=True), 1)
        rows = [
            replace(row, card=f"{i}:{Path(source).stem}:{row.card}")
            for i, (source, panel) in named
            for row in panel
        ]
        notes.append("The sources have arms of the same name, so each arm is named by source too.")
    return Panel(tuple(rows), tuple(dict.fromkeys(notes)))


def _paired(
    sources: Sequence[Source], panels: Sequence[Panel], known_as: Mapping[str, str]
) -> tuple[list[Panel], list[str]]:
    """Return the panels with each agent under one name, and notes on what was paired and what was not."""
    agents = [{row.agent for row in panel} for panel in panels]
    everyone = set().union(*agents)
    for name in (*known_as, *known_as.values()):
        if name not in everyone:
            raise InputError(f"--known-as: no source has an agent {name!r}; {suggest(name, everyone)}")
    aliases = [*known_as.items(), *(pair for source in sources for pair in _aliases_in_sweep(Path(source)))]
    paired, notes = [], []
    for source, panel, own in zip(sources, panels, agents, strict=True):
        renamed: dict[str, str] = {}
        for name, alias in aliases:
            if alias in own and name in everyone and name not in own and name not in renamed.values():
                renamed.setdefault(alias, name)
        notes += [f"{alias} in {source} is taken to be {name}." for alias, name in renamed.items()]
        rows = (replace(row, agent=renamed.get(row.agent, row.agent)) for row in panel)
        paired.append(replace(panel, rows=tuple(rows)))
    return paired, notes + _unpaired_notes(sources, paired)


def _aliases_in_sweep(path: Path) -> list[tuple[str, str]]:
    """Return (agent, other name) from a run's `known_as`, and then for each model that one agent uses."""
    if not is_run(path.expanduser()):
        return []
    with Run(path.expanduser()) as run:
        known_as = run.sweep.get(SECTION, {}).get("known_as", {})
        models = {name: agent["model"] for name, agent in run.agents.items() if agent.get("model")}
    used = list(models.values())
    return [*known_as.items(), *((name, model) for name, model in models.items() if used.count(model) == 1)]


def _unpaired_notes(sources: Sequence[Source], panels: Sequence[Panel]) -> list[str]:
    """A source that shares no agent with the others can only add agents to arms that all sources have."""
    notes = []
    for i, (source, panel) in enumerate(zip(sources, panels, strict=True)):
        others = [row for j, other in enumerate(panels) if j != i for row in other]
        own = sorted({row.agent for row in panel})
        if not others or not {row.agent for row in others}.isdisjoint(own):
            continue
        problem = (
            f"{source} has no agent in common with the other sources. If one is the same agent under "
            f"another name, pair them with --known-as '{others[0].agent}={own[0]}'"
        )
        if not {row.arm for row in panel} >= {row.arm for row in others}:
            raise InputError(problem)
        notes.append(f"{problem}.")
    return notes
