"""`markethall arena ablate`."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import JsonFlag, print_summary
from markethall.results.errors import InputError


def ablate(
    source: Annotated[
        Path | None, typer.Argument(help="A run folder or saved game, to ablate one recorded episode.")
    ] = None,
    trial: options.TrialArgument = None,
    seeds: Annotated[int | None, typer.Option(help="How many matched seeds. 30 by default.")] = None,
    first_seed: Annotated[int | None, typer.Option(help="The first of them. 1 by default.")] = None,
    mechanisms: Annotated[
        list[str] | None, typer.Option("--mechanism", help="Only this one; may be repeated.")
    ] = None,
    agent: options.OfAgent = None,
    seed: options.OfSeed = None,
    scenario: options.ScenarioOption = None,
    days: options.Days = None,
    learning_rivals: options.LearningRivals = None,
    rules: options.RulesOption = None,
    world_key: options.WorldKey = None,
    out: Annotated[Path | None, typer.Option(help="Keep the run here, so that it can be resumed.")] = None,
    address: options.AddressOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Play each mechanism as intended, neglected and misused, and compare.

    \b
    markethall arena ablate --seeds 30
    markethall arena ablate runs/first --agent sonnet --seed 1 --mechanism pricing
    """
    settings = options.given(
        seeds=seeds,
        first_seed=first_seed,
        scenario=scenario,
        days=days,
        learning_rivals=learning_rivals,
        rules=rules,
        world_key=world_key,
    )
    if source is None:
        if agent is not None or seed is not None:
            raise InputError("--agent and --seed pick an episode of a run folder; did you mean --seeds?")
        sweep = {"ablate": settings | options.given(mechanisms=mechanisms)}
        options.run_section("ablate", sweep, out, address, as_json)
        return
    if settings.keys() - {"world_key"} or out or address:
        raise InputError("a recorded episode has its own world; give only --agent, --seed and --mechanism")
    from markethall.workloads.arena.studies.ablate import ACTING, ablate_recording

    recording, title = options.recorded(source, trial, agent, seed)
    print_summary(ablate_recording(recording, mechanisms or ACTING, title), as_json=as_json)
