"""What follows a call that brought no reply. This is the only layer that retries."""

import asyncio
import random
from collections import Counter

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Receipt
from markethall.workloads.models import constants


class Retries:
    """Counts the failed tries for one reply, and waits between them."""

    def __init__(self, tries: int) -> None:
        self._tries = tries
        self._failed: Counter[str] = Counter()

    def reset(self) -> None:
        self._failed.clear()

    async def wait_or_raise(self, receipt: Receipt, *, cut: bool = False) -> None:
        """Return when the call may be tried again. Raise when it is hopeless or the tries are used up.

        `cut` says that the server cut the reply short, which gets as few tries as a call that was cut off.
        """
        if receipt.refusal == "bad_request":
            raise InputError(f"the endpoint refused the request; check the agent's settings. {receipt.error}")
        if receipt.refusal in ("throttled", "unauthorized", "no_quota"):
            # The cluster waits, or pauses the agent, at the next reservation.
            self._count("refused", constants.REFUSALS, receipt)
            return
        if cut or receipt.state == "cut_off":
            self._count("cut_off", constants.CUT_OFF_TRIES, receipt)
        self._count("faults", self._tries, receipt)
        await asyncio.sleep(
            constants.FIRST_BACKOFF_SECONDS * 2 ** (self._failed["faults"] - 1) * random.uniform(0.5, 1.0)
        )

    def _count(self, kind: str, most: int, receipt: Receipt) -> None:
        self._failed[kind] += 1
        if self._failed[kind] >= most:
            raise InfrastructureError(f"the endpoint gave no reply in {most} tries. {receipt.error}")
