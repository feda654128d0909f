"""A sweep with every kind of section, in which names, issues and the model's words all try to be markup."""

import json

from markethall.workloads.market.tasks import suite
from support.counting import ADD, adder, section
from support.endpoint import Says

MARKUP = """</script></pre><img src=x onerror=alert(1)><a href="/x" class=injected>"""
MODEL = f"={MARKUP}<b>%{{x}}&amp;"
TAG = "<i>lab</i> & co"
ISSUE = f"issue {MARKUP}{{{{ 7 * 7 }}}}"
SAID = f"said {MARKUP}<script>alert(2)</script>"

SECTIONS = f"""
[cluster]
preflight = false

[arena]
seeds = [1, 2, 3]
days = 6

[market]
tasks = "tasks.jsonl"
cards = ["none", "history"]
token_budgets = [200000]

[market.sandbox]
backend = "local"
allow_on_host = [{json.dumps(MODEL)}]

[ablate]
seeds = 2
days = 4
mechanisms = ["pricing"]

[tune]
strategy = "expert"
days = 4
candidates = 5
prune = false
seeds = 1
validation_seeds = 1
test_seeds = 2
finalists = 1
"""


def script(asked):
    if ADD.name in asked.tools:
        return adder(asked)
    if "end_round" in asked.tools:
        return Says(SAID, calls=[("write_note", {MARKUP: 1}), ("end_round", {})], reasoning=SAID)
    if "bash" in asked.tools:
        write = ("bash", {"command": f"echo '{MARKUP}' | tee note.txt"})
        return Says(f"{SAID}\x1b[2J\u202e", calls=[write if asked.turn == 0 else ("submit", {})])
    return json.dumps({"why": SAID, "p": 0.9, "tokens": 3000, "usd": 0.01, "seconds": 5})


def sweep_text(folder, endpoint):
    tasks = [row | {"problem_statement": ISSUE} for row in suite.rows()[:2]]
    (folder / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    scripted = [
        f'[agents.{name}]\nstrategy = "{name}"\ntags = ["rules"]\n'
        for name in ("baseline", "idle", "veteran")
    ]
    model = endpoint.toml("stand-in", name=MODEL, tags=[TAG], max_tokens=500)
    return "\n".join([model, *scripted, SECTIONS, section(tasks=1, turns=1)])
