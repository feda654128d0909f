"""A conversation in the Agent Trajectory Interchange Format (ATIF), which Harbor and others read."""

from datetime import UTC, datetime
from typing import Any

from markethall import __version__
from markethall.conversations.reading import Moment, StoredConversation
from markethall.workloads.agent.journal import Replied, Trimmed
from markethall.workloads.models.json_values import without_none
from markethall.workloads.models.messages import RequestedCall, ToolResult, User

SCHEMA_VERSION = "ATIF-v1.8"

Json = dict[str, Any]


def trajectory(stored: StoredConversation) -> Json:
    """Return the trajectory of a trial. The format has no field for a reward, so that is in `extra`."""
    steps: list[Json] = [{"source": "system", "message": stored.opened.system}]
    for moment in stored.replay():
        if isinstance(moment.event, Replied):
            steps.append(_agent_step(moment.event, moment))
        elif isinstance(moment.event, Trimmed):
            trim = {"trim": {"kept_turns": moment.event.kept_turns}}
            steps.append({"source": "user", "message": moment.event.text, "extra": trim})
        else:
            _add_answers(steps, moment)
    agent = {
        "name": stored.record.agent,
        "version": f"markethall {__version__}",
        "model_name": stored.about_agent["model"],
        "tool_definitions": stored.tool_definitions() or None,
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "session_id": stored.record.trial_id,
        "trajectory_id": stored.record.trial_id,
        "agent": without_none(agent),
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": _totals(stored, len(steps)),
        "extra": stored.labels(),
    }


def _agent_step(event: Replied, moment: Moment) -> Json:
    reply = event.reply
    step = {
        "source": "agent",
        "model_name": event.served_model or None,
        "message": reply.text,
        "reasoning_content": reply.reasoning or None,
        "tool_calls": [_tool_call(call) for call in reply.calls] or None,
    }
    if moment.call is None:
        return without_none(step | {"is_copied_context": True})
    metrics: Json = {"cost_usd": event.cost_usd}
    if usage := event.usage:
        metrics |= {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.output_tokens,
            "cached_tokens": usage.cache_read_tokens,
        }
    timestamp = datetime.fromtimestamp(moment.call.started_at, UTC).isoformat()
    return without_none(
        step | {"timestamp": timestamp, "metrics": without_none(metrics), "llm_call_count": 1}
    )


def _tool_call(call: RequestedCall) -> Json:
    described = {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}
    return described | {"extra": {"problem": call.problem, "raw": call.raw}} if call.problem else described


def _add_answers(steps: list[Json], moment: Moment) -> None:
    """A tool's result joins the step of the reply that asked for it. Other text is a step of the user's."""
    for message in moment.added:
        if isinstance(message, ToolResult):
            asker = next(
                step for step in reversed(steps) if _tool_call(message.call) in step.get("tool_calls", ())
            )
            results = asker.setdefault("observation", {"results": []})["results"]
            results.append({"source_call_id": message.call.id, "content": message.text})
        elif isinstance(message, User):
            steps.append({"source": "user", "message": message.text})


def _totals(stored: StoredConversation, steps: int) -> Json:
    totals: Json = {"total_steps": steps}
    if stored.record.cost_usd is not None:
        totals["total_cost_usd"] = stored.record.scored_cost_usd
    if usage := stored.record.scored_usage:
        totals |= {
            "total_prompt_tokens": usage.prompt_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cache_read_tokens,
        }
    return without_none(totals)
