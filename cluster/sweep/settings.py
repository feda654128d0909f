"""The cluster's own sections of a sweep file. None of them can change a result."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from markethall.results.settings import Settings


class RunLimits(Settings):
    """The `[limits]` section: caps on the run as a whole."""

    usd: PositiveFloat | None = None
    """The most that the run may spend, over all the times it is resumed."""


class ClusterSettings(Settings):
    """The `[cluster]` section: how trials are placed, retried and given up on."""

    preflight: bool = True
    """Try each model with a short exchange before its first trial."""
    retries: NonNegativeInt = 3
    """How often a trial is tried again after faults of the harness with no progress between them."""
    pause_after_errors: PositiveInt = 25
    """An agent is paused when this many of its trials in a row have errored."""
    lease_seconds: PositiveFloat = 60
    """A worker that is silent for this long loses its trials."""
    batch_seconds: PositiveFloat = 600
    """The same for a worker of scripted episodes, which is silent while it computes one."""
    throttle_seconds: PositiveFloat = 900
    """An agent is paused when its endpoint has answered nothing but "slow down" for this long."""
    node_wait_seconds: PositiveFloat = 600
    """How long a run on an existing cluster waits for a node that can take the remaining trials."""
    workers_per_node: PositiveInt | None = None
    """The most worker processes of each kind on a node. By default, one per CPU."""
    sandboxes_per_node: PositiveInt | None = None
    """By default, two per CPU. Memory may allow fewer."""
    min_free_disk_gb: NonNegativeFloat = 5
    """A node with less free under Docker starts no more containers."""
    image_cache_gb: PositiveFloat = 100
    """Above this, the unused images that markethall pulled are removed."""
    min_free_store_mb: NonNegativeFloat = 200
    """With less free under the run folder, the run stops and can be resumed."""
