"""The formats as Amazon Bedrock and Vertex AI vary them."""

import json
from collections.abc import Mapping
from urllib.parse import quote

from markethall.workloads.models.cleaning import compact
from markethall.workloads.models.formats.anthropic import Anthropic
from markethall.workloads.models.formats.google import Google
from markethall.workloads.models.json_values import Json
from markethall.workloads.models.messages import Request


class _CloudClaude(Anthropic):
    """A cloud takes the model from the URL, and the format's version from the body."""

    version: str
    """The cloud's name for 2023-06-01. The next version drops `temperature`, and older models on Bedrock."""

    def settings(self, request: Request) -> Json:
        return self._for_the_cloud(super().settings(request), self.headers().get("anthropic-beta", ""))

    def relayed(self, body: bytes, headers: Mapping[str, str]) -> bytes:
        betas = {**self.headers(), **headers}.get("anthropic-beta", "")
        return compact(self._for_the_cloud(json.loads(body), betas)).encode(errors="replace")

    def _for_the_cloud(self, fields: Json, betas: str) -> Json:
        return {name: fields[name] for name in fields if name != "model"} | {
            "anthropic_version": self.version
        }


class BedrockClaude(_CloudClaude):
    """Bedrock's InvokeModel, in which the URL asks for a stream and the body names the betas."""

    version = "bedrock-2023-05-31"
    headers_in_the_body = ("anthropic-beta",)

    def locate(self, base_url: str) -> str:
        return f"{base_url}/model/{quote(self.agent.model_name, safe=':')}/invoke"

    def locate_stream(self, base_url: str) -> str:
        return f"{self.locate(base_url)}-with-response-stream"

    def stream_settings(self) -> Json:
        return {}

    def _for_the_cloud(self, fields: Json, betas: str) -> Json:
        fields = super()._for_the_cloud(fields, betas)
        fields.pop("stream", None)
        return fields | ({"anthropic_beta": [beta.strip() for beta in betas.split(",")]} if betas else {})


class VertexClaude(_CloudClaude):
    """Vertex AI's rawPredict."""

    version = "vertex-2023-10-16"

    def locate(self, base_url: str) -> str:
        return f"{base_url}/publishers/anthropic/models/{quote(self.agent.model_name, safe='@')}:rawPredict"

    def locate_stream(self, base_url: str) -> str:
        return self.locate(base_url).removesuffix(":rawPredict") + ":streamRawPredict"


class VertexGemini(Google):
    """Gemini on Vertex AI."""

    def locate(self, base_url: str) -> str:
        return f"{base_url}/publishers/google/models/{quote(self.agent.model_name, safe='@')}:generateContent"
