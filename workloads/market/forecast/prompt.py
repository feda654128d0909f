"""The words of a forecast's prompt."""

import functools
from typing import Literal

import jinja2

from markethall.workloads.models.spec import Caps, Price

Style = Literal["direct", "anchored", "reflective"]


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.txt").render(values).strip()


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
