"""The kinds of endpoint, and how a model's name chooses one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SignInLibrary:
    """A cloud's own library for signing in, which is an optional extra of markethall."""

    module: str
    variables: tuple[str, ...]
    """The environment variables that hold the credentials for `sign_in = "environment"`."""
    optional_variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Provider:
    """A seller of models, named by the prefix of an agent's `model`."""

    name: str
    url: str = ""
    """Empty where the address depends on the account or the region."""
    key_variables: tuple[str, ...] = ()
    """Read only for the provider's own hosts."""
    least_reasoning_budget: int | None = None
    """None where reasoning cannot be given in tokens."""
    price_list: str | None = None
    """Its name in the price table."""
    domains: tuple[str, ...] = ()
    """A `base_url` in one of these is still the provider's own."""
    library: SignInLibrary | None = None


OPENAI = Provider("openai", "https://api.openai.com/v1", ("OPENAI_API_KEY",), price_list="openai")
ANTHROPIC = Provider("anthropic", "https://api.anthropic.com", ("ANTHROPIC_API_KEY",), 1024, "anthropic")
GOOGLE = Provider(
    "google", "https://generativelanguage.googleapis.com", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), 1, "google"
)
OPENROUTER = Provider("openrouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), 1, "openrouter")
AZURE = Provider(
    "azure",
    key_variables=("AZURE_OPENAI_API_KEY",),
    price_list="azure",
    domains=(".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"),
    library=SignInLibrary(
        "azure.identity",
        ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"),
        ("AZURE_AUTHORITY_HOST",),
    ),
)
BEDROCK = Provider(
    "bedrock",
    key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
    price_list="aws",
    library=SignInLibrary("botocore", ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), ("AWS_SESSION_TOKEN",)),
)
VERTEX = Provider(
    "vertex",
    key_variables=("GOOGLE_API_KEY",),
    least_reasoning_budget=1,
    price_list="google",
    library=SignInLibrary("google.oauth2", ("GOOGLE_APPLICATION_CREDENTIALS",)),
)
COMPATIBLE = Provider("compatible")

HOSTED = {one.name: one for one in (OPENAI, ANTHROPIC, GOOGLE, AZURE, BEDROCK, VERTEX, OPENROUTER)}


def split_model(model: str) -> tuple[Provider, str]:
    """Split `model` into its provider and its name there.

    Only a known prefix names a provider: the colon in `llama3:8b` is part of the name.
    """
    prefix, colon, name = model.partition(":")
    return (HOSTED[prefix], name) if colon and prefix in HOSTED else (COMPATIBLE, model)
