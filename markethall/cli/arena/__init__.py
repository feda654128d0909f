"""The `arena` commands."""

import typer

from markethall.cli.arena import ablate, explain, fork, play, serve, tools, tune

app = typer.Typer(no_args_is_help=True, help="Business Arena: play, tune and explain shops.")
app.command()(play.play)
app.command()(tools.tools)
app.command()(explain.explain)
app.command()(ablate.ablate)
app.command()(tune.tune)
app.command()(fork.fork)
app.command()(serve.serve)
