"""`markethall arena serve`."""

import contextlib
import os
import secrets
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from markethall.cli.arena import options
from markethall.dashboards.terminal.output import say
from markethall.results.errors import InputError

if TYPE_CHECKING:
    from markethall.workloads.arena.interfaces.served import ServedEpisode

TOKEN_VARIABLE = "MARKETHALL_SERVE_TOKEN"


def serve(
    out: Annotated[Path, typer.Option(help="The run folder: a new one, or a sweep's.")] = Path("runs/served"),
    name: Annotated[str, typer.Option(help="The agent's name on the leaderboard.")] = "outside",
    seed: Annotated[int, typer.Option(help="Which world.")] = 1,
    http: Annotated[
        int | None,
        typer.Option(
            metavar="PORT",
            min=0,
            max=65535,
            help=f"Serve HTTP on loopback, not stdio; 0 picks a port. Token: ${TOKEN_VARIABLE}, or new.",
        ),
    ] = None,
    finish: Annotated[
        bool,
        typer.Option("--finish", help="Serve nothing: score the episode that the agent left unfinished."),
    ] = False,
    scenario: options.ScenarioOption = None,
    days: options.Days = None,
    learning_rivals: options.LearningRivals = None,
    rules: options.RulesOption = None,
    world_key: options.WorldKey = None,
    catalogue: options.CatalogueOption = None,
) -> None:
    """Let any outside agent run a shop, over the Model Context Protocol. It is recorded as a trial.

    The same command again carries on an unfinished episode, or begins the next repeat.

    \b
    markethall arena serve --name my-agent --seed 1 --out runs/served
    """
    from markethall.cluster.local_host import LocalHost, start_empty_run
    from markethall.results.settings import parse_settings
    from markethall.results.store.writer import Store
    from markethall.workloads.arena.interfaces.served import ServedEpisode, next_trial, served_scenario
    from markethall.workloads.arena.settings import OneWorld

    asked = options.given(
        scenario=scenario,
        days=days,
        learning_rivals=learning_rivals,
        rules=rules,
        world_key=world_key,
        catalogue=catalogue,
    )
    parse_settings(OneWorld, asked | {"seed": seed}, "serve").load()
    with _listener(http) as listener, Store(out) as store:
        if not store.facts.sweep:
            start_empty_run(store, "arena", asked)
        if name in store.facts.sweep.get("agents", {}):
            raise InputError(f"the sweep in {out} has an agent named {name!r}; choose another --name")
        world = served_scenario(store.facts.sweep, out / store.facts.sweep_folder, out, asked)
        trial = next_trial(name, world, seed, store.scored_trial_ids(name))
        host = LocalHost(store, "arena", trial)
        served = ServedEpisode(host, world, seed, host.score)
        if finish and not served.episode.calls:
            raise InputError(f"{out} has no unfinished episode of {name!r} on seed {seed}")
        try:
            if finish:
                served.finish()
            else:
                _serve(served, listener)
        finally:
            host.publish()
    if served.scored:
        say(f"{name} ended at ${served.episode.net_worth_cents / 100:,.2f}: trial {trial.id}")
        say(f"For the leaderboard: markethall report {out}")
    elif served.episode.calls:
        say(f"Left on day {served.episode.day}. Serve it again to go on, or add --finish to score it.")


def _listener(port: int | None) -> contextlib.AbstractContextManager[socket.socket | None]:
    from markethall.workloads.arena.interfaces.mcp_server import LOOPBACK

    try:
        return contextlib.nullcontext() if port is None else socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; choose another, or 0") from None


def _serve(served: "ServedEpisode", listener: socket.socket | None) -> None:
    import asyncio

    from markethall.workloads.arena.interfaces.mcp_server import LOOPBACK, over_http, over_stdio, shop_server
    from markethall.workloads.arena.play.briefing import briefing

    server = shop_server(served.call, briefing(served.episode.scenario), served.episode.tools.values())
    with contextlib.suppress(KeyboardInterrupt):
        if listener is None:
            asyncio.run(over_stdio(server))
            return
        token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(24)
        shown = f"${TOKEN_VARIABLE}" if os.environ.get(TOKEN_VARIABLE) else token
        say(f"Serving http://{LOOPBACK}:{listener.getsockname()[1]}/mcp\nAuthorization: Bearer {shown}")
        asyncio.run(over_http(server, listener, token))
