"""Batch forms of the tools that a busy shop calls many times a day, so that a day's calls are enough."""

from markethall.workloads.arena.tools import (
    ads,
    borders,
    buying,
    diligence,
    incidents,
    money,
    research,
    service,
)
from markethall.workloads.arena.tools.definition import Batch, Tool, ToolContext, ToolOutput
from markethall.workloads.arena.world.refusal import Refusal


def _batch_of(tool: Tool) -> Tool:
    """Make a tool that takes a list of another tool's arguments, and gives a row for each result."""

    def run(context: ToolContext, calls: list[ToolOutput]) -> ToolOutput:
        rows = []
        for number, arguments in enumerate(calls, 1):
            try:
                result = tool.run(context, **{k: v for k, v in arguments.items() if v is not None})
            except Refusal as refusal:
                result = {"error": str(refusal)}
            nested = result.pop("rows", None) or [{}]
            for row in nested:
                rows.append({"call": number} | result | row)
                if "paid" in result:
                    result["paid"] = 0  # One fee covers all of a call's rows, so the column adds up.
        if all("error" in row for row in rows):
            raise Refusal(f"All were refused. The first: {rows[0]['error']}")
        return {"rows": rows}

    run.__annotations__["calls"] = Batch[tool.argument_type]  # type: ignore[name-defined]
    description = f"Many {tool.name} calls in one."
    return Tool(f"{tool.name}_batch", description, tool.mechanism, False, run, since=2)


BATCHES = [
    _batch_of(tool)
    for tool in (
        buying.buy_supplier,
        buying.request_quote,
        buying.respond_quote,
        diligence.audit_supplier,
        borders.apply_certification,
        research.survey_market,
        research.verify_news,
        ads.set_ad_budget,
        service.reply_inquiry,
        service.respond_rfq,
        incidents.respond_to_return,
        incidents.dispute_return,
        incidents.resolve_dispute,
        incidents.respond_supplier_message,
        money.factor_ar,
    )
]
