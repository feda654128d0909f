"""The work that both harnesses are given. It imports neither, since they live in different environments."""

SYSTEM = "You keep the records of a shop. Look up each item in turn, and say when you have finished."
DESCRIPTION = "Look up one item in the shop's records, and return its stock, its prices and its open orders."
PARAMETERS = {
    "type": "object",
    "properties": {
        "item": {"type": "string", "description": "The item's code, as the catalogue gives it."},
        "day": {"type": "integer", "description": "The day whose records are wanted."},
    },
    "required": ["item", "day"],
    "additionalProperties": False,
}


def prompt(episode: int) -> str:
    return f"Go through the records of shop {episode}."


def tool_name(index: int) -> str:
    return f"look_up_{index}"


def result(item: str, day: int, size: int) -> str:
    line = f"{item} on day {day}: 40 in stock at 12.50, 3 orders open.\n"
    return (line * (size // len(line) + 1))[: size - 1] + "."
