"""Blended prices, in dollars per token, for panels whose agents stated tokens but no dollars."""

import math
from itertools import product
from os import PathLike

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


def _per_million(side: str) -> Field:
    """Also under headers such as `Input price ($/1M tokens)`."""
    units = [unit for unit, tokens in _TOKENS_IN.items() if tokens == MILLION]
    endings = ["", *units, *(f"per_{unit}" for unit in units)]
    aliases = tuple(map("_".join, product([side], ("", "price"), ("", "usd"), endings)))
    return Field(side, "money", aliases=aliases, required=False, minimum=0)


_FIELDS = (
    Field("model", aliases=("agent", "model_ref", "model_name", "name"), key=True),
    Field(
        "blended_price", "money", aliases=("blended_price_usd", "price_per_token"), required=False, minimum=0
    ),
    Field("unit", required=False),
    _per_million("input"),
    _per_million("output"),
)


def read_prices(path: str | PathLike[str]) -> dict[str, float]:
    return {row["model"]: _blended(row) for row in read_table(path, _FIELDS)}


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
    if row["input"] is None or row["output"] is None:
        if stated is None:
            raise row.error("no price; give input and output (dollars per million tokens), or blended_price")
        return stated
    mean: float = (row["input"] + row["output"]) / 2 / MILLION
    if stated is None and row["unit"] and _tokens_in(row) != MILLION:
        raise row.error("input and output are dollars per million tokens; convert them and remove the unit")
    if 0 < mean * MILLION < MIN_PRICE_PER_MILLION:
        raise row.error("input and output look like prices per token; give dollars per million tokens")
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
