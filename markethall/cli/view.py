"""The `view` command."""

import contextlib
from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json, say


def view(
    folder: RunFolder,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8350, or any free port if that is taken.")
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Browse a run, live or ended: its health, its trials and their transcripts. It changes nothing.

    \b
    markethall view runs/a --open
    """
    import threading
    import webbrowser

    from markethall.dashboards.viewer.server import Viewer

    viewer = Viewer(folder, port)
    say(f"Serving {folder} to this machine only. Ctrl-C stops.")
    if as_json:
        print_json({"url": viewer.url})
    else:
        typer.echo(viewer.url)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        viewer.serve()
