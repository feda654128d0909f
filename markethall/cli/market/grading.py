"""The `market check` and `market grade` commands."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from markethall.dashboards.terminal.output import JsonFlag, print_summary

if TYPE_CHECKING:
    from markethall.cluster.launch import RunResult


class Backend(StrEnum):
    """The kinds of sandbox that --sandbox accepts."""

    docker = "docker"
    local = "local"


Tasks = Annotated[str, typer.Option(help='A file of SWE-bench rows, a Hugging Face name, or "builtin".')]
Split = Annotated[str | None, typer.Option(help="Of a Hugging Face data set.  [default: test]")]
IdsOption = Annotated[list[str] | None, typer.Option("--id", help="Only this task. May be repeated.")]
Repos = Annotated[list[str] | None, typer.Option("--repo", help="Only this repository. May be repeated.")]
Subset = Annotated[str | None, typer.Option(help="Only a named subset: marketbench-93.")]
Sample = Annotated[int | None, typer.Option(min=1, help="Only this many tasks, drawn by the seed.")]
SeedOption = Annotated[int | None, typer.Option(help="Of the sample.  [default: 0]")]
BackendOption = Annotated[Backend, typer.Option("--sandbox", help="local serves tasks that have no image.")]
Image = Annotated[str | None, typer.Option(help="For tasks that have no image of their own.")]
Pull = Annotated[bool, typer.Option(help="Pull missing images.")]
Network = Annotated[bool, typer.Option("--network", help="Let the tests use the network.")]
Memory = Annotated[int | None, typer.Option(help="For each container.  [default: 4096]")]
Seconds = Annotated[float | None, typer.Option(help="For each task's tests.  [default: 1800]")]
Workers = Annotated[int | None, typer.Option(min=1, help="Sandboxes at a time on each node.")]
Out = Annotated[
    Path | None, typer.Option(help="Keep results and logs in this run folder, and resume from it.")
]
AddressOption = Annotated[str | None, typer.Option(help="HOST:PORT of an existing Ray cluster.")]


def check(
    tasks: Tasks,
    split: Split = None,
    ids: IdsOption = None,
    repos: Repos = None,
    subset: Subset = None,
    sample: Sample = None,
    seed: SeedOption = None,
    backend: BackendOption = Backend.docker,
    image: Image = None,
    pull: Pull = True,
    network: Network = False,
    memory_mb: Memory = None,
    test_seconds: Seconds = None,
    workers: Workers = None,
    out: Out = None,
    address: AddressOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Prove tasks: the gold patch must pass, and the empty patch must fail.

    Exits 1 unless every task is proven.

    \b
    markethall market check --tasks builtin --sandbox local
    markethall market check --tasks SWE-bench/SWE-bench_Lite --repo pallets/flask
    """
    sandbox = _given(backend=backend.value, image=image, pull=pull, network=network)
    sandbox |= _given(memory_mb=memory_mb, test_seconds=test_seconds)
    section = _given(tasks=tasks, split=split, ids=ids, repos=repos, subset=subset, sample=sample, seed=seed)
    result = _run("check", section | {"sandbox": sandbox}, workers, out, address, as_json)
    proven = all(row["proven"] for row in result.summaries["check"].data["results"])
    raise typer.Exit(0 if result.complete and proven else 1)


def grade(
    predictions: Annotated[
        str, typer.Argument(metavar="PREDICTIONS|gold", help="SWE-bench predictions, as JSON or JSON Lines.")
    ],
    tasks: Tasks,
    check: Annotated[bool, typer.Option("--check", help="Prove each task first; skip broken ones.")] = False,
    split: Split = None,
    ids: IdsOption = None,
    repos: Repos = None,
    subset: Subset = None,
    sample: Sample = None,
    seed: SeedOption = None,
    backend: BackendOption = Backend.docker,
    allow_on_host: Annotated[
        list[str] | None,
        typer.Option(help="A model whose patches may run on this machine, with no isolation."),
    ] = None,
    image: Image = None,
    pull: Pull = True,
    network: Network = False,
    memory_mb: Memory = None,
    test_seconds: Seconds = None,
    workers: Workers = None,
    out: Out = None,
    address: AddressOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Grade anyone's patches with swebench's own script and verdict.

    Exits 0 when all were graded, whether or not they resolve their tasks.

    \b
    markethall market grade gold --tasks builtin --sandbox local
    markethall market grade predictions.jsonl --tasks SWE-bench/SWE-bench_Lite --out runs/graded
    """
    sandbox = _given(backend=backend.value, image=image, pull=pull, network=network)
    sandbox |= _given(memory_mb=memory_mb, test_seconds=test_seconds, allow_on_host=allow_on_host)
    section = _given(tasks=tasks, split=split, ids=ids, repos=repos, subset=subset, sample=sample, seed=seed)
    section |= {"predictions": predictions, "check": check, "sandbox": sandbox}
    result = _run("grade", section, workers, out, address, as_json)
    graded = all(row["status"] == "scored" for row in result.summaries["grade"].data["results"])
    raise typer.Exit(0 if result.complete and graded else 1)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _run(
    name: str,
    section: dict[str, Any],
    workers: int | None,
    out: Path | None,
    address: str | None,
    as_json: bool,
) -> "RunResult":
    from markethall.cluster.sweep.file import Sweep
    from markethall.runs import run_with_progress

    sweep = Sweep.from_data({name: section, "cluster": _given(sandboxes_per_node=workers)}, folder=Path.cwd())
    result = run_with_progress(sweep, out, address)
    print_summary(result.summaries[name], as_json=as_json)
    return result
