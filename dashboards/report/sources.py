"""Read run folders and panel files into the sections of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from markethall.dashboards.drawing.coverage import spend_caveats
from markethall.dashboards.drawing.pages import moment
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import Block, Folded, Section, Source, counted
from markethall.dashboards.report.sections import provenance
from markethall.dashboards.report.sections.arena import arena_section
from markethall.dashboards.report.sections.market import live_section, market_section
from markethall.dashboards.report.sections.overview import overview_blocks
from markethall.dashboards.report.sections.tournament import tournament_section
from markethall.dashboards.scoreboard.board import Scoreboard, measures_of
from markethall.dashboards.scoreboard.reading import read_scoreboard, read_summaries
from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.results.store.run import Run
from markethall.results.summary import Summary, Table
from markethall.workloads.market.auctions.records import Settlement
from markethall.workloads.market.auctions.settlement import settle
from markethall.workloads.market.panel.frame import by_arm
from markethall.workloads.market.panel.from_run import panel_rows
from markethall.workloads.market.panel.gaps import under_policy
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.panel.source import is_run, load_source
from markethall.workloads.market.panel.unscored import ErrorPolicy

_TITLES = {
    "arena": "Business Arena",
    "tournament": "Tournament",
    "market": "MarketBench",
    "live": "Live market",
    "ablate": "Ablations",
    "tune": "Search",
}


@dataclass(frozen=True)
class ReportOptions:
    """What the command line may change in a report."""

    prices: Path | None = None
    terms: Mapping[str, float] = field(default_factory=dict)
    """Any of `penalty`, `max_reserve` and `value`. With these or prices, a run's market is settled again."""
    tags: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By agent, on top of the sweep's."""
    arm: str | None = None
    """The card and style whose forecasts give the market's figures. By default, the plainest."""
    reference: str | None = None
    """The card and style with which the others are compared. By default, the plainest."""
    errors: ErrorPolicy = "exclude"
    """What becomes of attempts that have no outcome."""

    @property
    def changes_market(self) -> bool:
        return bool(self.prices or self.terms or self.arm or self.reference or self.errors != "exclude")


def read_sources(paths: Sequence[Path], options: ReportOptions | None = None) -> list[Source]:
    options = options or ReportOptions()
    read = [_read_run(path, options) if is_run(path) else _read_panel(path, options) for path in paths]
    known = [name for source in read for name in source.board.roster.names]
    for name in options.tags:
        if name not in known:
            raise InputError(f"--tag: no agent is named {name!r}; {suggest(name, known)}")
    if (options.arm or options.reference) and not any(source.has_arms for source in read):
        flag = "--arm" if options.arm else "--reference"
        raise InputError(f"{flag} names a card and style of a [market] section, and no source has one")
    return read


def _tagged(roster: Roster, options: ReportOptions) -> Roster:
    return replace(
        roster, tags={n: [*roster.tags.get(n, ()), *options.tags.get(n, ())] for n in roster.names}
    )


def _read_panel(path: Path, options: ReportOptions) -> Source:
    if not path.exists() and "*" not in str(path):
        raise InputError(f"{path} does not exist; give the --out of a run, or a panel file")
    panel = under_policy(load_source(path, options.prices), options.errors)
    names, tasks = sorted({row.agent for row in panel}), len({row.task for row in panel})
    roster = _tagged(Roster(names, frozenset(row.agent for row in panel if row.scripted)), options)
    summary = _settled(panel, options, {})
    board = Scoreboard(roster, measures_of({"market": summary}), warnings=summary.warnings)
    rows = counted(len(panel), "row")
    return Source(
        name=path.name,
        description=f"A panel of {rows}: {counted(len(names), 'agent')} on {counted(tasks, 'task')}.",
        sections=[_labelled(market_section(summary, roster, panel), roster)],
        board=board,
        overview=overview_blocks(board),
        shows_scripted=bool(roster.scripted),
        has_arms=True,
        coverage=[provenance.panel_coverage(panel, roster)],
    )


