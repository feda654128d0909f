"""The tools' reference, for programs, the terminal and the docs."""

import re
import textwrap
from typing import Any, get_args

from markethall.workloads.arena.mechanisms import LATEST_RULES, Mechanism
from markethall.workloads.arena.tools import Tool, tools_under
from markethall.workloads.arena.tools.definition import PAGE

_WIDTH = 100
_PREFACE = f"""# Arena tools

<!-- Generated: markethall arena tools --brief > docs/arena-tools.md -->

Models and scripts alike run a shop with these tools. `markethall arena tools` describes each, `--json`
gives their schemas, and [the rules](arena-rules.md) say what each action does to the world.

- Money is in dollars. An argument marked `?` may be left out or null. Names match in any letter case,
  and an empty list as a filter means no filter. A list of names may be one string, with commas.
- A list comes back under `rows`. Where a tool takes `limit` ({PAGE} by default) and `offset`, it also
  returns `total`, and `next_offset` while there is more.
- `end_round` reports the day's orders and their profit. When there are any, it also names listings that
  sold at a loss, lots that arrived below their advertised quality, and changes of duty on your stock.
- A refused call returns `{{"error": "..."}}` and changes nothing. A list of listings or lines succeeds
  or fails as a whole, while a `_batch` tool makes its calls in turn and gives each a row.
- Tools that only read are free, and still work after the last day.
- A tool marked *batch* has a twin, such as `buy_supplier_batch(calls)`, that takes a list of its arguments.
- Tools are grouped by *mechanism*, a kind of decision that ablations and hybrid agents name.
"""


def _groups(rules: int) -> dict[str, list[Tool]]:
    order = sorted(get_args(Mechanism), key=lambda mechanism: mechanism != "core")
    return {
        mechanism: [tool for tool in tools_under(rules).values() if tool.mechanism == mechanism]
        for mechanism in order
    }


def as_data(rules: int = LATEST_RULES) -> list[dict[str, Any]]:
    fields = ("name", "description", "parameters", "mechanism", "read_only")
    return [{field: getattr(tool, field) for field in fields} for tool in tools_under(rules).values()]


def as_text(rules: int = LATEST_RULES) -> str:
    lines = []
    for mechanism, tools in _groups(rules).items():
        lines.append(mechanism.upper())
        for tool in tools:
            lines.append(textwrap.fill(tool.usage, _WIDTH, initial_indent="  ", subsequent_indent="    "))
            lines.append(
                textwrap.fill(tool.description, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
            )
        lines.append("")
    return "\n".join(lines)


def as_markdown(rules: int = LATEST_RULES, *, brief: bool = False) -> str:
    """Return a page with every tool's usage and description, or, if `brief`, only its name."""
    parts, offered = [_PREFACE], tools_under(rules)
    for mechanism, group in _groups(rules).items():
        tools = [tool for tool in group if not tool.name.endswith("_batch")]
        batch = {tool.name: " *batch*" if f"{tool.name}_batch" in offered else "" for tool in tools}
        if brief:
            parts.append(f"**{mechanism}:** {', '.join(f'`{name}`{mark}' for name, mark in batch.items())}\n")
            continue
        parts.append(f"## {mechanism}\n")
        for tool in tools:
            reads = " *reads*" if tool.read_only else ""
            usage = re.sub(r": (string|integer|number|boolean|\[string\])", "", tool.usage)
            parts.append(f"- `{usage}`{reads}{batch[tool.name]}  \n  {tool.description}\n")
    return "\n".join(parts)
