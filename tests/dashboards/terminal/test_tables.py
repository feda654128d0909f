import pytest

from markethall.dashboards.terminal.output import print_table
from markethall.results.summary import Table


@pytest.mark.parametrize(
    "labels",
    [
        [["opus"], ["haiku"]],
        [[1, "opus"], [2, "haiku"]],
        [["1-2", "opus"], ["unranked", "haiku"]],
        [["opus", "attempt"], ["opus", "forecast"]],
    ],
)
def test_every_part_of_a_split_table_says_whose_figures_they_are(labels, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    titles = [*(f"Label {i}" for i in range(len(labels[0]))), *(f"Figure {i}" for i in range(12))]
    print_table(Table("Wide", titles, [[*own, *[7770 + row] * 12] for row, own in enumerate(labels)]))
    lines = capsys.readouterr().out.splitlines()
    for row, own in enumerate(labels):
        parts = [line for line in lines if str(7770 + row) in line]
        assert len(parts) > 1
        assert sum(line.count(str(7770 + row)) for line in parts) == 12
        assert all(str(label) in line.split() for line in parts for label in own)
