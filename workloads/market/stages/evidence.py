"""What a reviewer is shown of an attempt.

Nothing here is given a verdict, and what is shown at a checkpoint depends on the turns up to it alone.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from markethall.results.records import Entry, Usage
from markethall.workloads.agent.transcript import Turn, transcript
from markethall.workloads.market.stages.records import Spent
from markethall.workloads.models.spec import Caps

WORK_CHARACTERS = 40_000
"""The most that is shown of the turns so far, or of the finished work. It is about 10,000 tokens."""
PIECE_CHARACTERS = 2_000
"""The most that is shown of one message, call or result."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Evidence:
    """The work as a reviewer sees it. Finished work has no checkpoint, and says nothing of its cost."""

    work: str
    checkpoint: float | None = None
    spent: Spent | None = None


def finished(work: bytes) -> Evidence:
    """Return the evidence of a finished patch or answer."""
    return Evidence(_cut(work.decode(errors="replace").strip("\n"), WORK_CHARACTERS))


def at_checkpoints(journal: Iterable[Entry], caps: Caps, checkpoints: Sequence[float]) -> Iterator[Evidence]:
    """Yield the evidence at each checkpoint that the attempt passed while it was still going on."""
    waiting, shown = sorted(checkpoints), []
    usage: Usage | None = Usage()
    usd: float | None = 0.0
    for calls, turn in enumerate(transcript(journal).turns, 1):
        if not waiting:
            return
        usage = None if usage is None or turn.usage is None else usage + turn.usage
        usd = None if usd is None or turn.cost_usd is None else usd + turn.cost_usd
        shown.append(_in_words(turn))
        while waiting and _goes_on(turn) and _share_used(caps, calls, usage, usd) >= waiting[0] - _ROUNDING:
            spent = Spent(calls=calls, usage=asdict(usage) if usage else None, usd=usd)
            yield Evidence(_latest(shown), waiting.pop(0), spent)


def _share_used(caps: Caps, calls: int, usage: Usage | None, usd: float | None) -> float:
    """Of the cap that is nearest. Time is left out, since a slow server is no part of the work."""
    pairs = ((calls, caps.calls), (usage.total if usage else None, caps.tokens), (usd, caps.usd))
    return max((used / cap for used, cap in pairs if used is not None and cap), default=0.0)


def _goes_on(turn: Turn) -> bool:
    """An agent program ends with a reply that nothing answers, and our own loop with a stop reason."""
    answers = [action.observation for action in turn.actions]
    return bool(answers) and not any(answer and answer.stop_reason for answer in answers)


def _in_words(turn: Turn) -> str:
    """The model's private reasoning is left out, and so are notices of faults that the harness met."""
    lines = [f"Agent: {_cut(turn.reply.text)}"] if turn.reply.text.strip() else []
    for action in turn.actions:
        if action.given is not None and not isinstance(action.given, str):
            arguments = json.dumps(action.given.arguments, ensure_ascii=False)
            lines.append(f"Call: {_cut(f'{action.given.name} {arguments}')}")
        if action.observation and action.observation.text:
            lines.append(f"Result: {_cut(action.observation.text)}")
    return _cut("\n".join(lines), WORK_CHARACTERS)


def _latest(turns: Sequence[str]) -> str:
    kept, size = 1, len(turns[-1])
    while kept < len(turns) and (size := size + len(turns[-kept - 1])) <= WORK_CHARACTERS:
        kept += 1
    left_out = [f"[{len(turns) - kept} earlier turns are left out]"] if kept < len(turns) else []
    return "\n\n".join([*left_out, *turns[-kept:]])


def _cut(text: str, limit: int = PIECE_CHARACTERS) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters are left out]\n{text[-limit // 2 :]}"
