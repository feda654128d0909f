"""What a reader must know of a run before trusting its figures."""

from markethall.dashboards.drawing.pages import usd
from markethall.results.store.status import RunStatus


def spend_caveats(status: RunStatus) -> list[str]:
    caveats = []
    if status.scripted_usd:
        caveats.append(
            f"Scripted agents only pretended to spend {usd(status.scripted_usd)}: nobody was paid it."
        )
    if status.cut_off_calls:
        worst = usd(status.cut_off_usd)
        caveats.append(
            f"Calls cut off in flight: {status.cut_off_calls:,}, charged their worst case of {worst}."
        )
    if status.unpriced_calls:
        caveats.append(f"Calls with no price, which the spend leaves out: {status.unpriced_calls:,}.")
    return caveats
