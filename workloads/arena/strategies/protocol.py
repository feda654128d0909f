"""What a scripted shopkeeper is given, and what it must provide."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar, get_args, get_origin

from pydantic import Field

from markethall.results.settings import Settings

__all__ = ["EVERYTHING", "Options", "Params", "Range", "Role", "Shop", "Strategy", "tunable"]


class Shop(Protocol):
    """All that a strategy sees: the tools that a model has. The seed is not to be had."""

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """A refused call changes nothing, and its result has the key `error`."""


@dataclass(frozen=True)
class Range:
    """The values that a search may try for a number."""

    low: float
    high: float
    whole: bool = False
    log: bool = False


@dataclass(frozen=True)
class Options:
    """The values that a search may try for a choice."""

    values: tuple[str | int | bool, ...]


def tunable(
    default: Any, low: float | None = None, high: float | None = None, *, log: bool = False, doc: str
) -> Any:
    """Declare a parameter that `arena tune` searches: a number with its range, a bool or a Literal."""
    return Field(default, ge=low, le=high, description=doc, json_schema_extra={"tunable": True, "log": log})


class Params(Settings):
    """A strategy's parameters: a flat table. Fields made with `tunable` are searched, others stay fixed."""

    @classmethod
    def space(cls) -> dict[str, Range | Options]:
        space: dict[str, Range | Options] = {}
        for name, field in cls.model_fields.items():
            extra = field.json_schema_extra
            if not isinstance(extra, dict) or not extra.get("tunable"):
                continue
            bounds = {
                key: getattr(rule, key)
                for rule in field.metadata
                for key in ("ge", "le")
                if hasattr(rule, key)
            }
            if field.annotation is bool:
                space[name] = Options((False, True))
            elif get_origin(field.annotation) is Literal:
                space[name] = Options(get_args(field.annotation))
            elif len(bounds) == 2:
                space[name] = Range(bounds["ge"], bounds["le"], field.annotation is int, bool(extra["log"]))
            else:
                raise TypeError(f"{cls.__name__}.{name} is tunable, so it needs a low and a high value")
        return space


@dataclass(frozen=True)
class Role:
    """The mechanisms that a player decides: `"pricing" in role`. They are those that tools are filed under.

    Anyone may look at anything. A call that acts on a mechanism outside the role is refused.
    """

    only: frozenset[str] | None = None
    without: frozenset[str] = frozenset()

    def __contains__(self, mechanism: str) -> bool:
        return mechanism not in self.without and (self.only is None or mechanism in self.only)


EVERYTHING = Role()

P = TypeVar("P", bound=Params)


class Strategy(Generic[P]):
    """Runs one shop for one episode, and makes the same calls whenever it is shown the same results.

    It may be handed a shop on any day (a fork), and may share it with another player (a hybrid, or the
    ablation of a recorded episode). So it reads the day, stock and listings from the shop, and keeps on
    `self` only what it can do without, such as beliefs.
    """

    version: ClassVar[int] = 1
    """Raise it whenever the same parameters would play differently: stored results then go unused."""
    parameters: ClassVar[type[Params]] = Params

    def __init__(self, params: P, role: Role = EVERYTHING, repeat: int = 0) -> None:
        """`repeat` is the only thing from which a strategy may seed randomness of its own."""
        self.params = params
        self.role = role
        self.repeat = repeat

    def play_day(self, shop: Shop) -> None:
        """Make one day's calls; setup is a day too. The harness ends the round, never the strategy."""
        raise NotImplementedError
