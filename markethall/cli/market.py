"""The `market` commands."""

import typer

from markethall.cli import market_analysis, market_grading

app = typer.Typer(no_args_is_help=True, help="MarketBench: calibration, auctions, cards and grading.")
app.command()(market_analysis.analyze)
app.command()(market_analysis.allocate)
app.command()(market_analysis.compare)
app.command()(market_grading.check)
app.command()(market_grading.grade)
app.command()(market_analysis.replay)
app.command()(market_analysis.simulate)
