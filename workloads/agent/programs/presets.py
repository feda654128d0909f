"""The agent programs that markethall knows how to install and start."""

from dataclasses import dataclass
from importlib import resources

from markethall.workloads.templates import Templates

words = Templates("markethall.workloads.agent.programs").render


@dataclass(frozen=True)
class Preset:
    """An agent program that comes from PyPI. All of its fields are part of each trial's id.

    Example:
        Preset("My agent", ("my-agent==1.2",), 'exec "$MARKETHALL_PYTHON" -m my_agent', python=True)
    """

    scaffold: str
    """What a model is told of the program when it forecasts its own work."""
    requirements: tuple[str, ...]
    """Every wheel to install, each as `name==version`. Their own requirements are not followed."""
    script: str
    """Bash text that runs the program. The wheels are unpacked in `$MARKETHALL_PACKAGES`."""
    formats: tuple[str, ...] = ("chat", "responses", "anthropic", "google")
    """The formats of request that it can write."""
    mcp: bool = False
    """It takes tools from `$MARKETHALL_MCP_URL` before its first call, and so can play in the arena."""
    python: bool = False
    """It needs a Python of its own. `$MARKETHALL_PYTHON` is then one that finds the wheels."""


def shipped(name: str) -> str:
    """Return the text of a file in this package's `data` folder."""
    return (resources.files(__package__) / "data" / name).read_text(encoding="utf-8")


CODEX = Preset(
    words("codex"),
    ("openai-codex-cli-bin==0.169.0",),
    shipped("codex.sh"),
    formats=("responses",),
    mcp=True,
)
CLAUDE_CODE = Preset(
    words("claude_code"),
    ("claude-agent-sdk==0.2.205",),
    shipped("claude-code.sh"),
    formats=("anthropic",),
    mcp=True,
)
MINI_SWE_AGENT = Preset(
    words("mini_swe_agent"),
    tuple(line for line in shipped("mini-swe-agent.txt").splitlines() if not line.startswith("#")),
    shipped("mini-swe-agent.sh"),
    python=True,
)
