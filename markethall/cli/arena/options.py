"""Options that several `arena` commands share."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from markethall.results.errors import InputError
from markethall.workloads.arena.mechanisms import LATEST_RULES

if TYPE_CHECKING:
    from markethall.results.records import TrialRecord
    from markethall.workloads.arena.play.episode import Episode
    from markethall.workloads.arena.play.recording import Recording

ScenarioOption = Annotated[
    str | None, typer.Option(help="standard, trade-war, supply-crunch, long-horizon, or a TOML file.")
]
Days = Annotated[int | None, typer.Option(help="How many days, up to 365. The scenario's by default.")]
LearningRivals = Annotated[
    bool | None, typer.Option("--learning-rivals/--no-learning-rivals", help="Rivals that answer the shop.")
]
RulesOption = Annotated[
    int | None,
    typer.Option(
        min=1, max=LATEST_RULES, help="The version of the rules: the folder's or game's, or the latest."
    ),
]
WorldKey = Annotated[
    str | None,
    typer.Option(envvar="MARKETHALL_WORLD_KEY", help="A secret that makes each seed's world private."),
]
CatalogueOption = Annotated[str | None, typer.Option(help="A table of supplier offers to trade in.")]
ParamsOption = Annotated[Path | None, typer.Option(help="A TOML file of the strategy's parameters.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One parameter.")]
AddressOption = Annotated[str | None, typer.Option(help="A running Ray cluster. By default one starts here.")]
TrialArgument = Annotated[
    str | None, typer.Argument(help="The start of a trial's id; or use --agent and --seed.")
]
OfAgent = Annotated[str | None, typer.Option("--agent", help="Pick the recorded episode of this agent.")]
OfSeed = Annotated[int | None, typer.Option("--seed", help="Pick the recorded episode on this seed.")]


def given(**options: Any) -> dict[str, Any]:
    """What was left out takes the default of the settings that it is for."""
    return {name: value for name, value in options.items() if value is not None}


def strategy_params(file: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    from markethall.results.reader import read_toml

    params = dict(read_toml(file)) if file else {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}")
        try:
            params[name.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            params[name.strip()] = text
    return params


def recorded(source: Path, trial: str | None, agent: str | None, seed: int | None) -> tuple["Recording", str]:
    """An episode of a run folder, or a game that `arena play` saved, and a title for it."""
    from markethall.results.store.run import Run
    from markethall.workloads.arena.interfaces.by_hand import read_game
    from markethall.workloads.arena.play.recording import find_episode, read_recording

    if source.is_file():
        if given(trial=trial, agent=agent, seed=seed):
            raise InputError(f"{source} holds one game; leave out the trial, --agent and --seed")
        return read_game(source), source.name
    with Run(source) as run:
        record = find_episode(run, trial, agent, seed)
        return read_recording(run, record), _title(record)


def replayed(source: Path, trial: str | None, agent: str | None, seed: int | None) -> tuple["Episode", str]:
    """A recorded episode played again, and its title. A seat is played again with its whole match."""
    from markethall.results.store.run import Run
    from markethall.workloads.arena.tournament.records import is_seat
    from markethall.workloads.arena.tournament.replay import replay_seat

    if trial and not source.is_file():
        with Run(source) as run:
            if is_seat(record := run.trial(trial)):
                return replay_seat(run, record), _title(record)
    recording, title = recorded(source, trial, agent, seed)
    return recording.replay(), title


def _title(record: "TrialRecord") -> str:
    return f"{record.agent} on {record.task}, repeat {record.repeat} (trial {record.trial_id})"


def run_section(
    section: str,
    data: dict[str, Any],
    out: Path | None,
    address: str | None,
    as_json: bool,
    folder: Path | None = None,
) -> None:
    """Run a sweep of one section on the cluster and print its summary. Exits 1 if it is incomplete."""
    from markethall.cluster.sweep.file import Sweep
    from markethall.dashboards.terminal.output import print_summary
    from markethall.results.store.run import Run
    from markethall.runs import run_with_progress

    if out and Run.exists(out):
        with Run(out) as run:
            if run.sweep and section not in run.sweep:
                raise InputError(f"{out} holds a different kind of run; give --out a new folder")
    result = run_with_progress(Sweep.from_data(data, folder=folder or Path.cwd()), out, address=address)
    print_summary(result.summaries[section], as_json=as_json)
    if not result.complete:
        raise typer.Exit(1)
