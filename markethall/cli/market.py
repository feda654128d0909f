"""The `market` commands."""

import typer

app = typer.Typer(no_args_is_help=True, help="MarketBench: calibration, auctions, cards and grading.")
