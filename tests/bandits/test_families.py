"""The contract that every family of outcomes keeps, a user's own included."""

import json

import numpy as np
import pytest
import torch

from benchmarks.bandits.families import count_error, student_error
from botorch_gittins import bandits


class WaitBelief(bandits.FamilyBelief):
    kind, law = "wait", bandits.NoiseLaw(square=1)


# The arms' means, and single rewards of a given mean.
FAMILIES = {
    bandits.BetaBelief: ([0.1, 0.2, 0.15], lambda rng, m, n: rng.random(n) < m),
    bandits.GaussianBelief: (
        [-900, -700, -800],
        lambda rng, m, n: rng.normal(m, 300, n),
    ),
    bandits.CountBelief: ([2, 3, 2.5], lambda rng, m, n: rng.poisson(m, n)),
    bandits.RevenueBelief: (
        [4, 12, 8],
        lambda rng, m, n: (rng.random(n) < m / 100) * rng.exponential(100, n),
    ),
    WaitBelief: ([30, 50, 40], lambda rng, m, n: rng.exponential(m, n)),
}
family = pytest.mark.parametrize("kind", FAMILIES)


def serve(belief, rng, pulls, level=1.0):
    means, draw = FAMILIES[type(belief)]
    rewards = [draw(rng, level * m, n) for m, n in zip(means, pulls, strict=True)]
    belief.update(np.arange(3).repeat(pulls).tolist(), np.concatenate(rewards))
    return belief


@family
def test_intervals_are_calibrated_with_no_prior_given(kind, rng):
    errors = []
    for _ in range(150):
        belief = serve(kind(3), rng, [1500] * 3)
        gap = belief.mean - torch.tensor(FAMILIES[kind][0])
        errors.append(gap / belief.variance.sqrt())
    assert torch.cat(errors).square().mean().sqrt() == pytest.approx(1, abs=0.15)


@family
def test_the_bonus_grows_with_the_horizon_and_falls_with_evidence(kind, rng):
    belief = serve(kind(3), rng, [100] * 3)
    bonuses = [belief.gittins_index(horizon=h) - belief.mean for h in (1, 100, 10_000)]
    assert bonuses[0].abs().max() < 1e-3 * belief.variance.sqrt().min()
    assert ((bonuses[0] < bonuses[1]) & (bonuses[1] < bonuses[2])).all()
    later = belief.anticipate(torch.full((3,), 500.0))
    assert (later.gittins_index(horizon=100) - later.mean < bonuses[1]).all()


@family
def test_draws_have_the_beliefs_moments(kind, rng):
    belief = serve(kind(3), rng, [200] * 3)
    scores = (
        belief.replicate(20_000).sample(rng) - belief.mean
    ) / belief.variance.sqrt()
    assert scores.mean(0).abs().max() < 0.03
    assert scores.std(0).numpy() == pytest.approx(1, abs=0.03)


@family
def test_a_period_is_not_held_against_the_arm_that_it_served_most(kind, rng):
    poor = 1.6 if kind is bandits.GaussianBelief else 0.4
    belief = kind(3)
    for _ in range(3):
        serve(belief, rng, [500, 6000, 500], poor)
        serve(belief, rng, [3000, 500, 3000])
    assert (belief.totals / belief.pulls).argmax() != 1
    assert belief.recommend() == 1


@family
def test_a_reloaded_belief_carries_on_exactly(kind, rng):
    belief = serve(serve(kind(3), rng, [100] * 3), rng, [50, 200, 5])
    belief.retire(0)
    belief.add_pending(1, 7)
    loaded = bandits.from_dict(json.loads(json.dumps(bandits.to_dict(belief))))
    splits = [
        bandits.batch_weights(
            serve(b, np.random.default_rng(1), [0, 9, 30]), 500, horizon=1e5
        )
        for b in (belief, loaded)
    ]
    assert type(loaded) is kind
    assert torch.equal(*splits)
    assert splits[0][0] == 0


@family
def test_an_added_arm_is_tried_and_a_refused_update_changes_nothing(kind, rng):
    belief = serve(kind(3), rng, [300] * 3)
    belief.add_arm("new")
    before = bandits.to_dict(belief)
    with pytest.raises(ValueError, match="`reward`"):
        belief.update([0, 1], [1, np.nan])
    assert bandits.to_dict(belief) == before
    assert bandits.batch_weights(belief, 1000, horizon=1e5)[3] > 0


@family
def test_a_simulation_finds_the_best_arm(kind):
    means = FAMILIES[kind][0]
    belief = serve(kind(3), np.random.default_rng(0), [30] * 3)
    result = bandits.simulate(
        bandits.Gittins(horizon=600), belief, 500, runs=40, truth=means
    )
    assert result.cumulative_regret.mean() < 0.6 * 500 * (max(means) - np.mean(means))


@pytest.mark.parametrize(
    ("events", "pulls", "horizon"), [(1, 25, 60), (8, 12, 20), (30, 15, 40)]
)
@pytest.mark.parametrize("size", [1, 45])
def test_the_gamma_index_is_that_of_a_dynamic_program(events, pulls, horizon, size):
    assert abs(count_error(events, pulls, horizon, size)) < 0.01


@pytest.mark.parametrize(("pulls", "horizon"), [(25, 80), (60, 500), (300, 12)])
def test_so_is_the_index_with_unknown_noise(pulls, horizon):
    assert abs(student_error(pulls, horizon)) < 0.01


def test_rewards_that_differ_only_by_rounding_do_not_look_exact():
    belief = bandits.GaussianBelief(3, mean=0, variance=1)
    belief.update([0] * 4, [0.1 + 0.2, 0.3, 0.3, 0.1 * 3])
    assert belief.noise_variance.min() > 0.1
    assert bandits.Gittins(horizon=50).choose(belief) != 0


@family
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_results_give_a_whole_report(kind, rng):
    for _ in range(15):
        belief = kind(3, maximize=rng.random() < 0.5)
        for _ in range(4):
            pulls, rates = rng.choice([0, 1, 30, 10**6], 3), rng.choice([0, 0.01, 1], 3)
            belief.update(
                belief.arms,
                rng.binomial(pulls, rates),
                pulls=pulls,
                noise_variance=rates * (1 - rates),
                final=rng.random() < 0.8,
            )
        weights = bandits.batch_weights(belief, 100, horizon=1e8, floor=0.1)
        assert weights.sum().item() == pytest.approx(1)
        assert not bandits.report(belief).isna().any().any()
        assert bandits.should_stop(belief).reason
