"""`markethall arena play`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import JsonFlag, print_json, print_summary, say
from markethall.results.errors import InputError
from markethall.results.summary import Summary
from markethall.results.text import printable

if TYPE_CHECKING:
    from markethall.workloads.arena.play.episode import Episode

DEFAULT_SEED = 1


def play(
    strategy: Annotated[
        str | None, typer.Option(help="idle, random, baseline (the default), expert, ..., or module:Class.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help=f"Which world. {DEFAULT_SEED} by default.")] = None,
    params: options.ParamsOption = None,
    assignments: options.Set = None,
    by_hand: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Play yourself, one call a line on stdin. FILE keeps the game."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="Keep the game in a new file, for `arena explain`.")
    ] = None,
    scenario: options.ScenarioOption = None,
    days: options.Days = None,
    learning_rivals: options.LearningRivals = None,
    rules: options.RulesOption = None,
    world_key: options.WorldKey = None,
    catalogue: options.CatalogueOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Play one episode here, with a scripted strategy or by hand.

    \b
    markethall arena play --strategy expert --seed 7
    echo "get_trends limit=5" | markethall arena play --by-hand game.json
    """
    from markethall.results.settings import parse_settings
    from markethall.workloads.arena.analysis.explain import overview
    from markethall.workloads.arena.interfaces.by_hand import save_game
    from markethall.workloads.arena.play import autopilot
    from markethall.workloads.arena.play.outcome import describe
    from markethall.workloads.arena.settings import OneWorld
    from markethall.workloads.arena.strategies.registry import choose

    asked = options.given(
        seed=seed,
        scenario=scenario,
        days=days,
        learning_rivals=learning_rivals,
        rules=rules,
        world_key=world_key,
        catalogue=catalogue,
    )
    if by_hand:
        if strategy or params or assignments or save:
            raise InputError("--by-hand goes without --strategy, --params, --set and --save")
        _by_hand(by_hand, asked, as_json)
        return
    if save and save.exists():
        raise InputError(f"{save} exists; give --save a new file, or remove that one")
    if strategy and ":" in strategy:
        from markethall.cluster.sweep.file import add_plugin_folder

        add_plugin_folder(Path.cwd())
    world, name = parse_settings(OneWorld, {"seed": DEFAULT_SEED} | asked, "play"), strategy or "baseline"
    loaded = world.load()
    choice = choose(name, options.strategy_params(params, assignments), rules=loaded.rules)
    episode = autopilot.play(choice, world.seed, loaded)
    if save:
        save_game(save, episode, world.seed)
    data = {**describe(episode), "strategy": name, "seed": world.seed, "scenario": episode.scenario.name}
    print_summary(Summary(overview(data, f"{name} on seed {world.seed}"), data), as_json=as_json)


def _by_hand(path: Path, asked: dict[str, Any], as_json: bool) -> None:
    from markethall.workloads.arena.interfaces.by_hand import HOW_TO_PLAY, answer, save_game
    from markethall.workloads.arena.play.briefing import briefing, recap
    from markethall.workloads.arena.play.episode import render

    is_new = not path.exists()
    episode, seed = _open_game(path, asked)
    if is_new:
        save_game(path, episode, seed)
        say(f"{briefing(episode.scenario)}\n")
    if is_new or sys.stdin.isatty():
        say(f"{recap(episode)}\n\n{HOW_TO_PLAY}\n")
    results = []
    for line in _lines(episode):
        result = answer(episode, line)
        save_game(path, episode, seed)
        results.append(result)
        if not as_json:
            echoed = "" if sys.stdin.isatty() else f"> {line[:200]}\n"
            typer.echo(printable(f"{echoed}{result if isinstance(result, str) else render(result)}\n"))
    net_worth = episode.net_worth_cents / 100
    if as_json:
        print_json({"net_worth": net_worth, "day": episode.day, "done": episode.done, "results": results})
    elif episode.done:
        say(f"The episode is over at ${net_worth:,.2f}. To see why: markethall arena explain {path}")


def _open_game(path: Path, asked: dict[str, Any]) -> tuple["Episode", int]:
    from markethall.results.settings import parse_settings
    from markethall.workloads.arena.interfaces.by_hand import read_game
    from markethall.workloads.arena.play.episode import Episode
    from markethall.workloads.arena.play.folder import agrees_with
    from markethall.workloads.arena.settings import OneWorld

    world = parse_settings(OneWorld, {"seed": DEFAULT_SEED} | asked, "play")
    if not path.exists():
        return Episode(world.load(), world.seed), world.seed
    game = read_game(path)
    others = {name: value for name, value in asked.items() if name != "seed"}
    if asked.get("seed", game.seed) != game.seed or not agrees_with(game.scenario, others, "play"):
        raise InputError(f"{path} holds a game in another world; leave those options out, or name a new file")
    return game.replay(), game.seed


def _lines(episode: "Episode") -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            typer.echo(f"day {episode.day}> ", nl=False, err=True)
        line = sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace")
        if not line or line.strip() == "quit":
            return
        if line.strip() and not line.lstrip().startswith("#"):
            yield line.strip()
