import pytest

from markethall.results.summary import Column


@pytest.mark.parametrize(
    ("style", "number", "text"),
    [("$.2f", -0.001, "$0.00"), ("$.2f", -0.01, "-$0.01"), (".0%", -0.001, "0%"), ("+.2f", -0.5, "-0.50")],
)
def test_only_a_figure_that_shows_below_zero_has_a_minus(style, number, text):
    assert Column("", style).text(number) == text
