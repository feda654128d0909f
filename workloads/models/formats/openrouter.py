"""The Chat Completions format as OpenRouter extends it."""

from collections.abc import Iterable

from markethall.workloads.models.formats.anthropic import (
    CACHED,
    INTERLEAVED_THINKING,
    marked_groups,
    needs_interleaving,
)
from markethall.workloads.models.formats.chat import Chat
from markethall.workloads.models.json_values import Json
from markethall.workloads.models.messages import Request

_CACHES_ONLY_WHAT_IS_MARKED = ("anthropic/", "qwen/")


class OpenRouter(Chat):
    """It takes reasoning as an effort or a budget for any model, and passes cache marks on."""

    def own_headers(self) -> dict[str, str]:
        interleaves = self.agent.is_claude and needs_interleaving(self.agent)
        return {"x-anthropic-beta": INTERLEAVED_THINKING} if interleaves else {}

    def settings(self, request: Request) -> Json:
        fields = super().settings(request)
        match fields.pop("reasoning_effort", None):
            case int(budget):
                fields["reasoning"] = {"max_tokens": min(budget, max(1, request.max_tokens - 1))}
            case str(effort):
                fields["reasoning"] = {"effort": effort}
        return fields

    @property
    def caches_only_when_asked(self) -> bool:
        return self.agent.model_name.startswith(_CACHES_ONLY_WHAT_IS_MARKED)

    @property
    def asks_for_cache(self) -> bool:
        return self.agent.prompt_cache and self.caches_only_when_asked

    def cache_marks(self, request: Request, groups: int) -> Iterable[int]:
        return marked_groups(groups) if self.asks_for_cache and request.tools else ()

    def marked(self, items: list[Json]) -> list[Json]:
        *earlier, last = items
        return [*earlier, last | {"content": [{"type": "text", "text": last["content"]} | CACHED]}]
