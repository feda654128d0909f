"""What an episode costs in tokens, and how much of its input a prefix cache can serve.

python benchmarks/arena_tokens.py [--tokenizer tokenizer.json]

A scripted model reads a day's reports in four replies, then makes the baseline's calls for that day.
With no tokenizer, a token is taken to be four bytes. A file needs the `tokenizers` package.
"""

import argparse
import asyncio
import functools
import json
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from markethall.results.records import Usage
from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.scripted import Say, ScriptedModel
from markethall.workloads.agent.toolbox import ToolCall
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.briefing import recap
from markethall.workloads.arena.play.episode import Episode, load_scenario
from markethall.workloads.arena.play.toolbox import ShopToolbox
from markethall.workloads.arena.play.trials import Game
from markethall.workloads.arena.strategies.registry import choose
from markethall.workloads.models.messages import Message, Reply, Request
from markethall.workloads.models.spec import Price
from support.host import MemoryHost
from support.shops import daily_actions

TARGET_CACHED = 0.85
SEED = 1
READING = (
    ("get_state", "get_inventory", "get_sales_report", "get_news"),
    ("get_inquiries", "get_rfqs", "get_return_requests", "get_supplier_messages"),
    ("get_trends", "get_competition", "get_listings"),
    ("get_supplier_catalog", "get_ad_status"),
)
ACTIONS_PER_REPLY = 8
MESSAGE_OVERHEAD_TOKENS = 4


class Keeper:
    """The script, and the meter: a prompt is cached as far as it repeats the one before."""

    def __init__(self, episode: Episode, count: Callable[[str], int]) -> None:
        self.new_by_day: Counter[int] = Counter()
        self.largest_prompt = self.fixed = self.schemas = 0
        self._episode, self._count = episode, functools.cache(count)
        self._actions = daily_actions(play(choose("baseline"), SEED))
        self._replies: list[list[ToolCall]] = []
        self._previous: list[str] = []

    def __call__(self, request: Request) -> Say:
        self._replies = self._replies or self._plan_day()
        calls = self._replies.pop(0)
        self.schemas = self._count(
            json.dumps([asdict(tool) for tool in request.tools], separators=(",", ":"))
        )
        self.fixed = self.schemas + self._count(request.system)
        texts = [_text(message) for message in request.messages]
        sizes = [self._count(text) + MESSAGE_OVERHEAD_TOKENS for text in texts]
        differing = (
            i for i, pair in enumerate(zip(texts, self._previous, strict=False)) if pair[0] != pair[1]
        )
        same = next(differing, min(len(texts), len(self._previous)))
        cached = self.fixed + sum(sizes[:same]) if self._previous else 0
        prompt, self._previous = self.fixed + sum(sizes), texts
        self.largest_prompt = max(self.largest_prompt, prompt)
        latest = max(
            (i for i, message in enumerate(request.messages) if isinstance(message, Reply)), default=0
        )
        self.new_by_day[self._episode.day] += sum(sizes[latest:])
        output = self._count(json.dumps([asdict(call) for call in calls]))
        return Say(calls=calls, usage=Usage(prompt - cached, cached, 0, output))

    def _plan_day(self) -> list[list[ToolCall]]:
        actions = [ToolCall(*call) for call in self._actions[self._episode.day]] + [ToolCall("end_round", {})]
        acting = [actions[i : i + ACTIONS_PER_REPLY] for i in range(0, len(actions), ACTIONS_PER_REPLY)]
        return [[ToolCall(name, {}) for name in names] for names in READING] + acting


def _text(message: Message) -> str:
    calls = message.calls if isinstance(message, Reply) else ()
    return message.text + "".join(call.name + json.dumps(call.arguments) for call in calls)


def _counter(file: str | None) -> Callable[[str], int]:
    if file is None:
        return lambda text: len(text.encode()) // 4
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(file)
    return lambda text: len(tokenizer.encode(text).ids)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", help="a tokenizer.json")
    game, host = Game(load_scenario()), MemoryHost()
    episode = Episode(game.scenario, SEED)
    keeper = Keeper(episode, _counter(parser.parse_args().tokenizer))
    ending = asyncio.run(
        converse(
            host,
            ShopToolbox(episode, host, calls_per_day=10_000),
            system=game.briefing,
            prompt=recap(episode),
            caps=game.limits,
            model=ScriptedModel(keeper, Price(input=0, output=0), max_tokens=64_000),
            window=game.limits.context_tokens,
        )
    )
    usage = ending.usage
    cached = usage.cache_read_tokens / usage.prompt_tokens
    print(f"briefing: {keeper.fixed - keeper.schemas:,} tokens; tool schemas: {keeper.schemas:,}")
    print(f"a typical day adds {statistics.median(keeper.new_by_day.values()):,.0f}")
    print(f"episode ({ending.stop_reason}): {ending.calls} replies, {len(episode.calls):,} tool calls")
    print(
        f"{usage.prompt_tokens:,} in, {usage.output_tokens:,} out; largest prompt {keeper.largest_prompt:,}"
    )
    print(f"input that a prefix cache can serve: {cached:.1%} (target: above {TARGET_CACHED:.0%})")
    return 0 if episode.done and cached > TARGET_CACHED else 1


if __name__ == "__main__":
    sys.exit(main())
