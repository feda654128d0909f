"""A cheap exchange that shows, before a sweep, whether an endpoint takes our requests."""

from collections.abc import Sequence

from markethall.results.errors import InputError
from markethall.results.records import Outcome, Trial
from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.notices import notice
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall, ToolSpec
from markethall.workloads.host import Host
from markethall.workloads.models import constants
from markethall.workloads.models.spec import Caps


async def preflight(trial: Trial, host: Host, /) -> Outcome:
    """Run two turns with a tool between them, or one plain turn when `trial.spec["tools"]` is false.

    An endpoint that fails raises. What the model itself does is only flagged, in `details["flags"]`, and
    `details["warnings"]` says in words what a user should know.
    """
    agent, with_tools = host.agent, bool(trial.spec.get("tools", True))
    toolbox = _Ping(with_tools)
    ending = await converse(
        host,
        toolbox,
        system=notice("preflight_system"),
        prompt=notice("preflight_with_tools" if with_tools else "preflight_plain"),
        caps=Caps(calls=2 if with_tools else 1),
        tries=constants.PREFLIGHT_TRIES,
        kind="preflight",
    )
    if ending.stop_reason == "context_overflow":
        raise InputError(
            f"agents.{agent.name}: even a short prompt does not fit beside max_tokens = {agent.max_tokens}. "
            "Lower max_tokens, or set context_window to what the server allows."
        )
    flags = [*ending.flags, *(["no_tool_call"] if with_tools and not toolbox.called else [])]
    warnings = [f"{agent.name}: {_WARNINGS[flag]}" for flag in flags if flag in _WARNINGS]
    return Outcome("passed", 1.0, {"flags": flags, "warnings": warnings})


_WARNINGS = {
    "no_tool_call": "the model did not call a tool when asked to; check that its server has tool calling on",
    "usage_missing": "the endpoint reports no usage, so each call is charged its worst case",
    "input_truncated": "the endpoint's count of input tokens does not grow with the input",
    "over_reservation": "the endpoint reported more tokens than a call should use, so caps may be passed",
}


class _Ping:
    """A toolbox with one tool that does nothing."""

    def __init__(self, with_tools: bool) -> None:
        parameters = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
        self.tools = [ToolSpec("ping", notice("preflight_tool"), parameters)] if with_tools else []
        self.called = False

    async def execute(self, call: ToolCall) -> Observation:
        self.called = True
        return Observation(notice("preflight_result"))

    async def on_text(self, text: str) -> Observation:
        return Observation("", "answered")

    async def after_turn(self) -> None:
        return None

    def recap(self) -> None:
        return None

    async def restore(self, steps: Sequence[Step]) -> None:
        self.called = any(isinstance(step.given, ToolCall) for step in steps)
