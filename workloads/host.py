"""What the cluster gives a running trial: its journal, its attachments and the right to spend."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, Protocol

from markethall.results.records import Entry, Receipt, Reservation
from markethall.workloads.models.spec import Agent


class Recorder(Protocol):
    """The part of a host that records a trial. A trial that pays for no calls needs no more.

    Everything sent through it reaches the store in the order it was sent, or not at all.
    """

    @property
    def history(self) -> Sequence[Entry]:
        """The journal as earlier leases left it: empty unless the trial is resuming."""

    def note(self, entry: Entry) -> None:
        """Append to the journal without waiting. It is durable once a later awaited call returns."""

    def attach(self, name: str, content: bytes) -> None:
        """Store or replace a bulky result, such as a patch, without waiting.

        Notes and attachments sent with no `await` between them are stored together or not at all.
        """

    async def flush(self) -> None:
        """Wait until all that was sent is durable."""


class Host(Recorder, Protocol):
    """All that a running trial can ask of the cluster."""

    @property
    def agent(self) -> Agent:
        """The sweep's agent that plays this trial. Raises LookupError when `trial.agent` is only a label."""

    @property
    def api_key(self) -> str | None:
        """That agent's key. It is never to be stored or logged.

        For an agent with `headers_env` or `sign_in`, it is all its secrets, which `Secrets.unpack` reads.
        """

    @property
    def labels(self) -> Mapping[str, str]:
        """`run`, `trial` and `lease`, for the containers that the trial starts."""

    @property
    def shared(self) -> MutableMapping[str, Any]:
        """Where the trials of a `Trial.group` meet. It is empty each time that the group starts or resumes.

        What the members send through their hosts reaches the store in one order.
        """

    async def attachment(self, name: str) -> bytes | None:
        """Return what this or an earlier lease attached under that name."""

    async def reserve(self, reservation: Reservation) -> str:
        """Wait for the budget and the endpoint's limiter, and return the id of the recorded call.

        After a refusal, reserve again: the wait that the endpoint asked for is served here. A trial whose
        agent is paused, or whose budget is spent, is cancelled here and stays pending.
        """

    async def settle(self, call_id: str, receipt: Receipt, reply: Entry | None = None) -> None:
        """Record what the call cost and journal its reply, together and durably. Only then act on it."""
