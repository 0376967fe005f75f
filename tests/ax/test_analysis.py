import numpy as np
import pytest
from ax.analysis.plotly.cross_validation import CrossValidationPlot
from ax.analysis.plotly.plotly_analysis import PlotlyAnalysisCard
from ax.core.analysis_card import ErrorAnalysisCard

from botorch_gittins.ax import (
    CumulativeRewardPlot,
    ExplorationBonusPlot,
    gittins_strategy,
)


def test_cards_are_in_the_users_units(lab):
    run = lab(gittins_strategy(budget=9, seed=0, initial_trials=4), objective="-y")
    losses = [
        500 + 100 * (p["x"] - 0.3) ** 2
        for p in run.run(lambda x: 500 + 100 * (x - 0.3) ** 2, 9)
    ]
    run.client.mark_trial_failed(run.ask()[0])
    analyses = [CumulativeRewardPlot(), ExplorationBonusPlot(), CrossValidationPlot()]
    total, split, validation = run.client.compute_analyses(analyses, display=False)
    assert all(
        isinstance(c, PlotlyAnalysisCard) for c in (total, split, *validation.flatten())
    )
    np.testing.assert_allclose(total.df.cumulative_reward, np.cumsum(losses))
    assert total.get_figure().layout.yaxis.title.text == "y"
    table = split.df.set_index("trial_index")
    assert table.index.tolist() == [4, 5, 6, 7, 8, 9]
    assert table.bonus[4] < 0 == table.bonus[8]
    assert table["mean"][8] == pytest.approx(losses[8], abs=0.5)
    assert [trace.name for trace in split.get_figure().data] == [
        "Predicted mean",
        "Mean and bonus",
    ]


def test_cards_say_what_they_are_waiting_for(lab):
    client = lab(gittins_strategy(budget=9)).client
    for card in client.compute_analyses(
        [CumulativeRewardPlot(), ExplorationBonusPlot()], False
    ):
        assert (
            isinstance(card, ErrorAnalysisCard)
            or "NotApplicable" in type(card).__name__
        )
        assert "needs a trial" in card.blob + card.subtitle
