"""How the world says no, and how it writes money."""


class Refusal(Exception):
    """An action that the rules do not allow. Raised before anything changes; the message teaches."""


def money(cents: int) -> str:
    return f"${cents / 100:,.2f}"
