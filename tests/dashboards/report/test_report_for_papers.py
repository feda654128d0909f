import json
from xml.etree import ElementTree

import pypdfium2
import pytest
from typer.testing import CliRunner

from markethall.cli import app
from markethall.results.summary import Summary, Table
from support.needs import program
from support.scoreboards import lab_agents, lab_summary, write_run

pytestmark = pytest.mark.slow

WIDE = Table("Wide", [f"Heading{n}" for n in range(24)], [[f"cell{n}x" for n in range(24)]])
LONG = Table("Long", ["Row"], [[f"row{n}x"] for n in range(120)])
MARGIN_POINTS = 30


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    program("chromium")
    folder, agents = tmp_path_factory.mktemp("paper"), lab_agents("ab")
    write_run(folder / "run", agents, {"lab": lab_summary(agents), "sums": Summary([WIDE, LONG])})
    arguments = [folder / "run", "--out", folder / "week.pdf", "--figures", folder / "figures", "--json"]
    done = CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)
    return folder, json.loads(done.stdout)


def test_the_pdf_opens_on_the_scoreboard_and_clips_no_table(written):
    with pypdfium2.PdfDocument(written[0] / "week.pdf") as document:
        pages = [page.get_textpage() for page in document]
        inside = [text.get_text_bounded(right=document[0].get_width() - MARGIN_POINTS) for text in pages]
    assert "Scoreboard" in inside[0]
    assert "Does high reasoning beat low?" in " ".join(inside[0].split())
    whole = " ".join(inside)
    assert [cell for table in (WIDE, LONG) for row in table.rows for cell in row if cell not in whole] == []


def test_every_chart_and_table_is_written_for_a_paper(written):
    figures, printed = written[0] / "figures", written[1]
    assert sorted(map(str, figures.iterdir())) == sorted([*printed["figures"], *printed["tables"]])
    assert (figures / "scoreboard.tex").read_text().count("-high") == 2
    assert "b-high" in ElementTree.parse(figures / "worth-against-cost.svg").getroot().itertext()
    assert (figures / "worth-against-cost.png").read_bytes().startswith(b"\x89PNG")
    with pypdfium2.PdfDocument(figures / "does-high-reasoning-beat-low.pdf") as document:
        assert len(document) == 1
        assert "b-high over b-low" in document[0].get_textpage().get_text_bounded()
