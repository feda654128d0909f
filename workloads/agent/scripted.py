"""A model that follows a script, through the same loop and the same ledger as a real one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from markethall.results.records import Receipt, Usage
from markethall.workloads.agent.conversation import fixed_bytes, message_bytes
from markethall.workloads.agent.toolbox import ToolCall
from markethall.workloads.models import constants
from markethall.workloads.models.messages import CallResult, Reply, Request, RequestedCall
from markethall.workloads.models.spec import Price

SCRIPTED = "scripted"


@dataclass(frozen=True)
class Say:
    """The reply that a script gives in place of a model.

    Example:
        Say("I will look.", calls=[ToolCall("bash", {"command": "ls"})])
    """

    text: str = ""
    calls: Sequence[ToolCall] = ()
    usage: Usage | None = None
    """Made up. When it is left out, a token is four bytes. Output is cut to the request's `max_tokens`."""


Script = Callable[[Request], Say]
"""A function that plays a model. It should depend on the conversation alone, so a resume changes nothing."""


class ScriptedModel:
    """A `Model` that calls a script and no endpoint, and is billed at a made-up price."""

    context_window = None

    def __init__(
        self, script: Script, price: Price, *, max_tokens: int = constants.DEFAULT_MAX_TOKENS
    ) -> None:
        self.max_tokens = max_tokens
        self._script = script
        self._price = price
        self._latest: tuple[object, Reply, Usage] | None = None

    def prompt_tokens(self, request: Request) -> int:
        return self._play(request)[1].prompt_tokens

    def price(self, prompt_tokens: int) -> Price:
        return self._price

    async def send(self, request: Request) -> CallResult:
        reply, usage = self._play(request)
        usage = replace(usage, output_tokens=min(usage.output_tokens, request.max_tokens))
        cost = self._price.cost(usage)
        return CallResult(Receipt("answered", usage, cost, SCRIPTED, served_model=SCRIPTED), reply)

    def _play(self, request: Request) -> tuple[Reply, Usage]:
        """The script runs once a turn, before the reservation, which must cover what it makes up."""
        if self._latest is None or self._latest[0] is not request.messages:
            say = self._script(request)
            calls = tuple(
                RequestedCall(f"call_{len(request.messages)}_{index}", call.name, call.arguments)
                for index, call in enumerate(say.calls)
            )
            reply = Reply(say.text, calls)
            self._latest = request.messages, reply, say.usage or _by_size(request, reply)
        return self._latest[1:]


def _by_size(request: Request, reply: Reply) -> Usage:
    sent = fixed_bytes(request.system, request.tools) + sum(map(message_bytes, request.messages))
    return Usage(input_tokens=sent // 4 + 1, output_tokens=message_bytes(reply) // 4 + 1)
