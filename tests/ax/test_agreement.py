"""Each front end means what its framework means, and all give one answer."""

import numpy as np
import pytest
import torch
from ax.api.protocols.metric import IMetric
from ax.api.protocols.runner import IRunner, TrialStatus
from botorch.acquisition import FixedFeatureAcquisitionFunction
from botorch.cross_validation import efficient_loo_cv
from botorch.exceptions import UnsupportedError
from botorch.sampling.pathwise import draw_matheron_paths

import botorch_gittins
from botorch_gittins import GittinsAcquisition, PandoraAcquisition, fit_gp
from botorch_gittins.ax import gittins_strategy, pandora_strategy, should_stop

BOUNDS = [[0.0], [1.0]]


def wave(x):
    return np.sin(9 * x)


@pytest.mark.parametrize("size", [1, 3])
def test_an_ask_presumes_nothing_from_the_one_before(lab, size):
    bonuses = []
    for calls in ([10], [1] * 10):
        run = lab(gittins_strategy(budget=20, seed=0, initial_trials=10))
        for count in calls:
            for index, point in run.client.get_next_trials(count).items():
                run.tell(index, (wave(**point), 0.2))
        bonuses.append(run.note(min(run.client.get_next_trials(size)))["bonus"])
    assert bonuses[0] == bonuses[1] > 0


def test_the_cards_show_the_model_that_decides(lab, rng):
    run = lab(gittins_strategy(discount=0.98, seed=0))
    for best in [0.2] * 30 + [0.8] * 15:
        run.attach(lambda x, best=best: -((x - best) ** 2), [{"x": rng.random()}])
    run.ask()
    predicted = [p["y"][0] for p in run.client.predict([{"x": 0.2}, {"x": 0.8}])]
    model = run.client._generation_strategy.adapter.generator.surrogate.model
    shown = model.posterior(torch.tensor([[0.2], [0.8]]).double()).mean.flatten()
    assert shown.tolist() == pytest.approx(predicted)
    assert predicted[0] < predicted[1]


class Runner(IRunner):
    def run_trial(self, trial_index, parameterization):
        return dict(parameterization)

    def poll_trial(self, trial_index, trial_metadata):
        return TrialStatus.COMPLETED


class Reading(IMetric):
    def fetch(self, trial_index, trial_metadata):
        return 0, 3.0 if self.name == "t" else float(wave(trial_metadata["x"]))


@pytest.mark.parametrize(
    ("options", "trials"),
    [({"cost_metric": "t", "cost_budget": 20}, 7), ({"seconds": 1e-6}, 1)],
)
def test_run_trials_stops_when_the_budget_is_spent(lab, options, trials):
    run = lab(pandora_strategy(seed=0, **options))
    run.client.configure_runner(Runner())
    run.client.configure_metrics([Reading("y"), Reading("t")])
    run.client.run_trials(30, initial_seconds_between_polls=0)
    assert len(run.experiment.trials) == trials
    assert run.ask()


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("count", [4, 5, 9])
def test_ax_and_botorch_stop_together(lab, rng, noise, count):
    x = rng.random(count)
    y = wave(x) + noise * rng.normal(size=count)
    model = fit_gp(x[:, None], y, bounds=BOUNDS)
    for price in (0.003, 0.03, 0.1, 0.3):
        results = iter(y)
        run = lab(pandora_strategy(price=price, seed=0))
        run.attach(lambda x, y=results: next(y), [{"x": float(each)} for each in x])
        ours = should_stop(run.client)
        theirs = botorch_gittins.should_stop(
            PandoraAcquisition(model, price), bounds=BOUNDS
        )
        assert theirs.stop == ours.stop
        assert theirs.margin == pytest.approx(ours.margin, abs=2e-3)


def test_pending_points_may_be_assigned(rng):
    X = torch.from_numpy(rng.random((6, 2)))
    model, x = (
        fit_gp(X, X.sum(-1).sin(), bounds=[[0, 0], [1, 1]]),
        X.new_full((1, 1, 2), 0.9),
    )
    expected = GittinsAcquisition(model, X_pending=x[0])(x)
    assigned, wrapped = GittinsAcquisition(model), GittinsAcquisition(model)
    assert assigned(x) == wrapped(x) > expected
    assigned.X_pending = x[0]
    FixedFeatureAcquisitionFunction(wrapped, 2, [1], [0.9]).set_X_pending(x[0, :, :1])
    assert assigned(x) == expected == pytest.approx(wrapped(x).item())


def test_botorchs_tools_work_on_the_default_model_or_say_why_not(rng):
    X = torch.from_numpy(rng.random((9, 1)))
    model = fit_gp(X, (3 * X).exp(), bounds=BOUNDS)
    assert model.subset_output([0]).posterior(X).mean.allclose(model.posterior(X).mean)
    with pytest.raises(UnsupportedError, match="untransform=False"):
        efficient_loo_cv(model)
    assert efficient_loo_cv(model, untransform=False).posterior.mean.isfinite().all()
    with pytest.raises(UnsupportedError, match="MaxPosteriorSampling"):
        draw_matheron_paths(model, torch.Size([2]))
