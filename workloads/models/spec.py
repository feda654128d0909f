"""An agent, as the sweep file describes it."""

import json
import re
from typing import Any, Literal, Self, get_args
from urllib.parse import parse_qsl, urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from markethall.results.records import Usage, digest
from markethall.results.settings import Settings, suggest
from markethall.workloads.models import constants
from markethall.workloads.models.providers import (
    ANTHROPIC,
    AZURE,
    BEDROCK,
    COMPATIBLE,
    HOSTED,
    OPENROUTER,
    VERTEX,
    Provider,
    split_model,
)

Effort = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]

PromptKind = Literal["episode", "attempt", "forecast"]
PROMPT_KINDS: tuple[str, ...] = get_args(PromptKind)

Prompt = str | dict[PromptKind, str]
"""One text for every conversation, or a text for each kind of trial that is to have one."""

# `extra` may not set these: they would change the conversation, or void the bound on a call's cost.
_OURS = {
    *("model", "messages", "input", "contents", "system", "instructions", "systeminstruction", "tools"),
    *("maxtokens", "maxcompletiontokens", "maxoutputtokens", "n", "bestof", "candidatecount", "cachecontrol"),
    *("stream", "background", "previousresponseid", "conversation", "apikey", "authorization"),
}
_CHANGES_THE_PRICE = {"servicetier", "speed", "inferencegeo", "promptcacheoptions"}
_SECRET_NAME = re.compile(
    r"(auth(orization)?|key|token|secret|password|cookie|^sig(nature)?|^code)$", re.IGNORECASE
)
"""The names of headers, and of a query's parameters, that hold what must not be stored."""
_OUR_HEADERS = (
    "host",
    "connection",
    "content-length",
    "content-type",
    "content-encoding",
    "transfer-encoding",
)


class Price(Settings):
    """A model's rates, in dollars per million tokens. A cache price that is left out is the input price.

    Example:
        Price(input=3.0, output=15.0, cache_read=0.3).cost(Usage(1000, output_tokens=100))  # 0.0045
    """

    input: NonNegativeFloat
    """Dollars for a million tokens of input."""
    output: NonNegativeFloat
    """The same for output, reasoning included."""
    cache_read: NonNegativeFloat | None = None
    """The same for cached input; by default, the input rate."""
    cache_write: NonNegativeFloat | None = None
    """The same for input that is written to the cache."""

    def cost(self, usage: Usage) -> float:
        """Return the dollars that these tokens cost."""
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        return (
            usage.input_tokens * self.input
            + usage.cache_read_tokens * read
            + usage.cache_write_tokens * write
            + usage.output_tokens * self.output
        ) / 1e6


class Caps(Settings):
    """The limits on one trial, each checked before every call. One that is None does not apply.

    Example:
        Caps(usd=2.0, calls=100)
    """

    usd: PositiveFloat | None = None
    """The dollars that one trial may spend."""
    tokens: PositiveInt | None = None
    """The tokens, in and out, that one trial may use."""
    calls: PositiveInt | None = None
    """The replies that one trial may get."""
    seconds: PositiveFloat | None = None
    """Time in the model and its tools. Queueing and throttling are left out."""


