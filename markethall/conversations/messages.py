"""Conversations as `messages` and `tools`, the layout that chat templates and most trainers take."""

from collections.abc import Iterator, Sequence
from typing import Any

from markethall.conversations.reading import StoredConversation
from markethall.workloads.agent.journal import Replied, Trimmed
from markethall.workloads.models.messages import Message, Reply, ToolResult, User

Json = dict[str, Any]


def whole_conversation(stored: StoredConversation) -> Json:
    """Return every message up to the last reply, with the places at which old turns were dropped."""
    messages, trims = _system(stored), []
    seen = 0
    for moment in stored.replay():
        for message in moment.added:
            _append(messages, message, is_own=moment.call is not None)
        if isinstance(moment.event, Trimmed):
            trims.append({"message": len(messages) - 1, "kept_turns": moment.event.kept_turns})
        if isinstance(moment.event, Replied):
            seen = len(messages)
    return _line(stored, messages[:seen]) | {"trims": [trim for trim in trims if trim["message"] < seen]}


def windows(stored: StoredConversation) -> Iterator[Json]:
    """Yield a line for each stretch between trims, in which a reply follows just what its model was sent."""
    for number, (held, own_replies) in enumerate(_stretches(stored)):
        carried_over = sum(isinstance(message, Reply) for message in held) - own_replies
        messages = _system(stored)
        for message in held:
            _append(messages, message, is_own=carried_over <= 0)
            if isinstance(message, Reply):
                carried_over -= 1
        yield _line(stored, messages) | {"window": number}


def _stretches(stored: StoredConversation) -> Iterator[tuple[Sequence[Message], int]]:
    """Yield the messages as of each stretch's last reply, and how many of the replies were made in it."""
    held: Sequence[Message] = ()
    own_replies = 0
    for moment in stored.replay():
        if moment.call:
            held, own_replies = tuple(moment.held), own_replies + 1
        elif isinstance(moment.event, Trimmed) and own_replies:
            yield held, own_replies
            own_replies = 0
    if own_replies:
        yield held, own_replies


def _line(stored: StoredConversation, messages: list[Json]) -> Json:
    return {**stored.labels(), "messages": messages, "tools": stored.tool_definitions()}


def _system(stored: StoredConversation) -> list[Json]:
    return [{"role": "system", "content": stored.opened.system}] if stored.opened.system else []


def _append(messages: list[Json], message: Message, *, is_own: bool) -> None:
    match message:
        case User() if messages and messages[-1]["role"] == "user":
            messages[-1]["content"] += f"\n\n{message.text}"  # The model was sent the two as one.
        case User():
            messages.append({"role": "user", "content": message.text})
        case ToolResult(call=call):
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": message.text}
            )
        case Reply():
            messages.append(_assistant(message) if is_own else _assistant(message) | {"weight": 0})


def _assistant(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in reply.calls
        ]
    return message
