"""Reads an endpoint's response as a reply or a fault, and as a bill."""

import json
from dataclasses import replace
from typing import Any

from markethall.results.records import Receipt
from markethall.results.text import printable
from markethall.workloads.models import constants, faults
from markethall.workloads.models.cleaning import clean_json, clean_text, compact, scrubbed
from markethall.workloads.models.formats.base import Format, NoReplyError, ToolCallReader
from markethall.workloads.models.json_values import Json, as_dict, as_text
from markethall.workloads.models.messages import CallResult, Overflow, Reply
from markethall.workloads.models.pricing import ModelPrice, listed_window
from markethall.workloads.models.transport import Response


class ResponseReader:
    """Reads the responses of one agent's endpoint, and keeps its key out of all that it returns."""

    def __init__(self, api_format: Format, price: ModelPrice, key: str | None) -> None:
        self._format = api_format
        self._price = price
        self._key = key

    def read(self, response: Response, turn: int) -> CallResult:
        """Read a response. Usage is taken first, so a billed body has a receipt whatever else is wrong."""
        raw = scrubbed(response.whole.decode("utf-8-sig", errors="replace"), self._key, only_long=True)
        body = _parsed(raw)
        receipt = self._bill(body)
        if response.status != 200 or body.get("error") or body.get("object") == "error":
            return self._failed(response, raw, body, receipt, turn)
        try:
            return CallResult(receipt, self._reply(body, receipt, turn))
        except NoReplyError as error:
            receipt = replace(receipt, error=self.safe(f"HTTP 200 with {error}: {raw}"))
            return CallResult(receipt, fault=error.fault)

    def safe(self, error: str) -> str:
        """Return an error fit to store. The key goes before the text is cut, or half of it might stay."""
        return printable(" ".join(scrubbed(error, self._key)[: constants.ERROR_CHARACTERS].split()))

    def _reply(self, body: Json, receipt: Receipt, turn: int) -> Reply:
        reply = self._format.reply(body, turn)
        is_empty = not (reply.text.strip() or reply.calls or reply.reasoning)
        # A model that chooses to say nothing still spends a token to end its turn.
        if is_empty and reply.finish != "refusal" and not (receipt.usage and receipt.usage.output_tokens):
            raise NoReplyError("an empty reply, and no sign that the model ran")
        thought = self._format.reasoning_tokens(as_dict(body.get(self._format.usage_field)))
        return replace(reply, reasoning_tokens=thought) if thought else reply

    def _failed(self, response: Response, raw: str, body: Json, receipt: Receipt, turn: int) -> CallResult:
        failure = as_dict(body.get("error")) or (body if body.get("object") == "error" else {})
        message = as_text(failure.get("message")) or raw
        via = f" through the proxy {response.proxy}" if response.proxy else ""
        # Gateways that have already sent their status put the real one in the body.
        status = faults.status_of(failure.get("code")) if response.status == 200 else response.status
        error = f"HTTP {response.status}{via}{self._cause(status, response)}: {message}"
        receipt = replace(receipt, error=self.safe(error))
        # A failed response repeats the request around its error, and a prompt may hold any words.
        raw = (compact(failure) if "output" in body and failure else raw)[: constants.SEARCHED_CHARACTERS]
        wait = faults.retry_after(response.headers, raw)
        fault = faults.read_fault(status, raw, asks_to_wait=wait is not None)

        if fault.means == "malformed_call":
            calls = ToolCallReader(turn)
            calls.add_unreadable(self.safe(as_text(failure.get("failed_generation")) or message))
            return CallResult(receipt, Reply(calls=tuple(calls.read)))
        if receipt.usage is None and status in faults.TIMED_OUT_UPSTREAM:
            receipt = replace(receipt, state="cut_off")
        elif receipt.usage is None:
            receipt = Receipt("refused", refusal=fault.refusal, retry_after=wait, error=receipt.error)
        elif fault.means == "blocked":
            receipt = replace(receipt, refusal=fault.refusal)
        overflow = self._overflow(fault) if fault.means == "overflow" else None
        return CallResult(receipt, overflow=overflow, fault=fault.means)

    def _cause(self, status: int, response: Response) -> str:
        """Return what only our side knows of why a request failed, to stand after its status."""
        if 300 <= status < 400 and (location := response.headers.get("location")):
            return f", a redirect to {location.partition('?')[0]}, which is not followed"
        if status in (401, 403) and not self._key and not self._format.agent.sign_in:
            return ", and no key was sent, since the agent has no api_key_env"
        return ""

    def _overflow(self, fault: faults.Fault) -> Overflow:
        if fault.window:
            return Overflow(fault.window, stated=True)
        return Overflow(self._format.agent.context_window or listed_window(self._format.agent))

    def _bill(self, body: Json) -> Receipt:
        raw = as_dict(body.get(self._format.usage_field))
        usage = None if _has_impossible_count(raw) else self._format.usage(raw)
        price = usage and self._price.at(usage.prompt_tokens)
        reported: Any = raw.get("cost")
        stated = type(reported) in (int, float) and 0 <= reported < constants.LARGEST_COUNT
        return Receipt(
            "answered",
            usage,
            cost_usd=price.cost(usage) if price and usage else None,
            cost_source=self._price.source if price else "",
            reported_cost_usd=float(reported) if stated else None,
            served_model=clean_text(as_text(body.get(self._format.model_field)))[: constants.NAME_CHARACTERS],
            raw_usage=clean_json(raw) or None,
        )


def _parsed(raw: str) -> Json:
    try:
        return as_dict(clean_json(json.loads(raw), keep_nul=True))
    except (ValueError, RecursionError):
        return {}


def _has_impossible_count(usage: Json) -> bool:
    """One count of tokens beyond any model's window discredits all the others."""
    for name, value in usage.items():
        if isinstance(value, dict) and _has_impossible_count(value):
            return True
        if isinstance(value, int | float) and value > constants.LARGEST_COUNT and "token" in name.lower():
            return True
    return False
