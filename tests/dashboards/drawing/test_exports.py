import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.table_formats import to_csv, to_latex, to_markdown
from markethall.results.summary import Column, Estimate, Table

TABLE = Table(
    "Profit",
    [Column("Agent"), Column("Cash", "$.2f"), Column("Wins", ".0%")],
    [["a_b", Estimate(-0.125, -0.5, 0.25), 0.5], ["c", None, float("nan")]],
    "95% intervals.",
)
texts = st.text("ab1 \n\\{}[]()$&#^_%~<>|*`!-=+@\"',;:/", min_size=1, max_size=25).filter(str.strip)


def holding(text):
    return Table(text, [Column(text), Column("n")], [[text, 1]], text)


def test_csv_keeps_numbers_whole_and_gives_bounds_their_own_columns():
    assert list(csv.reader(io.StringIO(to_csv(TABLE)))) == [
        ["Agent", "Cash", "Cash low", "Cash high", "Wins"],
        ["a_b", "-0.125", "-0.5", "0.25", "0.5"],
        ["c", "", "", "", ""],
    ]


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1"])
def test_csv_defuses_formulas_in_cells_and_headings(formula):
    head, row = csv.reader(io.StringIO(to_csv(holding(formula))))
    assert head[0] == row[0] == f"'{formula}"


@given(texts)
def test_a_markdown_reader_finds_only_the_text_that_was_put_in(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(to_markdown(holding(text)))
    inline = [[part for part in token.children if part.content] for token in tokens if token.type == "inline"]
    flat = " ".join(text.split())
    assert [[(part.type, part.content) for part in parts] for parts in inline] == [
        [("text", words)] for words in (flat, flat, "n", flat, "1", flat)
    ]


def test_latex_is_a_booktabs_table_with_true_minus_signs():
    lines = to_latex(TABLE).splitlines()
    assert r"\caption{Profit. 95\% intervals.}" in lines
    assert r"\begin{tabular}{lrr}" in lines
    assert r"a\_b & $-$\$0.12 {[}$-$\$0.50, \$0.25{]} & 50\% \\" in lines


def test_only_a_wide_latex_table_is_shrunk_to_the_line():
    wide = to_latex(holding("x" * 80))
    assert wide.startswith(r"% Needs \usepackage{booktabs,graphicx}")
    assert r"\resizebox" in wide
    assert wide.count("{") == wide.count("}")
    assert r"\resizebox" not in to_latex(TABLE)


def test_a_name_that_starts_by_saying_scripted_is_not_labelled_twice():
    names = ["scripted-idle", "unscripted", "non-scripted"]
    roster = Roster(names, frozenset(names))
    assert roster.labels(names) == ["scripted-idle", "unscripted (scripted)", "non-scripted (scripted)"]


def test_a_tag_that_every_agent_has_is_no_grouping():
    roster = Roster(["a", "b", "c"], tags={"a": ["x"], "b": ["x"]})
    assert roster.groups(["a", "b"]) == {}
    assert roster.groups(["a", "b", "c"]) == {"x": ["a", "b"]}


@given(texts)
def test_latex_leaves_no_special_character_bare(text):
    lines = to_latex(holding(text)).splitlines()
    cell = lines[lines.index(r"\midrule") + 1].removesuffix(r" & 1 \\")
    escapes = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}|\{[][*`]?\}"
    assert not re.search(r"[][\\{}$&#^_%~<>|*`]", re.sub(escapes, "", cell))


def test_scripted_agents_are_labelled_wherever_a_table_names_them():
    roster = Roster(["idle", "gpt"], frozenset({"idle"}))
    rows = [["idle", "idle"], ["only:idle", ""], ["gpt - idle", ""], ["idle (scripted)", ""], ["gpt", ""]]
    assert roster.labelled(Table("", [Column("Agent"), Column("Style")], rows)).rows == [
        ["idle (scripted)", "idle"],
        ["only:idle (scripted)", ""],
        ["gpt - idle (scripted)", ""],
        ["idle (scripted)", ""],
        ["gpt", ""],
    ]
