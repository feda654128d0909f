"""The `[tournament]` section of a sweep file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from markethall.workloads.arena.settings import ArenaSettings, OneWorld

FEWEST_SEATS = 2
MOST_SEATS = 8

Seats = Annotated[int, Field(ge=FEWEST_SEATS, le=MOST_SEATS)]
Seating = Literal["mixed", "mirror", "field"]


class TournamentSettings(ArenaSettings):
    """The `[tournament]` section: all the keys of `[arena]`, and how the agents are seated."""

    seats: Seats | None = None
    """The shops in a world, 2 to 8; by default one for each agent."""
    seating: Seating = "mixed"
    """Agents meet each other (`mixed`), their own copies (`mirror`) or fixed rivals (`field`)."""
    field: tuple[str, ...] = Field(default=(), max_length=MOST_SEATS - 1)
    """The fixed rivals: names of agents or of strategies."""
    messages: bool = False
    """Shops may write to each other."""
    solo: bool = True
    """Each agent also plays the same worlds alone."""

    @model_validator(mode="after")
    def _field_fits(self) -> Self:
        if self.seating == "field" and not self.field:
            raise ValueError('seating = "field" needs the rivals, such as field = ["expert", "baseline"]')
        if self.field and self.seating != "field":
            raise ValueError('`field` is used only with seating = "field"')
        if self.seats and len(self.field) >= self.seats:
            raise ValueError(f"a field of {len(self.field)} needs {len(self.field) + 1} seats or more")
        return self


class OneMatch(OneWorld):
    """One match: a world, and the shops in it."""

    seats: Seats
    messages: bool
