"""Blended prices, in dollars per token, for panels whose agents stated tokens but no dollars."""

import math
from collections.abc import Iterable
from itertools import product
from os import PathLike
from typing import Any

from markethall.results.reader import Field, Row, read_table
from markethall.results.reader.fields import header_key

MILLION = 1e6
MAX_PRICE_PER_TOKEN = 0.01
"""Above this ($10,000 a million), a price per token is surely a price per million in the wrong column."""
MIN_PRICE_PER_MILLION = 0.0005
"""Below this, and above zero, a price per million is surely a price per token."""
_AGREEMENT = 0.05
"""How far a rounded blended price may be from the mean of the input and output prices beside it."""
_TOKENS_IN = {"token": 1.0, "1ktokens": 1e3, "1k": 1e3, "1mtokens": MILLION, "1m": MILLION}
_TOKENS_IN |= {"milliontokens": MILLION, "million": MILLION, "mtok": MILLION}


def _rate(side: str, tokens: float) -> Field:
    """The price of one side under any header that names its unit, such as `Input price ($/1M tokens)`.

    A header that names no unit is per million tokens.
    """
    units = [unit for unit, size in _TOKENS_IN.items() if size == tokens]
    endings = [*units, *(f"per_{unit}" for unit in units), *([""] if tokens == MILLION else [])]
    aliases = tuple(map("_".join, product([side], ("", "price", "cost"), ("", "usd"), endings)))
    return Field(f"{side}{_UNITS[tokens]}", "money", aliases=aliases, required=False, minimum=0)


_UNITS = {MILLION: "", 1e3: "_per_1k", 1.0: "_per_token"}
_BLENDED = ("blended_price_usd", "price_per_token", "blended_price_per_token")
_FIELDS = (
    Field("model", aliases=("agent", "model_ref", "model_name", "name"), key=True),
    Field("blended_price", "money", aliases=_BLENDED, required=False, minimum=0),
    Field("unit", required=False),
    *(_rate(side, tokens) for side in ("input", "output") for tokens in _UNITS),
)
_LITELLM_PROVIDERS = {"google": ("gemini", "vertex_ai")}


def read_prices(path: str | PathLike[str]) -> dict[str, float]:
    """Return the blended price of each model in a price table, under the table's own names."""
    return {row["model"]: _blended(row) for row in read_table(path, _FIELDS, layout=_price_list)}


def prices_for(agents: Iterable[str], path: str | PathLike[str]) -> dict[str, float]:
    """Return the prices of those agents that the table has, as `provider:name`, `provider/name` or `name`."""
    table, found = read_prices(path), {}
    for agent in agents:
        provider, _, name = agent.partition(":")
        name = name.removeprefix("models/")
        providers = (provider, *_LITELLM_PROVIDERS.get(provider, ()))
        spellings = (agent, *(f"{one}/{name}" for one in providers), name)
        if known := [spelling for spelling in spellings if spelling in table]:
            found[agent] = table[known[0]]
    return found


def _price_list(document: Any) -> list[dict[str, Any]] | None:
    """Flatten litellm's list. It also prices images and audio, and a few of its entries are mistyped."""
    entries = document.items() if isinstance(document, dict) else ()
    listed = {name: one for name, one in entries if isinstance(one, dict) and "litellm_provider" in one}
    rows = []
    for name, entry in listed.items():
        rates = {key: entry.get(key) for key in ("input_cost_per_token", "output_cost_per_token")}
        if all(isinstance(rate, int | float) and 0 <= rate <= MAX_PRICE_PER_TOKEN for rate in rates.values()):
            rows.append({"model": name, **rates})
    return rows if listed else None


def _per_token(row: Row, side: str) -> float | None:
    rates = [row[side + unit] / tokens for tokens, unit in _UNITS.items() if row[side + unit] is not None]
    if not all(math.isclose(rate, rates[0], rel_tol=_AGREEMENT) for rate in rates):
        raise row.error(f"it gives the {side} price in two units, and they differ; fix one")
    return rates[0] if rates else None


def _tokens_in(row: Row) -> float:
    unit = header_key(row["unit"] or "token").removeprefix("usd").removeprefix("per")
    if unit not in _TOKENS_IN:
        raise row.error(f"unknown unit {row['unit']!r}; write per_token, per_1k_tokens or per_1m_tokens")
    return _TOKENS_IN[unit]


def _blended(row: Row) -> float:
    """The mean of input and output where both are given, since a blended column is often rounded."""
    stated: float | None = row["blended_price"]
    if stated is not None:
        stated /= _tokens_in(row)
        if stated > MAX_PRICE_PER_TOKEN:
            raise row.error(f"${stated:g} for one token is not believable; set unit to per_1m_tokens")
    sides = _per_token(row, "input"), _per_token(row, "output")
    if sides[0] is None or sides[1] is None:
        if stated is None:
            unread = f"; these columns are not read: {', '.join(map(repr, row.extra))}" if row.extra else ""
            raise row.error(
                f"no price; give input and output (dollars per million tokens), or blended_price{unread}"
            )
        return stated
    mean = (sides[0] + sides[1]) / 2
    if row["input"] is not None:
        if stated is None and row["unit"] and _tokens_in(row) != MILLION:
            raise row.error(
                "input and output are dollars per million tokens; convert them and remove the unit"
            )
        if 0 < mean * MILLION < MIN_PRICE_PER_MILLION:
            raise row.error("input and output look like prices per token; give dollars per million tokens")
    if mean > MAX_PRICE_PER_TOKEN:
        raise row.error(f"${mean:g} for one token is not believable; check the unit in the headers")
    if stated is not None and not math.isclose(stated, mean, rel_tol=_AGREEMENT, abs_tol=5e-7):
        raise row.error(
            f"the blended price {stated:g} is not the mean of input and output, {mean:g}; fix one"
        )
    return mean


def listed_price(model: str) -> float | None:
    """From the list that ships inside genai-prices, with no network. None for a model that it lacks."""
    from genai_prices import Usage, calc_price

    provider, _, name = model.rpartition(":")
    tokens = 1000  # Few enough to stay in every model's first price tier.
    try:
        price = calc_price(
            Usage(input_tokens=tokens, output_tokens=tokens),
            name.removeprefix("models/"),
            provider_id=provider or None,
        )
    except LookupError:
        return None
    return float((price.input_price + price.output_price) / (2 * tokens))
