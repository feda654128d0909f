"""Tasks that are answered in one reply and judged by a function."""

import asyncio
import functools
import re
from importlib import resources
from typing import Any, ClassVar

from markethall.results.records import Needs, Outcome, Trial, Usage, digest
from markethall.workloads import plugins
from markethall.workloads.agent.checks import identity_under
from markethall.workloads.agent.loop import converse
from markethall.workloads.host import Host
from markethall.workloads.market.bidders import own_actor
from markethall.workloads.market.forecast.asking import Listener
from markethall.workloads.market.panel.from_run import ATTEMPT, REPLY_ATTACHMENT
from markethall.workloads.market.scripted import Part, actor, is_built_in
from markethall.workloads.market.tasks.protocol import KnownSolution, Order, Task, TaskSource
from markethall.workloads.models.spec import Caps

_ANSWER_LINE = re.compile(
    r"^[ \t>#*_`-]{0,20}(?:final )?answer[*_` ]{0,4}:[*_]{0,2}", re.IGNORECASE | re.MULTILINE
)
_ANSWER_IN_A_LINE = re.compile(r"\b(?:final )?answer[*_` ]{0,4}:[*_]{0,2}", re.IGNORECASE)
_FENCE = re.compile(r"\\[\[\]]|\$\$|```\w*")
_ANSWER_CHARACTERS_KEPT = 200


class AnswerSource(TaskSource):
    """Give it `tasks`, `key` and `check`. Changing a key or the checker regrades, and buys nothing again."""

    repo_label: ClassVar[str] = "Topic"
    stages: ClassVar[tuple[str, ...]] = ("before", "after")
    work_attachment: ClassVar[str] = REPLY_ATTACHMENT
    expected_usage = Usage(input_tokens=300, output_tokens=1000)
    """A guess at one attempt, from which bills are estimated."""

    def key(self, task: Task) -> Any:
        """JSON data that `check` needs, such as the right answer. No model sees it."""
        raise NotImplementedError

    @staticmethod
    def check(answer: str, key: Any) -> bool:
        """Runs on a worker. `answer` is a model's text: it may be anything, and must not make this raise."""
        raise NotImplementedError

    def scaffold(self) -> str:
        return "You reply once, with no tools. You succeed if an automatic check accepts your final answer."

    def binding(self, caps: Caps) -> Caps:
        return Caps(usd=caps.usd, tokens=caps.tokens)

    def crib(self, task: Task) -> KnownSolution | None:
        key = self.key(task)
        return KnownSolution(str(key), "no idea") if isinstance(key, str | int | float) else None

    def attempt(self, order: Order) -> Trial:
        task, agent, key = order.task, order.agent, self.key(order.task)
        shown: dict[str, Any] = {"system": _instructions(), "statement": task.statement}
        if is_built_in(agent) and (solution := self.crib(task)):
            shown["part"] = Part.of(agent, task.id, solution, order.repeat).model_dump()
        return Trial(
            kind=ATTEMPT,
            agent=agent.name,
            task=task.id,
            runner=f"{__name__}:run_answer",
            spec={"shown": digest(shown), "limits": self.binding(order.caps).model_dump(exclude_none=True)},
            agent_identity=identity_under(agent, order.caps, ATTEMPT),
            repeat=order.repeat,
            inputs={**shown, "task": task, "key": key, "checker": self._checker_path()},
            needs=Needs(tools=False),
            scoring=digest([*self._checker_identity(), key]),
            expected_calls=1,
            expected_usage=self.expected_usage,
        )

    def _checker_path(self) -> str:
        return f"{type(self).__module__}:{type(self).__qualname__}.check"

    def _checker_identity(self) -> tuple[str, str]:
        """Name the checker and its version. When either changes, stored answers are checked again."""
        return self._checker_path(), plugins.code_digest(self.check)


@functools.cache
def _instructions() -> str:
    return (resources.files(__package__) / "templates" / "answer.txt").read_text("utf-8").strip()


def final_answer(reply: str) -> str:
    """The first line after the last `Answer:`, or else the reply's last line.

    An `Answer:` that starts a line beats one inside a line. Fences around code or maths are passed over.
    """
    *earlier, rest = (_ANSWER_LINE if _ANSWER_LINE.search(reply) else _ANSWER_IN_A_LINE).split(reply)
    lines = [line for line in map(str.strip, rest.splitlines()) if line and not _FENCE.fullmatch(line)]
    return lines[0 if earlier else -1] if lines else ""


async def run_answer(trial: Trial, host: Host) -> Outcome:
    inputs, model = trial.inputs, None
    if "part" in inputs:
        part = Part.model_validate(inputs["part"])
        model = actor(part, [f"Answer: {part.solution}"])
    elif host.agent.scripted:
        model = own_actor(host.agent, inputs["task"])
    listener = Listener(final_answer)
    caps = Caps(**trial.spec["limits"], calls=1)
    ending = await converse(
        host,
        listener,
        system=inputs["system"],
        prompt=inputs["statement"],
        caps=caps,
        model=model,
        whole_replies=True,
        kind=ATTEMPT,
    )
    host.attach(REPLY_ATTACHMENT, listener.reply.encode(errors="replace"))
    answer, check = listener.heard or "", plugins.load(inputs["checker"], "the checker")
    right = bool(answer) and bool(await asyncio.to_thread(check, answer, inputs["key"]))
    details = {"answer": answer[:_ANSWER_CHARACTERS_KEPT], "seconds": ending.seconds, "flags": ending.flags}
    return Outcome(ending.stop_reason, float(right), details)
