"""The `demo` and `init` commands."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from markethall.dashboards.terminal.output import JsonFlag, say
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
    from markethall.cluster.sweep.file import Sweep
    from markethall.runs import run_with_progress

    say("These agents are scripts, not language models. Their tokens and dollars are made up.")
    result = run_with_progress(Sweep.load(_DATA / "demo.toml"), out, name_report=False)
    say(f"Next: `markethall view {out}` to browse the trials, or `markethall init` to try your own models.")
    print_result(result, as_json=as_json)
    raise typer.Exit(0 if result.complete else 1)


def init(
    path: Annotated[Path | None, typer.Argument(help="The file to write; sweep.toml by default.")] = None,
    monitoring: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the Prometheus and Grafana files here.")
    ] = None,
    deploy: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the Docker, Compose and KubeRay files here.")
    ] = None,
) -> None:
    """Write a commented sweep file that runs as it is, or the files that watch or deploy a cluster.

    \b
    markethall init sweep.toml
    markethall init --monitoring monitoring --deploy deploy
    """
    from markethall import cluster
    from markethall.dashboards.monitoring import FILES

    if monitoring and deploy and monitoring.resolve() == deploy.resolve():
        raise InputError("--monitoring and --deploy each write a compose.yaml; give them different folders")
    files: dict[Path, bytes] = {}
    next_steps = []
    if path or not (monitoring or deploy):
        path = path or Path("sweep.toml")
        path = path / "sweep.toml" if path.is_dir() else path
        files[path] = (
            (_DATA / "sweep.toml").read_bytes().replace(b"RANDOM-KEY", secrets.token_hex(16).encode())
        )
        next_steps.append(
            f"{path}. See its plan with `markethall run {path} --out runs/first --dry-run`.\n"
            "Its world_key is new. Colleagues who will merge their runs must all use the same one."
        )
    if monitoring:
        files |= _copies(FILES, monitoring)
        next_steps.append(f"{monitoring}. Run `docker compose up` there, and give a run --metrics-port 9464.")
    if deploy:
        files |= _copies(Path(cluster.__file__).with_name("deploy"), deploy)
        files[deploy / ".dockerignore"] = b"*\n!markethall-*.whl\n"  # so that no key or run enters an image
        next_steps.append(f"{deploy}. The head of each file says how to use it.")
    _write_new(files)
    for step in next_steps:
        say(f"Wrote {step}")


def _copies(source: Path, folder: Path) -> dict[Path, bytes]:
    found = (file for file in sorted(source.rglob("*")) if file.is_file())
    return {folder / file.relative_to(source): file.read_bytes() for file in found}


def _write_new(files: Mapping[Path, bytes]) -> None:
    """If any of them exists, none is written."""
    try:
        for path in files:
            if path.exists():
                raise InputError(f"cannot write {path}: File exists; name another file or folder")
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; name another file or folder") from None
