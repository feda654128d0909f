"""The loop's own words to a model."""

import functools
import tomllib
from importlib import resources


@functools.cache
def _templates() -> dict[str, str]:
    return tomllib.loads(resources.files(__package__).joinpath("templates/notices.toml").read_text("utf-8"))


def notice(name: str, **values: object) -> str:
    return _templates()[name].format(**values)
