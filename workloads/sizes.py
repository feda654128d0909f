"""The limit on the size of a sweep. A workload that can count its trials checks it before making any."""

from markethall.results.errors import InputError

MAX_TRIALS = 2_000_000


def check_size(section: str, trials: int) -> None:
    """Raise InputError if a section would have more trials than a run can hold."""
    if trials > MAX_TRIALS:
        raise InputError(f"[{section}] has {trials:,} trials, and the limit is {MAX_TRIALS:,}; split it")
