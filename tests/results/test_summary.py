import pytest

from markethall.results.summary import Column, Summary, Table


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