def _read_run(folder: Path, options: ReportOptions) -> Source:
    with Run(folder) as run:
        roster, status = _tagged(Roster.of(run), options), run.status()
        summaries = {name: _under_terms(run, one, options) for name, one in read_summaries(run).items()}
        board = read_scoreboard(run, status, summaries)
        caveats = spend_caveats(status)
        if status.errored or status.pending:
            but = ", except that such attempts count as failures" if options.errors == "fail" else ""
            caveats.insert(0, f"Errored and pending trials have no score, and enter no figure{but}.")
        if status.superseded:
            caveats.append(f"{status.superseded:,} results of earlier versions of the sweep enter no figure.")
        # The arena's yardsticks are scripted too, but they are auxiliary, and no agents of the report.
        measured = {name for name, tally in status.agents.items() if tally.planned}
        return Source(
            name=folder.resolve().name,
            description=_description(run),
            sections=[_labelled(_section(run, name, one, roster), roster) for name, one in summaries.items()],
            board=board,
            overview=overview_blocks(board),
            shows_scripted=not roster.scripted.isdisjoint([*measured, *board.agents]),
            has_arms=any(summary.kind == "market" for summary in summaries.values()),
            status=status,
            caveats=caveats,
            coverage=provenance.run_coverage(status, roster),
            provenance=provenance.run_provenance(run, roster),
        )


def _description(run: Run) -> str:
    text = f"A run of {counted(len(run.agents), 'agent')}" if run.agents else "A run"
    if starts := run.facts.starts:
        text += f", begun {moment(starts[0]['at'])} with markethall {starts[0]['versions']['markethall']}"
    return f"{text}."


def _section(run: Run, name: str, summary: Summary, roster: Roster) -> Section:
    """The summary's kind chooses the section, since a sweep may give any workload any name."""
    tagged = run.trials(name) if any(roster.tags.values()) else []
    match summary.kind:
        case "arena":
            section = arena_section(summary, roster, tagged)
        case "tournament":
            section = tournament_section(summary, roster)
        case "market":
            section = market_section(summary, roster, panel_rows(tagged))
        case "live":
            section = live_section(summary, roster)
        case "ablation" | "search":
            from markethall.dashboards.report.sections import studies  # It loads Optuna, which is slow.

            section = (studies.search_section if summary.kind == "search" else studies.ablation_section)(
                summary
            )
        case _:
            tables = f"Its results are in {counted(len(summary.tables), 'table')} of this report."
            nothing = [] if summary.measures else ["It has no results yet."]
            findings = summary.notes or ([tables] if summary.tables else nothing)
            return Section(_TITLES.get(name, name), findings, summary.tables)
    return section if name in _TITLES else replace(section, title=f"{section.title}: {name}")


def _under_terms(run: Run, summary: Summary, options: ReportOptions) -> Summary:
    """Return the summary, and settle a market's again if the options change its prices, terms or arms."""
    if summary.kind != "market" or not options.changes_market:
        return summary
    data = Settlement.from_data(summary.data)
    stored = {"penalty": data.penalty, "max_reserve": data.max_reserve, "value": data.allocation.value}
    rows = load_source(run.folder, options.prices)
    again = _settled(under_policy(rows, options.errors), options, stored)
    # A run's summary also tells what no terms can change, such as its coverage and the tasks it set aside.
    plain = _settled(rows, ReportOptions(), stored)
    redone = {table.key for table in plain.tables}
    return replace(
        again,
        tables=[*again.tables, *(table for table in summary.tables if table.key not in redone)],
        notes=[*(note for note in summary.notes if note not in plain.notes), *again.notes],
        warnings=[*(one for one in summary.warnings if one not in plain.warnings), *again.warnings],
    )


def _settled(rows: Sequence[PanelRow], options: ReportOptions, terms: Mapping[str, float]) -> Summary:
    if options.reference:
        by_arm(rows, options.reference)  # It refuses an unknown name, even where there is one arm only.
    return settle(rows, **{**terms, **options.terms}, arm=options.arm, reference=options.reference)


def _labelled(section: Section, roster: Roster) -> Section:
    def labelled(block: Block) -> Block:
        if isinstance(block, Folded):
            return Folded([roster.labelled(table) for table in block.tables])
        return roster.labelled(block) if isinstance(block, Table) else block

    return replace(section, blocks=list(map(labelled, section.blocks)))
