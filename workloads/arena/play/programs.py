"""An agent program at the shop: it runs in a sandbox of its own, and reaches the shop's tools over MCP."""

from markethall.sandbox import open_sandbox
from markethall.workloads.agent.loop import Ending
from markethall.workloads.agent.programs.launch import bundle_of
from markethall.workloads.agent.programs.session import Tools, run_program
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.play.toolbox import ShopToolbox
from markethall.workloads.arena.play.trials import Game
from markethall.workloads.host import Host


async def play_program(game: Game, episode: Episode, toolbox: ShopToolbox, host: Host) -> Ending:
    """Let the game's program run the shop. Each time that it starts, it is told the rules and the state."""
    assert game.program is not None and game.sandbox is not None
    rules = host.agent.system_for("episode", game.briefing)
    bundle = await bundle_of(game.program, game.sandbox)
    async with open_sandbox(game.sandbox, labels=host.labels, bundle=bundle) as sandbox:
        return await run_program(
            host,
            sandbox,
            game.program,
            prompt=lambda: f"{rules}\n\n{toolbox.recap()}\n",
            caps=game.limits,
            tools=Tools(toolbox, progress=lambda: episode.day),
        )
