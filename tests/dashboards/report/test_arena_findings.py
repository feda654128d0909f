from types import SimpleNamespace

import pytest

from markethall.dashboards.report.sections.arena_findings import against_yardsticks
from markethall.results.summary import Estimate


@pytest.mark.parametrize(
    ("share", "said"),
    [
        (Estimate(0.4, 0.3, 0.5), "made 40% (95% interval 30% to 50%) of the scripted expert's profit."),
        (Estimate(0.4, None, None), "made 40% of the scripted expert's profit."),
        (Estimate(-5.64, -83.16, 71.89), "The scripted expert ends at $80,071."),
        (Estimate(5.64, -71.89, 83.16), "The scripted expert ends at $80,071."),
    ],
)
def test_a_share_of_the_experts_profit_is_told_only_if_it_is_a_gain(share, said):
    row = SimpleNamespace(net_worth=Estimate(79_600, None, None), scripted=False, expert_share=share)
    board = SimpleNamespace(scored={"m": row}, idle=79_600, expert=80_071)
    assert against_yardsticks(board, None).endswith(said)
