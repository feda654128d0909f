"""The `arena` commands."""

import typer

from markethall.cli import (
    arena_ablate,
    arena_explain,
    arena_fork,
    arena_play,
    arena_serve,
    arena_tools,
    arena_tune,
)

app = typer.Typer(no_args_is_help=True, help="Business Arena: play, tune and explain shops.")
app.command()(arena_play.play)
app.command()(arena_tools.tools)
app.command()(arena_explain.explain)
app.command()(arena_ablate.ablate)
app.command()(arena_tune.tune)
app.command()(arena_fork.fork)
app.command()(arena_serve.serve)
