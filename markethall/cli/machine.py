"""The `doctor` and `node` commands."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from markethall.dashboards.terminal.output import JsonFlag, print_json
from markethall.results.errors import InputError
from markethall.results.text import printable


def doctor(
    sweep_file: Annotated[Path | None, typer.Argument(metavar="[SWEEP.toml]", help="Check this too.")] = None,
    address: Annotated[str | None, typer.Option(help="HOST:PORT of an existing Ray cluster.")] = None,
    clean: Annotated[bool, typer.Option("--clean", help="Remove leftover containers and volumes.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check Python, Ray, Docker and disk, and a sweep's images, keys, prices and programs. It is free.

    \b
    markethall doctor sweep.toml
    """
    from markethall.cluster.sweep.file import Sweep
    from markethall.doctor import examine

    findings = []
    for finding in examine(Sweep.load(sweep_file) if sweep_file else None, address=address, clean=clean):
        findings.append(finding)
        if not as_json:
            typer.echo(printable(f"{finding.level:<8} {finding.check}: {finding.detail}"))
    failed = any(finding.level == "failed" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    raise typer.Exit(int(failed))


def node(
    head: Annotated[bool, typer.Option("--head", help="Start the cluster's head.")] = False,
    host: Annotated[str | None, typer.Option(help="With --head: the address that other nodes reach.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="With --head: its port.")] = 6379,
    address: Annotated[str | None, typer.Option(help="Join the head at HOST:PORT.")] = None,
    cpus: Annotated[int | None, typer.Option(min=0, help="CPUs to offer. With 0, it runs no trials.")] = None,
    temp_dir: Annotated[Path | None, typer.Option(help="With --head: Ray's folder on every node.")] = None,
) -> None:
    """Run one node of a cluster until it is stopped. Every node needs the same RAY_AUTH_TOKEN.

    \b
    markethall node --head --host 10.0.0.1
    markethall node --address 10.0.0.1:6379
    """
    from markethall.cluster.ray_runtime.node import serve_head, serve_worker

    if head and host and not address:
        serve_head(host, port, cpus, temp_dir)
    elif address and not (head or host or temp_dir):
        serve_worker(address, cpus)
    else:
        raise InputError(
            "give --head with --host, this machine's address; or --address alone, to join a head"
        )
