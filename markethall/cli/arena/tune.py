"""`markethall arena tune`."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import JsonFlag, print_summary, say


def tune(
    strategy: Annotated[str, typer.Option(help="A built-in strategy, an entry point or module:Class.")],
    out: Annotated[Path, typer.Option(help="The run folder. The same command again resumes it.")],
    candidates: Annotated[
        int | None, typer.Option("--candidates", "--trials", help="How many to try. 100 by default.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(help="The most training seeds. Sized from the noise by default.")
    ] = None,
    validation_seeds: Annotated[int | None, typer.Option(help="To choose on. Sized likewise.")] = None,
    test_seeds: Annotated[int | None, typer.Option(help="To report on. Sized likewise.")] = None,
    first_seed: Annotated[int | None, typer.Option(help="Where seeds start. 1000 by default.")] = None,
    finalists: Annotated[int | None, typer.Option(help="How many are validated. 5 by default.")] = None,
    sampler: Annotated[str | None, typer.Option(help="cmaes (the default in a race), tpe or random.")] = None,
    sampler_seed: Annotated[int | None, typer.Option(help="For other samples. 0 by default.")] = None,
    objective: Annotated[str | None, typer.Option(help="mean (the default) or worst-tail.")] = None,
    tail: Annotated[float | None, typer.Option(help="The worst tail's share. 0.25 by default.")] = None,
    prune: Annotated[
        bool | None, typer.Option("--prune/--no-prune", help="Drop poor candidates early. On by default.")
    ] = None,
    parallel: Annotated[int | None, typer.Option(help="Candidates in play at once. 6 by default.")] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Search this parameter alone; may be repeated.")
    ] = None,
    params: options.ParamsOption = None,
    assignments: options.Set = None,
    scenario: options.ScenarioOption = None,
    days: options.Days = None,
    learning_rivals: options.LearningRivals = None,
    rules: options.RulesOption = None,
    world_key: options.WorldKey = None,
    catalogue: options.CatalogueOption = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Episodes at a time on each node. One per CPU by default.")
    ] = None,
    address: options.AddressOption = None,
    as_json: JsonFlag = False,
    race: Annotated[
        bool | None, typer.Option("--race/--no-race", help="Add seeds as needed. On, except under rules 1.")
    ] = None,
    detect: Annotated[
        float | None, typer.Option(help="The least gain to find, as a share of net worth. 0.02 by default.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Measure the noise, and say what gain the search could detect.")
    ] = False,
) -> None:
    """Search a strategy's parameters with Optuna, and report the gain on seeds that it never saw.

    \b
    markethall arena tune --strategy planner --candidates 60 --out runs/tune
    """
    from markethall.workloads.arena.studies.tune.workload import PARAMS_FILE, STUDY_FILE

    settings = options.given(
        strategy=strategy,
        params=options.strategy_params(params, assignments) or None,
        only=only,
        candidates=candidates,
        seeds=seeds,
        validation_seeds=validation_seeds,
        test_seeds=test_seeds,
        first_seed=first_seed,
        finalists=finalists,
        sampler=sampler,
        sampler_seed=sampler_seed,
        objective=objective,
        tail=tail,
        prune=prune,
        race=race,
        detect=detect,
        parallel=parallel,
        scenario=scenario,
        days=days,
        learning_rivals=learning_rivals,
        rules=rules,
        world_key=world_key,
        catalogue=catalogue,
    )
    sweep = {"tune": settings, "cluster": options.given(workers_per_node=workers)}
    if dry_run:
        from markethall.cluster.launch import plan_sweep
        from markethall.cluster.sweep.file import Sweep

        plan = plan_sweep(Sweep.from_data(sweep, folder=Path.cwd()), out, remote=address is not None)
        print_summary(plan, as_json=as_json)
        return
    options.run_section("tune", sweep, out, address, as_json)
    if not (out / PARAMS_FILE).exists():
        say("error: the strategy failed with every finalist's parameters, so none were written")
        raise typer.Exit(1)
    say(f'In a sweep: params = "{out / PARAMS_FILE}". To browse: optuna-dashboard {out / STUDY_FILE}')
