import pytest

from markethall.results.figures import Figures
from markethall.results.summary import Column, Estimate, Summary, Table


@pytest.mark.parametrize(
    ("style", "number", "text"),
    [("$.2f", -0.001, "$0.00"), ("$.2f", -0.01, "-$0.01"), (".0%", -0.001, "0%"), ("+.2f", -0.5, "-0.50")],
)
def test_only_a_figure_that_shows_below_zero_has_a_minus(style, number, text):
    assert Column("", style).text(number) == text


def test_a_plain_title_is_a_column_and_a_summary_shows_briefly():
    table = Table("Savings", ["Agent", Column("Saved", "$.0f")], [["a", 3]])
    assert [column.text(cell) for column, cell in zip(table.columns, table.rows[0], strict=True)] == [
        "a",
        "$3",
    ]
    assert (
        repr(Summary([table], {"saved": [3] * 1000})) == "<Summary of tables ['Savings'] and data ['saved']>"
    )


class Row(Figures):
    name: str
    score: Estimate
    cost: Estimate


class Board(Figures):
    rows: list[Row]


def test_typed_data_is_plain_json_with_bounds_under_intervals():
    board = Board(rows=[Row(name="a", score=Estimate(2, 1, 3), cost=Estimate(5, None, None))])
    plain = {"rows": [{"name": "a", "score": 2, "cost": 5, "intervals": {"score": [1, 3], "cost": None}}]}
    assert board.to_data() == plain and Board.from_data(plain) == board
