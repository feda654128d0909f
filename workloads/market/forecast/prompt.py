"""The words of a forecast's prompt."""

from typing import Literal

from markethall.workloads.models.spec import Caps, Price
from markethall.workloads.templates import Templates

Style = Literal["direct", "anchored", "reflective"]

_TEMPLATES = Templates("markethall.workloads.market.forecast")


def render(template: str, **values: object) -> str:
    return _TEMPLATES.render(f"{template}.txt", **values)


def with_card(card: str, question: str) -> str:
    return f"{card}\n\n{question}" if card else question


def limits_in_words(caps: Caps) -> list[str]:
    forms = {
        "usd": "${:g} spent",
        "tokens": "{:,} tokens, input and output, summed over every call",
        "calls": "{:,} model calls",
        "seconds": "{:g} seconds",
    }
    return [form.format(cap) for name, form in forms.items() if (cap := getattr(caps, name)) is not None]


def price_in_words(price: Price) -> str:
    names = {
        "input": "input",
        "cache_read": "cached input",
        "cache_write": "cache writes",
        "output": "output",
    }
    return ", ".join(
        f"{words} {rate:g}" for name, words in names.items() if (rate := getattr(price, name)) is not None
    )
