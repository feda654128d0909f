"""How buyers choose: a logit over every seller of a product in a country, and over not buying."""

import functools

import numpy as np

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import Floats


@functools.cache
def segment_weights(name: str, dimensions: int) -> Floats:
    """One field of every segment, shaped to broadcast over that many further axes."""
    return np.array([getattr(segment, name) for segment in rules.SEGMENTS]).reshape(-1, *[1] * dimensions)


def pull(relative_price: Floats, quality: Floats, stars: Floats | float, delivery_days: Floats) -> Floats:
    """exp(utility), with segments on the first axis. `relative_price` has that axis, if only of length 1."""
    rest = relative_price.ndim - 1
    utility = segment_weights("price", rest) * (1 - relative_price)
    utility += (
        segment_weights("quality", rest) * (quality - rules.USUAL_QUALITY)
        + segment_weights("reputation", rest) * (stars - rules.USUAL_STARS)
        - segment_weights("delivery", rest) * (delivery_days - rules.USUAL_DELIVERY_DAYS)
    )
    pulls: Floats = np.exp(utility, out=utility)
    pulls *= (relative_price <= rules.PRICE_CEILING).astype(float)
    return pulls
