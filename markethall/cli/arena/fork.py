"""`markethall arena fork`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import JsonFlag, say
from markethall.results.errors import InputError


def fork(
    source: Annotated[Path, typer.Argument(help="The run folder that holds the episode.")],
    day: Annotated[int, typer.Option(help="The first day that the new agent plays. Setup is day 0.")],
    trial: options.TrialArgument = None,
    agent: options.OfAgent = None,
    seed: options.OfSeed = None,
    successors: Annotated[
        list[str] | None,
        typer.Option(
            "--with", help="An agent of the sweep, or a strategy; may be repeated. The same agent by default."
        ),
    ] = None,
    sweep: Annotated[
        Path | None, typer.Option(help="Take agents from this file, not the run's sweep.")
    ] = None,
    repeats: Annotated[int, typer.Option(help="Forks for each agent.")] = 1,
    usd: Annotated[
        float | None, typer.Option(help="The most to spend. The sweep's limit by default.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. By default under SOURCE/forks.")] = None,
    address: options.AddressOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Carry on a recorded episode from any day with another agent. The days before cost nothing.

    \b
    markethall arena fork runs/first --agent sonnet --seed 1 --day 12 --with expert
    """
    from markethall.cluster.sweep.file import Sweep, add_plugin_folder
    from markethall.results.records import digest
    from markethall.results.store.run import Run
    from markethall.workloads.arena.play.recording import find_episode

    if source.is_file():
        raise InputError(f"{source} is a file; only an episode in a run folder can be forked")
    with Run(source) as run:
        record = find_episode(run, trial, agent, seed)
        parent = Sweep.load(sweep).to_data() if sweep else run.sweep
    folder = sweep.parent if sweep else Path.cwd()
    add_plugin_folder(folder.resolve())
    names = successors or [record.agent]
    data = {
        "agents": {name: _agent(name, parent.get("agents", {}), folder) for name in names},
        "limits": parent.get("limits", {}) | options.given(usd=usd),
        "cluster": parent.get("cluster", {}),
        "fork": {"run": str(source.resolve()), "trial": record.trial_id, "day": day, "repeats": repeats},
    }
    out = out or source / "forks" / f"{record.trial_id[:8]}-day-{day}-{digest(names)[:6]}"
    options.run_section("fork", data, out, address, as_json, folder)
    say(f"To see why: markethall arena explain {out}")


def _agent(name: str, agents: Mapping[str, Any], folder: Path) -> Any:
    from markethall.results.settings import suggest
    from markethall.workloads.arena.strategies import registry

    agent = agents.get(name, {"strategy": name})
    try:
        known = registry.knows(agent.get("strategy", ""), folder)
    except InputError as error:
        raise InputError(f"{error}; name the sweep file beside its module with --sweep") from error
    if known or name in agents:
        return agent
    hint = suggest(name, [*agents, *registry.names()])
    raise InputError(f"--with: {name!r} is neither an agent of the sweep nor a strategy; {hint}")
