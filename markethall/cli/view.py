"""The `view` command."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.status import RunFolder
from markethall.dashboards.terminal.output import JsonFlag, print_json, say
from markethall.results.errors import InputError
from markethall.results.text import printable


def view(
    folder: RunFolder,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8350, or any free port if that is taken.")
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open it in a browser.")] = False,
    trial: Annotated[
        str | None, typer.Option(metavar="ID", help="Serve nothing, and save this trial as a page to send.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="With --trial: the HTML file. By default, one named for the trial.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Browse a run, live or ended: its health, its trials and their transcripts. It changes nothing.

    \b
    markethall view runs/a --open
    markethall view runs/a --trial 3f9a1c --out episode.html
    """
    import threading
    import webbrowser

    from markethall.dashboards.viewer.server import Viewer

    if trial is not None:
        if port is not None:
            raise InputError("--trial saves a page and serves nothing, so it goes without --port")
        path = _save_trial(folder, trial, out)
        if as_json:
            print_json({"page": str(path)})
        else:
            typer.echo(printable(str(path)))
        if open_browser:
            webbrowser.open(path.resolve().as_uri())
        return
    if out:
        raise InputError("--out goes with --trial ID; `markethall trials DIR` lists the ids")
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


def _save_trial(folder: Path, trial_id: str, out: Path | None) -> Path:
    from markethall.dashboards.viewer.saved import file_name, render_trial
    from markethall.results.files import replacing
    from markethall.results.store.run import Run

    if out and (out.is_dir() or out.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"--out: {out} is not the name of an HTML file, such as trial.html")
    with Run(folder) as run:
        record = run.trial(trial_id)
        page = render_trial(run, record)
    path = out or Path(file_name(record))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(page.encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place with --out") from None
    return path
