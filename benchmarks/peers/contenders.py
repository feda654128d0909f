"""How each harness is installed and started."""

import json
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
INSPECT_VERSION = "0.3.298"
INSPECT_HOME = HERE.parents[1] / "build" / "peers" / f"inspect-{INSPECT_VERSION}"
MAX_TOKENS = 1000


@dataclass(frozen=True)
class Job:
    episodes: int
    turns: int
    tools: int = 5
    result_bytes: int = 100
    latency: float = 0.0
    at_once: int | None = None
    """By default, every episode."""
    stream: bool = False
    """Whether markethall asks for streams. Inspect is left at its default, and does not."""

    @property
    def calls(self) -> int:
        return self.episodes * self.turns

    @property
    def concurrency(self) -> int:
        return self.at_once or self.episodes


class Markethall:
    name = "markethall"
    program = Path(sys.executable).with_name("markethall")

    def command(self, job: Job, url: str, folder: Path) -> list[str]:
        """The same command resumes. There is no preflight, so that both sides make the same calls."""
        sweep = folder / "sweep.toml"
        sweep.write_text(
            f"[cluster]\npreflight = false\n"
            f'[agents.m]\nmodel = "m"\nbase_url = {json.dumps(url)}\napi_key_env = "LOCAL_API_KEY"\n'
            f"max_tokens = {MAX_TOKENS}\nconcurrency = {job.concurrency}\n"
            f"stream = {json.dumps(job.stream)}\n"
            "price = { input = 1, output = 4 }\n"
            f'[records]\nworkload = "ours:Records"\n'
            f"episodes = {job.episodes}\ntools = {job.tools}\nresult_bytes = {job.result_bytes}\n"
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        return [str(self.program), "run", str(sweep), f"--out={folder / 'run'}", f"--metrics-port={port}"]


class Inspect:
    name = "Inspect"
    program = INSPECT_HOME / "bin" / "inspect"

    def install(self) -> None:
        done = INSPECT_HOME / "installed"
        if not done.exists():
            print(f"Installing Inspect {INSPECT_VERSION} into {INSPECT_HOME}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", INSPECT_HOME], check=True)
            pip = [INSPECT_HOME / "bin" / "python", "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, f"inspect-ai=={INSPECT_VERSION}", "openai"], check=True, stdout=sys.stderr)
            done.touch()

    def command(self, job: Job, url: str, folder: Path) -> list[str]:
        """`eval-set` is the form that resumes when it is run again. All else is at its default."""
        sizes = {"episodes": job.episodes, "tools": job.tools, "result_bytes": job.result_bytes}
        return [
            *(str(self.program), "eval-set", "theirs.py", f"--log-dir={folder / 'logs'}", "--display=none"),
            *("--model=openai-api/local/m", f"--model-base-url={url}", f"--max-tokens={MAX_TOKENS}"),
            f"--max-connections={job.concurrency}",
            *(word for name, size in sizes.items() for word in ("-T", f"{name}={size}")),
        ]


Contender = Markethall | Inspect
