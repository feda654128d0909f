"""The floor of every leaderboard."""

from markethall.workloads.arena.strategies.protocol import Params, Shop, Strategy


class Idle(Strategy[Params]):
    """Does nothing, and pays the overhead."""

    def play_day(self, shop: Shop) -> None:
        pass
