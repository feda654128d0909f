"""A program written against a release keeps working: nothing public is removed, renamed or reordered.

`fixtures/api-0.1.0.json` is what `describe_api` gave for that release. Never record it again: a later release
gets a file of its own, from `python tests/test_released_api.py`.
"""

import dataclasses
import inspect
import json
from pathlib import Path

import pydantic
import pytest
import typer.main

import markethall
from markethall.cli import app

RELEASES = sorted((Path(__file__).parent / "fixtures").glob("api-*.json"))


def describe_parameters(function):
    """Give a function's parameters as three lists of names, which say how it may be called."""
    found = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    named = [one for one in found if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return {
        "accepts": [one.name for one in named if one.kind != one.POSITIONAL_ONLY],
        "in order": [one.name for one in named if one.kind != one.KEYWORD_ONLY],
        "requires": [one.name for one in named if one.default is one.empty],
    }


def describe_class(name, cls):
    """Give a class's constructor, its fields, and the public members that markethall itself defines."""
    described = {name: {}}
    if dataclasses.is_dataclass(cls):
        described |= {f"{name}.{field.name}": {} for field in dataclasses.fields(cls)}
    if issubclass(cls, pydantic.BaseModel):
        described |= {f"{name}.{field}": {} for field in cls.model_fields}
        described[name] = describe_parameters(cls)
    elif inspect.isfunction(cls.__init__):
        described[name] = describe_parameters(cls.__init__)
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("markethall"):
            continue
        for member in [*inspect.get_annotations(base), *vars(base)]:
            if member.startswith(("_", "model_config")):
                continue
            value = getattr(cls, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            described[f"{name}.{member}"] = describe_parameters(value) if is_method else {}
    for member in getattr(cls, "__abstractmethods__", ()):
        described[name].setdefault("requires", []).append(f"a subclass to define {member}")
    return described


def describe_command(name, command):
    """Give a command's flags and arguments, and those of each command under it."""
    options = [one for one in command.params if one.param_type_name == "option"]
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    # A user never types an argument's name, so only its place is a promise.
    places = {f"argument {place}": one for place, one in enumerate(arguments, 1)}
    described = {
        name: {
            "accepts": [*places, *(flag for one in options for flag in [*one.opts, *one.secondary_opts])],
            "requires": [place for place, one in places.items() if one.required]
            + [one.opts[0] for one in options if one.required],
        }
    }
    for word, subcommand in getattr(command, "commands", {}).items():
        described |= describe_command(f"{name} {word}", subcommand)
    return described


def describe_api():
    described = describe_command("markethall", typer.main.get_command(app))
    for name in markethall.__all__:
        value = getattr(markethall, name)
        if inspect.isclass(value):
            described |= describe_class(name, value)
        else:
            described[name] = describe_parameters(value) if inspect.isfunction(value) else {}
    return {name: {key: names for key, names in one.items() if names} for name, one in described.items()}


def breaks(released, current):
    """Yield a sentence for each change that would stop a program written against the release."""
    for name, before in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        now = current[name]
        for parameter in before.get("accepts", []):
            if parameter not in now.get("accepts", []):
                yield f"{name} no longer accepts {parameter}"
        for parameter in now.get("requires", []):
            if parameter not in before.get("requires", []):
                yield f"{name} now requires {parameter}"
        order = before.get("in order", [])
        if now.get("in order", [])[: len(order)] != order:
            yield f"{name} no longer takes {', '.join(order)} in that order"


def test_everything_that_was_released_is_still_there():
    assert RELEASES
    current = describe_api()
    for release in RELEASES:
        assert list(breaks(json.loads(release.read_text()), current)) == [], release.name


@pytest.mark.parametrize(
    ("changed", "allowed"),
    [
        (lambda a, b=1, c=2, *, d=3: None, True),
        (lambda a=0, b=1: None, True),
        (lambda a: None, False),
        (lambda a, renamed=1: None, False),
        (lambda a, b: None, False),
        (lambda a, c=2, b=1: None, False),
        (lambda a, *, b=1: None, False),
        (lambda a, b=1, *, c: None, False),
    ],
)
def test_only_additions_are_allowed(changed, allowed):
    released = {"f": describe_parameters(lambda a, b=1: None)}
    assert (not list(breaks(released, {"f": describe_parameters(changed)}))) == allowed


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(one)}" for name, one in sorted(describe_api().items())]
    print("{\n" + ",\n".join(lines) + "\n}")
