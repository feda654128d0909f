"""One trial as a single HTML file that opens offline, to send to someone who has no run folder."""

from markupsafe import Markup

from markethall.dashboards.drawing.charts import Chart
from markethall.dashboards.drawing.pages import (
    asset,
    content_policy,
    environment,
    inline_policy,
    page_scripts,
    slug,
)
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.scoreboard.board import warning_sentences
from markethall.dashboards.scoreboard.cautions import run_warnings
from markethall.dashboards.viewer import conversation, shop, work
from markethall.dashboards.viewer.listing import score_text
from markethall.dashboards.viewer.trial import overview, text_helpers
from markethall.results.records import TrialRecord
from markethall.results.store.run import Run

_HERE = "markethall.dashboards.viewer"


def file_name(record: TrialRecord) -> str:
    return f"{slug(record.agent)}-{slug(record.task)}-{record.trial_id[:8]}.html"


def render_trial(run: Run, record: TrialRecord) -> str:
    """Return the page. No text of the conversation is cut, and nothing on it links to the viewer."""
    roster, shown = Roster.of(run), overview(run, record, {})
    stored = run.attachment_names(record.trial_id)
    files = {"Patch": work.PATCH, "Test log": work.TEST_LOG}
    talked = conversation.has_turns(run, record)
    warnings = [one for one in run_warnings(run, run.summaries()) if one.agent == record.agent]
    scripts = page_scripts(with_charts=any(isinstance(block, Chart) for block in shown["blocks"]))
    values = {
        "record": record,
        "run_name": run.folder.resolve().name,
        "label": roster.label(record.agent),
        "model": run.agents.get(record.agent, {}).get("model"),
        "scripted": record.agent in roster.scripted,
        "score": score_text(run, record),
        "warnings": warning_sentences(warnings, roster),
        "texts": {} if talked else work.forecast_texts(run, record),
        "diary": shop.read_days(run, record) if shop.has_days(run, record) else None,
        "whole": conversation.read_transcript(run, record.trial_id),
        "files": {
            title: work.toned_file(run, record, name) for title, name in files.items() if name in stored
        },
        "clip": lambda text: (text, 0),
        "policy": content_policy(inline_policy(scripts)),
        "style": Markup(asset("style.css") + asset("viewer.css", _HERE)),
        "scripts": map(Markup, scripts),
    }
    return environment(_HERE).get_template("saved.html").render(text_helpers({}) | shown | values)
