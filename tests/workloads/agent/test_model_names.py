"""The models that we suggest are ones that their providers' SDKs still list."""

import re
from pathlib import Path
from typing import get_args

import pytest

from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.spec import Agent
from support.needs import ROOT

pytestmark = pytest.mark.slow

PAPERS = ("arena-paper.toml", "marketbench.toml")
SUGGESTED = re.compile(r'(?:model = |such as )"((?:anthropic|openai|google):[^"]+)"')


@pytest.fixture(scope="module")
def current():
    from anthropic.resources.messages.messages import DEPRECATED_MODELS
    from anthropic.types import Model
    from google import genai
    from openai.types.shared import ChatModel

    claudes = set(get_args(get_args(Model)[0])) - set(DEPRECATED_MODELS)
    listing = (Path(genai.__file__).parent / "_gaos/types/interactions/model.py").read_text()
    names = {
        "anthropic": claudes,
        "openai": get_args(ChatModel),
        "google": re.findall(r"gemini-[\w.-]*\w", listing),
    }
    return {f"{provider}:{name}" for provider in names for name in names[provider]}


def test_hints_examples_and_docs_name_current_models_that_have_a_price(current):
    places = (
        "README.md",
        "docs/*.md",
        "examples/**/*.toml",
        "markethall/cli/data/*",
        "workloads/models/spec.py",
    )
    files = [path for place in places for path in ROOT.glob(place) if path.name not in PAPERS]
    named = {(path.name, model) for path in files for model in SUGGESTED.findall(path.read_text())}
    assert len(named) > 8
    for file, model in named:
        price = ModelPrice(Agent(name="a", model=model))
        assert model in current and price.at(0) and not price.deprecated, (file, model)


@pytest.mark.parametrize("paper", PAPERS)
def test_a_papers_sweep_and_its_dry_run_say_which_models_are_gone(current, paper):
    text = (ROOT / "examples" / paper).read_text()
    models = SUGGESTED.findall(text)
    gone = [model for model in models if model not in current]
    assert gone == [model for model in models if ModelPrice(Agent(name="a", model=model)).deprecated]
    assert len(re.findall("retire[sd]", text)) == len(gone) == 2
