import numpy as np
import pytest
from ax.adapter.cross_validation import cross_validate
from ax.analysis.plotly.arm_effects import ArmEffectsPlot
from ax.analysis.plotly.cross_validation import CrossValidationPlot
from ax.analysis.plotly.plotly_analysis import PlotlyAnalysisCard
from ax.analysis.plotly.sensitivity import SensitivityAnalysisPlot
from ax.analysis.plotly.surface.slice import SlicePlot
from ax.core.analysis_card import ErrorAnalysisCard

from botorch_gittins.ax import (
    CumulativeRewardPlot,
    ExplorationBonusPlot,
    gittins_strategy,
    recommend,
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


def test_axs_own_analyses_read_the_model(lab):
    run = lab(gittins_strategy(budget=20, seed=0), {"x": (0.0, 9.0), "c": list("abc")})
    run.run(lambda x, c: x + 0.5 * (c == "b"), 12)
    best = recommend(run.client)
    assert run.client.get_best_parameterization()[0] == best
    analyses = [SensitivityAnalysisPlot(), SlicePlot("x", "y"), ArmEffectsPlot("y")]
    cards = run.client.compute_analyses(analyses, display=False)
    assert all(isinstance(card, PlotlyAnalysisCard) for card in cards)
    shares = cards[0].df.set_index("parameter_name").sensitivity
    assert shares["x"] > 0.8


def test_cross_validation_holds_each_arm_out(lab):
    run = lab(gittins_strategy(budget=30, seed=0))
    run.attach_grid(lambda x: (x + 0.3 * (0.45 < x < 0.55), 0.0), 11).ask()
    results = cross_validate(run.client._generation_strategy.adapter)
    errors = {
        round(r.observed.features.parameters["x"], 2): r.predicted.means[0]
        - r.observed.data.means[0]
        for r in results
    }
    assert len(errors) == 11
    assert errors[0.5] == pytest.approx(-0.3, abs=0.05)
