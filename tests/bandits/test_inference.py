"""The inference against independent answers: statsmodels, MCMC and dense algebra."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, special, stats
from statsmodels.stats.proportion import proportion_confint

from botorch_gittins import bandits
from botorch_gittins.bandits.inference import selection
from botorch_gittins.bandits.inference.kalman import Variances, Working, kalman_filter

seeds = pytest.mark.parametrize("seed", range(3))


def told(kind, totals, pulls, **options):
    """A belief that has been told `periods x arms` results."""
    belief = kind(totals.shape[-1], **options)
    for total, n in zip(totals, np.broadcast_to(pulls, totals.shape), strict=True):
        belief.update(belief.arms, total, pulls=n)
    return belief


@pytest.mark.parametrize(
    "law", [(2, 0, 0), (0, 1, 0), (0, 1, -1), (0, 0, 1), (0, 2, 3)]
)
def test_the_deviance_is_the_integral_of_the_score(law):
    law = bandits.NoiseLaw(*law)
    exact, _ = integrate.quad(lambda m: 2 * (0.2 - m) / law(m), 0.7, 0.2)
    assert law.deviance(np.array(0.2), np.array(0.7)) == pytest.approx(exact)


@seeds
def test_the_filter_is_a_dense_gaussian_model(seed):
    rng, length, arms = np.random.default_rng(seed), 6, 3
    z, W = rng.normal(size=(length, arms)), rng.uniform(1, 5, (length, arms))
    data = Working(z, W, np.full(length, 1 / length), np.zeros(length))
    models = [(0, 0, 0), (0.3, 0, 0), (0.1, 2, 0), (0.1, 0.5, 3)]
    found = kalman_filter(data, Variances.of(models))
    t, arm = np.indices((length + 1, arms)).reshape(2, -1)
    walk, same = np.minimum.outer(t, t) / length, np.equal.outer(arm, arm)
    densities, seen = [], t < length
    for i, (jitter, trend, drift) in enumerate(models):
        K = 1e6 * same + trend * walk + drift * walk * same
        noisy = (K + jitter * np.equal.outer(t, t))[seen][:, seen] + np.diag(
            1 / W.ravel()
        )
        weights = np.linalg.solve(noisy, z.ravel())
        assert found.mean[i] == pytest.approx(K[~seen][:, seen] @ weights, abs=1e-4)
        densities.append(z.ravel() @ weights + np.linalg.slogdet(noisy)[1])
    ours = found.squares + found.log_det
    assert np.diff(ours) == pytest.approx(np.diff(densities), abs=1e-4)


FAMILIES = {
    bandits.BetaBelief: sm.families.Binomial(),
    bandits.CountBelief: sm.families.Poisson(),
    bandits.GaussianBelief: sm.families.Gaussian(),
}


@pytest.mark.parametrize("kind", FAMILIES)
@seeds
def test_contrasts_are_those_of_a_glm_with_a_level_for_each_period(
    kind, seed, monkeypatch
):
    rng, family = np.random.default_rng(seed), FAMILIES[kind]
    n = rng.integers(2000, 30_000, (10, 3))
    mean = family.link.inverse(-4 + np.resize([-1, 0.5, 0], (10, 1)) + [0, 0.1, -0.2])
    if kind is bandits.GaussianBelief:
        totals, options = rng.normal(n * mean, np.sqrt(n)), {"noise_variance": 1}
    else:
        draw = (
            rng.binomial(n, mean)
            if kind is bandits.BetaBelief
            else rng.poisson(n * mean)
        )
        totals, options = draw, {}
    period, arm = np.indices(n.shape).reshape(2, -1)
    design = np.c_[np.eye(3)[arm, 1:], np.eye(10)[period]]
    glm = sm.GLM((totals / n).ravel(), design, family, var_weights=n.ravel()).fit(
        scale=1.0
    )
    # The two agree unless drift is found, which the calibration grid measures.
    monkeypatch.setattr(selection, "_COSTS", (2.5, 3.5, 1e9))
    found = told(kind, totals, n, **options).fit.estimates
    effects, order = family.link(found.mean), found.joint.argsort()
    C = found.covariance[np.ix_(order, order)]
    errors = np.sqrt(C[0, 0] + C.diagonal() - 2 * C[0])[1:]
    assert (abs(effects[1:] - effects[0] - glm.params[:2]) < 0.25 * glm.bse[:2]).all()
    assert errors == pytest.approx(glm.bse[:2], rel=0.05)


def metropolis(log_density, start, step, rng, chains=4000, steps=400):
    x = start + step * rng.normal(size=(chains, len(start)))
    density = log_density(x)
    for _ in range(steps):
        proposed = x + step * rng.normal(size=x.shape)
        new = log_density(proposed)
        accepted = np.log(rng.random(chains)) < new - density
        x[accepted], density[accepted] = proposed[accepted], new[accepted]
    return x


def test_intervals_are_those_of_mcmc_on_a_small_test(rng):
    n = np.array([[600, 600], [300, 900], [900, 300]])
    wins = np.array([[24, 35], [45, 170], [38, 15]])

    def rates(x):
        return special.expit(x[:, :3, None] + x[:, 3:, None] * [0, 1])

    def log_density(x):
        return stats.binom.logpmf(wins, n, rates(x)).sum((1, 2))

    start = np.r_[special.logit(wins.sum(-1) / n.sum(-1)), 0]
    means = rates(metropolis(log_density, start, 0.1, rng)).mean(1)
    table = bandits.report(told(bandits.BetaBelief, wins, n))
    for ours, draws in (
        (table.loc[0, ["low", "high"]], means[:, 0]),
        (table.loc[1, ["low", "high"]], means[:, 1]),
        (table.loc[1, ["lift_low", "lift_high"]], means[:, 1] - means[:, 0]),
    ):
        exact = np.quantile(draws, [0.025, 0.975])
        assert ours.tolist() == pytest.approx(exact, abs=0.4 * draws.std())


def test_pooling_is_that_of_the_exact_beta_binomial(rng):
    wins, n = np.array([0, 3, 9, 30]), np.array([150, 300, 400, 900])
    belief = told(bandits.BetaBelief, wins[None], n)
    pooled = belief.fit.conjugate.pooled
    a, b = pooled.strength * pooled.centre, pooled.strength * (1 - pooled.centre)
    exact = stats.betabinom.logpmf(wins, n, a, b).sum(-1)
    ours = pooled.evidence.log_likelihood(belief.law, pooled.centre, pooled.strength)
    # Laplace's method is rough only for a prior that is worth under one event.
    assert np.ptp((ours[:, 0] - exact)[a[:, 0] > 1]) < 0.2


def test_one_batch_gives_wilsons_interval():
    table = bandits.report(told(bandits.BetaBelief, np.array([[4, 40]]), 400))
    exact = np.array(proportion_confint([4, 40], 400, method="wilson"))
    ends = table[["low", "high"]].to_numpy().T
    assert ends == pytest.approx(exact, rel=0.12)


def test_totals_with_no_spread_give_students_interval():
    totals = 1000 * np.array([[200, 205], [204, 199], [197, 203], [201, 198]])
    belief = told(bandits.GaussianBelief, totals, 1000)
    table = bandits.report(belief)
    error = np.sqrt(totals.var(0, ddof=1).mean() / 4) / 1000
    half = (table.high - table.low) / 2
    assert half.tolist() == pytest.approx([stats.t.ppf(0.975, 6) * error] * 2, rel=0.1)
    assert belief.noise_variance.min() > 100
