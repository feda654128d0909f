"""The kinds of endpoint, and how a model's name chooses one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    """A seller of models, named by the prefix of an agent's `model`."""

    name: str
    url: str = ""
    key_variables: tuple[str, ...] = ()
    """Read only for the provider's own URL."""
    least_reasoning_budget: int | None = None
    """None where reasoning cannot be given in tokens."""


OPENAI = Provider("openai", "https://api.openai.com/v1", ("OPENAI_API_KEY",))
ANTHROPIC = Provider("anthropic", "https://api.anthropic.com", ("ANTHROPIC_API_KEY",), 1024)
GOOGLE = Provider(
    "google", "https://generativelanguage.googleapis.com", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), 1
)
COMPATIBLE = Provider("compatible")

HOSTED = {provider.name: provider for provider in (OPENAI, ANTHROPIC, GOOGLE)}


def split_model(model: str) -> tuple[Provider, str]:
    """Split `model` into its provider and its name there.

    Only a known prefix names a provider: the colon in `llama3:8b` is part of the name.
    """
    prefix, colon, name = model.partition(":")
    return (HOSTED[prefix], name) if colon and prefix in HOSTED else (COMPATIBLE, model)