class Agent(Settings):
    """A named model with its settings, a scripted strategy, or a hybrid of the two."""

    name: str

    model: str | None = None
    """`PROVIDER:NAME`, or with `base_url` any name that an OpenAI-compatible server knows."""
    base_url: str | None = None
    """The endpoint's address, if it is not the provider's. It may have a query."""
    max_tokens: PositiveInt = constants.DEFAULT_MAX_TOKENS
    """The most that one reply may use, reasoning included."""
    temperature: NonNegativeFloat | None = None
    """By default it is the endpoint's. Many reasoning models refuse one."""
    reasoning: Effort | PositiveInt | None = None
    """An effort, or a budget in tokens."""
    context_window: PositiveInt | None = None
    """The tokens of prompt and reply that the endpoint holds together. Declare it for a local server."""
    json_replies: bool | None = None
    """Where a workload asks for JSON, have the endpoint hold the reply to its schema."""
    extra: dict[str, Any] | None = None
    """Merged into the body of every request, in the provider's own names."""
    system_prompt: Prompt | None = None
    """Takes the place of the workload's system prompt."""
    append_prompt: Prompt | None = None
    """Added to the end of the system prompt."""

    program: str | None = None
    """The agent program that works with the model: `codex`, `claude-code`, `mini-swe-agent` or a plug-in."""
    command: tuple[str, ...] | None = Field(default=None, min_length=1)
    """An agent program of your own, as the words of its command. `{files}` stands for its folder."""
    files: str | None = None
    """A folder that is copied into the program's sandbox. Its content is part of each trial's id."""
    scaffold: str | None = None
    """What the model is told of its program when it forecasts. A preset has a text of its own."""
    idle_timeout: PositiveFloat | None = None
    """The seconds after which a program that makes no call is ended. By default it is half an hour."""

    strategy: str | None = None
    """A scripted strategy or bidder, in place of a model."""
    params: dict[str, Any] | str | None = None
    """The strategy's parameters, or the file that holds them. Loading the sweep reads the file."""
    decides: tuple[str, ...] = ()
    """For a hybrid: the mechanisms that the model decides. The strategy runs the rest."""

    api_key_env: str | None = None
    """The environment variable that holds the key."""
    sign_in: Literal["environment", "default"] | None = None
    """Sign in to a cloud with its own library: from its usual variables, or by its default search."""
    region: str | None = Field(default=None, pattern=r"^[a-z0-9-]{1,40}$")
    """The region of a `bedrock:` model, or of a `vertex:` model, for which it is `global` by default."""
    project: str | None = Field(default=None, pattern=r"^[a-z0-9][a-z0-9.:-]{0,99}$")
    """The Google Cloud project of a `vertex:` model."""
    headers: dict[str, str] | None = None
    """Further headers for every request. They are stored with the run."""
    headers_env: dict[str, str] | None = None
    """Headers that are secret, each with the environment variable that holds its value."""
    price: Price | None = None
    """The model's rates, in place of the price table's."""
    prompt_cache: bool = True
    """Ask the provider to cache prompts, where it must be asked."""
    timeout: PositiveFloat = constants.DEFAULT_TIMEOUT_SECONDS
    """The seconds that one call may take."""
    stream: bool | None = None
    """Ask for replies as streams. By default only a provider's own endpoint is asked."""
    silence_timeout: PositiveFloat = constants.DEFAULT_SILENCE_SECONDS
    """The seconds for which a stream may send nothing."""
    usd: PositiveFloat | None = None
    """The most that this agent may spend in the whole run."""
    concurrency: PositiveInt = 32
    """The most trials of this agent that run at once."""
    requests_per_minute: PositiveInt | None = None
    """The most calls that may start in a minute."""
    tokens_per_minute: PositiveInt | None = None
    """The most tokens that they may use."""
    tags: tuple[str, ...] = Field(default=())
    """Labels by which the report groups agents."""

    moved_from: str | None = None
    """The `base_url` under which its results were bought, or "provider" if it had none. They then count."""
    renamed_from: str | None = None
    """The name under which its results were bought. They then count under the new name."""
    variant_of: str | None = None
    """The agent of the sweep file that this one is a variant of. `vary` fills it in."""
    varied: dict[str, str] | None = None
    """For a variant, how the results show each varied setting. `vary` fills it in."""

    _first_requests: bool = PrivateAttr(default=False)

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        # Many keys are valid names too, but they are long and not in capitals.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}|[A-Za-z_][A-Za-z0-9_]{0,19}", name):
            raise ValueError(
                "give the name of an environment variable, such as LAB_KEY, never the key itself"
            )
        return name

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            host = (parts.hostname or "").encode("idna")
            usable = parts.scheme in ("http", "https") and bool(host) and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not re.fullmatch(r"[!-~]+", url):
            raise ValueError('give a URL such as "http://127.0.0.1:8000/v1"')
        names = [name for name, _ in parse_qsl(parts.query, keep_blank_values=True)]
        if "@" in parts.netloc or "#" in url or any(map(_SECRET_NAME.search, names)):
            raise ValueError(
                "it is stored, so it may hold no password or key; use api_key_env or headers_env"
            )
        address = url.partition("?")[0].rstrip("/").removesuffix("/chat/completions")
        return f"{address}?{parts.query}" if parts.query else address

    @field_validator("headers")
    @classmethod
    def _plain_headers(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        for name, value in (headers or {}).items():
            if _SECRET_NAME.search(_header_name(name)):
                raise ValueError(
                    f"these are stored, so put {name} in headers_env, with the name of a variable"
                )
            if not re.fullmatch(r"[ -~]*", value):
                raise ValueError(f"{name} may hold only plain characters, on one line")
        return headers and {_header_name(name): value.strip() for name, value in headers.items()}

    @field_validator("headers_env")
    @classmethod
    def _headers_name_variables(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        for variable in (headers or {}).values():
            cls._names_a_variable(variable)
        return headers and {_header_name(name): variable for name, variable in headers.items()}

    @field_validator("moved_from")
    @classmethod
    def _earlier_url(cls, url: str | None) -> str | None:
        return url if url == "provider" else cls._plain_url(url)

    @model_validator(mode="after")
    def _model_or_strategy(self) -> Self:
        if not self.model and not self.strategy:
            raise ValueError('give it a model, such as "anthropic:claude-sonnet-5-5", or a strategy')
        if bool(self.model and self.strategy) != bool(self.decides):
            raise ValueError("a hybrid needs all of model, strategy and decides; other agents only one")
        return self

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if self.program is not None and self.command:
            raise ValueError("give it a program or a command, not both")
        if self.runs_program and not self.model:
            raise ValueError("a program needs the model that it is to call")
        for key in ("files", "scaffold", "idle_timeout"):
            if getattr(self, key) is not None and not self.runs_program:
                raise ValueError(f"{key} is a setting of an agent program; add a program or a command")
        return self

    @model_validator(mode="after")
    def _model_can_be_reached(self) -> Self:
        if not self.model:
            return self
        if not re.fullmatch(r"[!-~]+( [!-~]+)*", self.model_name):
            raise ValueError('model needs a name in plain characters, such as "anthropic:claude-sonnet-5-5"')
        if self.provider is COMPATIBLE and not self.base_url:
            prefix, colon, _ = self.model.partition(":")
            hint = f" ({suggest(prefix, HOSTED)})" if colon else ""
            raise ValueError(
                f"start model with one of {', '.join(f'{name}:' for name in HOSTED)}{hint}, "
                "or give the base_url of an OpenAI-compatible endpoint"
            )
        return self

    @model_validator(mode="after")
    def _cloud_is_described(self) -> Self:
        provider = self.provider
        if self.sign_in and provider.library is None:
            raise ValueError("sign_in is only for azure:, bedrock: and vertex: models")
        if self.sign_in and self.api_key_env:
            raise ValueError("give it sign_in or api_key_env, not both")
        if self.region and provider not in (BEDROCK, VERTEX):
            raise ValueError("region is only for bedrock: and vertex: models")
        if self.project and provider is not VERTEX:
            raise ValueError("project is only for vertex: models")
        if provider is AZURE and not self.base_url:
            raise ValueError('give the base_url of its resource, such as "https://NAME.openai.azure.com"')
        if provider is BEDROCK and not self.region and (self.sign_in or not self.base_url):
            raise ValueError('give its region, such as "us-east-1"')
        needs_project = self.sign_in or self.region or self.is_claude or "/" in self.model_name
        if provider is VERTEX and needs_project and not self.project:
            raise ValueError("give the id of its Google Cloud project, as project")
        return self

    @model_validator(mode="after")
    def _budget_is_usable(self) -> Self:
        if not self.model or not isinstance(self.reasoning, int):
            return self
        is_resold_claude = self.is_claude and self.provider in (AZURE, BEDROCK, VERTEX, OPENROUTER)
        least = (ANTHROPIC if is_resold_claude else self.provider).least_reasoning_budget
        if least is None:
            raise ValueError('this endpoint takes reasoning as an effort, such as "medium", not as tokens')
        if not least <= self.reasoning < self.max_tokens:
            raise ValueError(f"reasoning must be at least {least} tokens, and less than max_tokens")
        return self

    @model_validator(mode="after")
    def _extra_is_harmless(self) -> Self:
        extra = self.extra or {}
        try:
            json.dumps(extra, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("extra may hold only text, finite numbers, booleans, lists and tables") from None
        nested = [table for key, table in extra.items() if _plain(key) == "generationconfig"]
        for key in [*extra, *(key for table in nested if isinstance(table, dict) for key in table)]:
            if _plain(key) in _OURS:
                raise ValueError(f"extra cannot set {key}: remove it")
            if _plain(key) in _CHANGES_THE_PRICE and self.price is None:
                raise ValueError(f"extra.{key} changes what a call costs, so give the agent its price")
        return self

    @property
    def provider(self) -> Provider:
        return split_model(self.model or "")[0]

    @property
    def model_name(self) -> str:
        """The model as its endpoint knows it."""
        return split_model(self.model or "")[1]

    @property
    def is_claude(self) -> bool:
        return "claude" in self.model_name.lower()

    @property
    def address(self) -> str | None:
        """Its `base_url` without the query."""
        return self.base_url and self.base_url.partition("?")[0]

    @property
    def at_its_provider(self) -> bool:
        """Whether the endpoint is the provider's own, and so may be sent the provider's usual key."""
        parts = urlsplit(self.base_url or "")
        is_in_domain = parts.scheme == "https" and (parts.hostname or "").endswith(self.provider.domains)
        return self.base_url is None or is_in_domain

    @property
    def streams(self) -> bool:
        """Whether replies are asked for as streams."""
        return self.at_its_provider if self.stream is None else self.stream

    @property
    def at_its_maker(self) -> bool:
        """Whether no gateway stands before the provider, which refuses a setting rather than ignore it."""
        return self.at_its_provider and self.provider is not OPENROUTER

    @property
    def first_requests(self) -> bool:
        """Whether it plays in a run folder that markethall 0.1 began, and so keeps that release's requests.

        Such requests do not let an older Claude think after a tool's result, do not give Mistral's models
        their reasoning back, and put the user's words after a tool's result for them too.
        """
        return self._first_requests

    def with_first_requests(self) -> Self:
        """Return a copy for which `first_requests` holds."""
        copy = self.model_copy()
        copy._first_requests = True
        return copy

    @property
    def scripted(self) -> bool:
        return self.model is None

    @property
    def runs_program(self) -> bool:
        """Whether an agent program does its attempts and episodes, in place of our own loop."""
        return self.program is not None or self.command is not None

    def system_for(self, kind: str, default: str) -> str:
        """Return the system prompt of a trial of this kind, given the one that its workload wrote."""
        system, more = _prompt_for(self.system_prompt, kind), _prompt_for(self.append_prompt, kind)
        return f"{system or default}\n\n{more}" if more else system or default

    def deciding_settings(self, kind: str = "") -> dict[str, Any]:
        """Return the settings that can change the result of a trial of this kind."""
        operational = {"api_key_env", "price", "usd", "concurrency", "tags"}
        operational |= {"requests_per_minute", "tokens_per_minute", "prompt_cache", "timeout"}
        operational |= {"stream", "silence_timeout", "moved_from", "renamed_from", "variant_of", "varied"}
        operational |= {"sign_in", "region", "project", "headers", "headers_env"}
        operational |= {"files"}  # The folder may move. Its content is in the spec of each trial.
        settings = self.model_dump(mode="json", exclude=operational)
        settings["name"] = self.renamed_from or self.name
        settings["system_prompt"] = _prompt_for(self.system_prompt, kind)
        settings["append_prompt"] = _prompt_for(self.append_prompt, kind)
        settings["base_url"] = self.address
        if self.moved_from:
            settings["base_url"] = (
                None if self.moved_from == "provider" else self.moved_from.partition("?")[0]
            )
        return {key: value for key, value in settings.items() if value is not None}

    def identity(self, kind: str = "") -> str:
        """Return a digest of the settings that can change the result of a trial of this kind."""
        return digest(self.deciding_settings(kind))


def _prompt_for(prompt: Prompt | None, kind: str) -> str | None:
    if isinstance(prompt, dict):
        return next((text or None for name, text in prompt.items() if name == kind), None)
    return prompt or None


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", name):
        raise ValueError("a header's name may hold only letters, digits and hyphens")
    if name.lower() in _OUR_HEADERS:
        raise ValueError(f"{name} is set by markethall: remove it")
    return name.lower()


def _plain(key: str) -> str:
    return key.replace("_", "").lower()
