"""Agent programs' requests in Google's format."""

import re
from typing import Any

from markethall.workloads.agent.programs.dialects.base import (
    Dialect,
    Said,
    objects_in,
    words_of,
)
from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.google import Google
from markethall.workloads.models.json_values import Json, as_dict, as_dicts, as_text
from markethall.workloads.models.spec import Agent


class GoogleDialect(Dialect):
    """The `generateContent` format, which takes each name in two spellings."""

    name = "google"
    format = Google
    path = re.compile(r":(generateContent|streamGenerateContent)$")
    limit_fields = ("maxOutputTokens",)
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    url_suffix = ""
    key_variable = "GEMINI_API_KEY"
    fields = frozenset(
        {"contents", "systemInstruction", "tools", "toolConfig", "safetySettings", "generationConfig"}
    )
    _settings = frozenset(
        {
            *("temperature", "topP", "topK", "seed", "stopSequences", "presencePenalty", "frequencyPenalty"),
            *("responseMimeType", "responseSchema", "responseJsonSchema", "responseLogprobs", "logprobs"),
            *("thinkingConfig", *limit_fields),
        }
    )

    def confine(self, body: Json) -> set[str]:
        for name in list(body):
            body[_camel(name)] = body.pop(name)
        removed = super().confine(body)
        config = {_camel(name): value for name, value in as_dict(body.get("generationConfig")).items()}
        body["generationConfig"] = {name: config[name] for name in config if name in self._settings}
        return removed | (set(config) - self._settings)

    def local_tools(self, tools: Any, removed: set[str]) -> list[Json]:
        """One entry may hold tools of several kinds."""
        singles = [{_camel(kind): one} for tool in as_dicts(tools) for kind, one in tool.items()]
        removed.update(kind for tool in singles if not self.is_local(tool) for kind in tool)
        return [tool for tool in singles if self.is_local(tool)]

    def is_local(self, tool: Json) -> bool:
        return "functionDeclarations" in tool

    def take_limit(self, body: Json) -> Any:
        return super().take_limit(body["generationConfig"])

    def give_way(self, body: Json, agent: Agent, max_tokens: int) -> None:
        if agent.reasoning is not None:
            body["generationConfig"] = body["generationConfig"] | {"thinkingConfig": {}}

    def wants_stream(self, body: Json, path: str) -> bool:
        return path.endswith(":streamGenerateContent")

    def history(self, body: Json) -> list[Json]:
        return objects_in(body.get("contents"))

    def read(self, body: Json) -> Said:
        said = Said([words_of(as_dict(body.get("systemInstruction")).get("parts"))])
        for message in self.history(body):
            for part in () if message.get("role") == "model" else objects_in(message.get("parts")):
                result = as_dict(part.get("functionResponse") or part.get("function_response"))
                if result.get("id"):
                    said.results[as_text(result["id"])] = compact(result.get("response"))
                else:
                    said.texts.append(compact(result) if result else as_text(part.get("text")))
        return said


def _camel(name: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)
