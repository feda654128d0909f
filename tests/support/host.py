"""A host that keeps its journal in memory, for testing a runner without starting Ray."""

import asyncio
import json
import pkgutil

from markethall.results.records import Entry


class Killed(BaseException):
    """Stands for the death of the worker."""


class MemoryHost:
    def __init__(self, agent=None, *, api_key="test-key", die_at_call=None):
        self._agent = agent
        self.api_key = api_key
        self.labels = {"run": "test", "trial": "test", "lease": "1"}
        self.history = []
        self.journal = []
        self.attachments = {}
        self.reservations = []
        self.receipts = []
        self.die_at_call = die_at_call

    @property
    def agent(self):
        if self._agent is None:
            raise LookupError("no agent plays this trial")
        return self._agent

    def note(self, entry):
        self.journal.append(Entry(entry.kind, json.loads(json.dumps(entry.data))))

    def attach(self, name, content):
        self.attachments[name] = content

    async def flush(self):
        pass

    async def attachment(self, name):
        return self.attachments.get(name)

    async def reserve(self, reservation):
        if len(self.reservations) + 1 == self.die_at_call:
            raise Killed
        self.reservations.append(reservation)
        return str(len(self.reservations))

    async def settle(self, call_id, receipt, reply=None):
        self.receipts.append(receipt)
        if reply:
            self.note(reply)

    def resumed(self):
        """The host of the trial's next lease."""
        host = MemoryHost(self._agent, api_key=self.api_key)
        host.history, host.journal = list(self.journal), list(self.journal)
        host.attachments = dict(self.attachments)
        return host

    def run(self, trial):
        return asyncio.run(pkgutil.resolve_name(trial.runner)(trial, self))
