"""Whether other tools read a run's exported conversations. It needs the `trl` extra, and fetches a tokenizer.

python benchmarks/export_readers.py RUN [RUN ...]

The `atif` package reads each trajectory. The tokenizer renders each line of messages with the chat
templates of several families of models, as TRL ships them, and no tool or text may be lost on the way.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from importlib.resources import files
from pathlib import Path

import atif
from transformers import AutoTokenizer

import markethall

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATES = ("qwen2_5", "qwen3", "qwen3_coder", "glm4moe", "nemotron_3_nano")


def texts_of(line: dict) -> list[str]:
    """Return what a rendering must hold: each message, and the name of each tool and of each call."""
    calls = [call for message in line["messages"] for call in message.get("tool_calls", ())]
    names = [one["function"]["name"] for one in [*line["tools"], *calls]]
    return [*names, *(message["content"].strip() for message in line["messages"])]


def count_trajectories(run: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        paths = markethall.export_run(run, folder, "atif")
        for path in paths:
            atif.Trajectory.model_validate(json.loads(path.read_text(encoding="utf-8")))
    return len(paths)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    runs = parser.parse_args().runs
    print(f"The atif package accepts all {sum(map(count_trajectories, runs))} trajectories.")

    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
    templates = {name: (files("trl") / f"chat_templates/{name}.jinja").read_text() for name in TEMPLATES}
    lines = [line for run in runs for line in markethall.load_transcripts(run, split_at_trims=True)]
    whole: Counter[str] = Counter()
    for name, template in templates.items():
        for line in lines:
            rendered = tokenizer.apply_chat_template(
                line["messages"], tools=line["tools"] or None, chat_template=template, tokenize=False
            )
            whole[name] += all(rendered.count(text) >= n for text, n in Counter(texts_of(line)).items())
        print(f"{name} renders {whole[name]} of {len(lines)} conversations whole.")
    return int(not lines or min(whole.values()) < len(lines))


if __name__ == "__main__":
    sys.exit(main())
