"""The templates of the text that workloads send to models. All of them are Jinja."""

import functools
import tomllib
from importlib import resources
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_FILE_SUFFIXES = (".md", ".txt")


class Templates:
    """The templates in the `templates` folder of one package.

    A file is a template under its own name, such as `briefing.md`. A TOML file holds many short templates,
    each under its key.
    """

    def __init__(self, package: str) -> None:
        self._package = package

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        """The text of each template, by name."""
        sources: dict[str, str] = {}
        for file in (resources.files(self._package) / "templates").iterdir():
            if file.name.endswith(".toml"):
                sources |= tomllib.loads(file.read_text(encoding="utf-8"))
            elif file.name.endswith(_FILE_SUFFIXES):
                sources[file.name] = file.read_text(encoding="utf-8")
        return sources

    @functools.cached_property
    def _environment(self) -> "Environment":
        from jinja2 import DictLoader, Environment, StrictUndefined  # Many commands never need it.

        return Environment(
            loader=DictLoader(self.sources),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )

    def render(self, template: str, /, **values: object) -> str:
        """Fill in a template. The text of a file loses the white space around it."""
        text = self._environment.get_template(template).render(values)
        return text.strip() if template.endswith(_FILE_SUFFIXES) else text
