"""Small pieces of English, for sentences about results."""

from collections.abc import Sequence

from markethall.results.summary import Column, Estimate


def in_words(estimate: Estimate, style: Column) -> str:
    """Write a figure with its interval, if it has one: "$5 (95% interval $3 to $8)"."""
    value, low, high = estimate
    if low is None or high is None:
        return style.text(value)
    return f"{style.text(value)} (95% interval {style.text(low)} to {style.text(high)})"


def clear_of_zero(estimate: Estimate) -> bool:
    return estimate.low is not None and estimate.high is not None and not estimate.low <= 0 <= estimate.high


def listing(names: Sequence[str], most: int = 4) -> str:
    """Write "a, b and c". A list of more than `most` names ends in "and 5 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_brief(text: str, most: int) -> str:
    """Shorten a text to one line. The middle gives way, since names and errors often differ at the end."""
    line = " ".join(text.split())
    if len(line) <= most:
        return line
    head = most // 2
    return f"{line[:head]}…{line[len(line) - (most - head - 1) :]}"
