"""The work as an Inspect task. It runs in Inspect's own environment."""

import work
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef, ToolParams


def shop_tool(index: int, result_bytes: int) -> ToolDef:
    async def look_up(item: str, day: int) -> str:
        return work.result(item, day, result_bytes)

    return ToolDef(look_up, work.tool_name(index), work.DESCRIPTION, ToolParams(**work.PARAMETERS))


@task
def records(episodes: int, tools: int, result_bytes: int) -> Task:
    shop = [shop_tool(index, result_bytes) for index in range(tools)]
    return Task(
        dataset=[Sample(work.prompt(episode), id=episode + 1) for episode in range(episodes)],
        solver=[system_message(work.SYSTEM), use_tools(shop), generate()],
    )
