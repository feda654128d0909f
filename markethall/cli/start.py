"""The `demo` and `init` commands."""

from pathlib import Path
from typing import Annotated

import typer

from markethall.cli.output import JsonFlag, say
from markethall.results.errors import InputError

_DATA = Path(__file__).with_name("data")


def demo(
    out: Annotated[Path, typer.Option(help="The run folder.")] = Path("runs/demo"),
    as_json: JsonFlag = False,
) -> None:
    """Run both benchmarks with scripted agents. It needs no key, no Docker and no network.

    \b
    markethall demo --out runs/demo
    """
    from markethall.cli.run import print_result
    from markethall.cli.running import run_with_progress
    from markethall.cluster.sweep import Sweep

    say("These agents are scripts, not language models. Their tokens and dollars are made up.")
    result = run_with_progress(Sweep.load(_DATA / "demo.toml"), out)
    print_result(result, as_json=as_json)
    say(f"Next: `markethall view {out}` to browse the trials, or `markethall init` to try your own models.")
    raise typer.Exit(0 if result.complete else 1)


def init(path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("sweep.toml")) -> None:
    """Write a commented sweep file that runs as it is.

    \b
    markethall init sweep.toml
    """
    path = path / "sweep.toml" if path.is_dir() else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write((_DATA / "sweep.toml").read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; name another file") from None
    say(f"Wrote {path}. See its plan with `markethall run {path} --out runs/first --dry-run`.")
