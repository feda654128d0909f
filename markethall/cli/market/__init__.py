"""The `market` commands."""

import typer

from markethall.cli.market import analysis, grading, stages

app = typer.Typer(no_args_is_help=True, help="MarketBench: calibration, auctions, cards and grading.")
app.command()(analysis.analyze)
app.command()(analysis.allocate)
app.command()(analysis.compare)
app.command()(stages.stages)
app.command()(grading.check)
app.command()(grading.grade)
app.command()(analysis.replay)
app.command()(analysis.simulate)
