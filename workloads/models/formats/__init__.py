"""The formats that endpoints speak, and which of them an agent's model is reached by, at what address."""

import re
from urllib.parse import urlsplit

from markethall.workloads.models import providers
from markethall.workloads.models.formats.anthropic import Anthropic
from markethall.workloads.models.formats.base import Format
from markethall.workloads.models.formats.chat import Chat
from markethall.workloads.models.formats.clouds import BedrockClaude, VertexClaude, VertexGemini
from markethall.workloads.models.formats.google import Google
from markethall.workloads.models.formats.openrouter import OpenRouter
from markethall.workloads.models.formats.responses import Responses
from markethall.workloads.models.spec import Agent

_ONE_FORMAT: dict[providers.Provider, type[Format]] = {
    providers.COMPATIBLE: Chat,
    providers.OPENAI: Responses,
    providers.ANTHROPIC: Anthropic,
    providers.GOOGLE: Google,
    providers.OPENROUTER: OpenRouter,
}


def format_for(agent: Agent) -> Format:
    """Return the format that the agent's endpoint speaks."""
    if agent.provider is providers.AZURE:
        return _on_azure(agent)
    if agent.provider is providers.BEDROCK:
        return _on_bedrock(agent)
    if agent.provider is providers.VERTEX:
        return _on_vertex(agent)
    return _ONE_FORMAT[agent.provider](agent)


def _on_azure(agent: Agent) -> Format:
    """A deployment may have any name, so the path of `base_url` decides before the name does."""
    url = agent.address or ""
    resource = re.sub(r"/(openai|anthropic)(/v1)?(/responses|/messages)?$", "", url)
    path = urlsplit(url).path
    if "/deployments/" in path or path.endswith("/models"):
        return Chat(agent, url)
    if path.startswith("/anthropic") or agent.is_claude:
        return Anthropic(agent, f"{resource}/anthropic")
    is_dated = "/v1" not in path and "api-version=" in (agent.base_url or "")
    return Responses(agent, f"{resource}/openai" if is_dated else f"{resource}/openai/v1")


def _on_bedrock(agent: Agent) -> Format:
    url = agent.address or f"https://bedrock-runtime.{agent.region}.amazonaws.com"
    if agent.is_claude:
        return Anthropic(agent, url) if url.endswith("/anthropic") else BedrockClaude(agent, url)
    url = url if url.endswith("/v1") else f"{url}/openai/v1"
    return Responses(agent, url) if re.search(r"openai\.gpt-\d", agent.model_name) else Chat(agent, url)


def _on_vertex(agent: Agent) -> Format:
    region = agent.region or "global"
    if region == "global":
        host = "aiplatform.googleapis.com"
    elif region in ("us", "eu"):
        host = f"aiplatform.{region}.rep.googleapis.com"
    else:
        host = f"{region}-aiplatform.googleapis.com"
    root = re.sub(r"/v1(beta1)?$", "", agent.address or f"https://{host}")
    place = f"/projects/{agent.project}/locations/{region}" if agent.project else ""
    if agent.is_claude:
        return VertexClaude(agent, f"{root}/v1{place}")
    if "/" in agent.model_name:  # Another publisher's model, such as `meta/llama-4`.
        return Chat(agent, f"{root}/v1{place}/endpoints/openapi")
    return VertexGemini(agent, f"{root}/v1beta1{place}")
