"""The `arena` commands."""

import typer

app = typer.Typer(no_args_is_help=True, help="Business Arena: play, tune and explain shops.")
