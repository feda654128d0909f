"""Set a program up in a sandbox, and write the command that starts it."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from markethall.sandbox import Sandbox, SandboxSettings
from markethall.workloads.agent.programs.dialects import dialects_of
from markethall.workloads.agent.programs.install import PACKAGES, PYTHON, install
from markethall.workloads.agent.programs.program import Program
from markethall.workloads.models.spec import Agent


async def bundle_of(program: Program, settings: SandboxSettings) -> Path | None:
    """Return the folder to open the program's sandbox with. It is fetched if this machine lacks it."""
    return await asyncio.to_thread(install, program.preset, for_container=settings.backend == "docker")


class Launcher:
    """Starts one agent's program in a sandbox. All its files lie outside the folder that it works in."""

    def __init__(self, sandbox: Sandbox, agent: Agent, program: Program, prelude: str) -> None:
        self._sandbox, self._agent, self._program, self._prelude = sandbox, agent, program, prelude
        self._folder = f"{sandbox.scratch}/program"

    async def prepare(self, prompt: str, port: int, token: str, mcp_path: str | None) -> str:
        """Write the program's files afresh, and return the bash text that runs it."""
        if self._program.files:
            await self._sandbox.restore(self._program.files, f"{self._folder}/files")
        await self._sandbox.write(f"{self._folder}/prompt.md", prompt.encode(errors="replace"))
        variables = self._variables(f"http://127.0.0.1:{port}", token, mcp_path)
        exports = " ".join(f"{name}={quote(value)}" for name, value in variables.items())
        lines = [self._prelude, f"export {exports}", 'mkdir -p "$MARKETHALL_STATE"']
        return "\n".join([*lines, self._program.preset.script])

    def _variables(self, address: str, token: str, mcp_path: str | None) -> Mapping[str, str]:
        agent, preset, bundle = self._agent, self._program.preset, self._sandbox.bundle
        dialect = next(one for one in dialects_of(agent) if one.name in preset.formats)
        return {
            "MARKETHALL_PROMPT_FILE": f"{self._folder}/prompt.md",
            "MARKETHALL_MCP_URL": address + mcp_path if mcp_path else "",
            "MARKETHALL_MODEL": agent.model_name,
            "MARKETHALL_FORMAT": dialect.name,
            "MARKETHALL_MAX_TOKENS": str(agent.max_tokens),
            "MARKETHALL_FILES": f"{self._folder}/files" if self._program.files else "",
            "MARKETHALL_STATE": f"{self._folder}/state",
            "MARKETHALL_PACKAGES": f"{bundle}/{PACKAGES}" if bundle else "",
            "MARKETHALL_PYTHON": f"{bundle}/{PYTHON}" if preset.python else "",
            dialect.url_variable: address + dialect.url_suffix,
            dialect.key_variable: token,
        }
