"""The shop on a model's terms: a daily allowance of calls, and no result longer than a model is shown."""

from typing import Any

from markethall.workloads.arena.strategies.parts.evidence import ResultRow
from markethall.workloads.arena.strategies.protocol import Shop

_PAGE_ROWS = {"get_competition": 350, "get_certifications": 350, "get_supplier_catalog": 200}
_USUAL_PAGE_ROWS = 140
_BATCH_CALLS = 100
"""Pages and batches of these sizes come to less than the 12,000 characters at which a result is cut."""
_CAN_WAIT = ("get_competition", "get_supplier_catalog", "get_market_size", "get_supplier_relations")
_KEPT_FOR_ACTING = 22
_STALEST_DAYS = 6
"""When only the calls kept for acting are left, a read that can wait is answered from an earlier day."""


class OutOfCalls(Exception):
    """The day's allowance is used up."""


class Desk:
    """Passes calls on to the shop while the allowance lasts. A long list is fetched page by page."""

    def __init__(self, calls_per_day: int) -> None:
        self._calls_per_day = calls_per_day
        self._days_open = self.left = 0
        self._remembered: dict[str, tuple[int, dict[str, Any]]] = {}

    def open_day(self, shop: Shop) -> None:
        self._shop, self.left = shop, self._calls_per_day
        self._days_open += 1

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Raises OutOfCalls."""
        if tool in self._remembered and self.left <= _KEPT_FOR_ACTING:
            read_on, result = self._remembered[tool]
            if self._days_open - read_on < _STALEST_DAYS:
                return result
        result = self._all_pages(tool, arguments) if "limit" in arguments else self._call(tool, arguments)
        if tool in _CAN_WAIT:
            self._remembered[tool] = self._days_open, result
        return result

    def batch(self, tool: str, calls: list[ResultRow]) -> list[ResultRow]:
        """Make many calls of one tool. Return the rows of those that worked, with `call` as their index."""
        rows = []
        for first in range(0, len(calls), _BATCH_CALLS):
            result = self.call(f"{tool}_batch", calls=calls[first : first + _BATCH_CALLS])
            for row in result.get("rows", ()):
                if "error" not in row:
                    rows.append(row | {"call": first + row["call"] - 1})
        return rows

    def _all_pages(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        rows: list[ResultRow] = []
        offset: int | None = 0
        while offset is not None:
            page = self._call(
                tool, arguments | {"limit": _PAGE_ROWS.get(tool, _USUAL_PAGE_ROWS), "offset": offset}
            )
            rows += page["rows"]
            offset = page.get("next_offset")
        return {"rows": rows}

    def _call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if not self.left:
            raise OutOfCalls
        self.left -= 1
        return self._shop.call(tool, **arguments)
