"""The manual's links lead somewhere, and its commands exist."""

import re
import runpy
import shlex

import pytest
import typer.main

from markethall.cli import app
from support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def unknown_words(line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        name = words.pop(0)
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    flags = {flag for option in command.params for flag in option.opts + option.secondary_opts} | {"--help"}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in flags]


@each_page
def test_links_lead_somewhere(page):
    links = [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_commands_and_their_flags_exist(page):
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(r"(?m)^markethall ([^|>\n]+)", "".join(re.findall(r"(?s)```sh\n.*?```", text)))
    lines += re.findall(r"`markethall ([^`]+)`", text)
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


def test_a_wrong_link_command_or_flag_is_noticed():
    assert not leads_somewhere(PAGES[0], "docs/sweeps.md#no-such-heading")
    assert unknown_words("market analyse x") == ["analyse"]
    assert unknown_words("run x --out y --dryrun") == ["--dryrun"]


def test_the_reference_is_as_the_code_would_write_it():
    writer = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
    written = writer["reference"]()
    assert written == writer["PAGE"].read_text(), "run python docs/write_reference.py"
    assert writer["UNDESCRIBED"] not in written
