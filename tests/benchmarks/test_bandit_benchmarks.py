import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from benchmarks.bandits import batched, report, rivals, thesis, upworthy
from botorch_gittins.bandits import BetaBelief, GaussianBelief

BELIEFS = [
    BetaBelief(3, alpha=[2, 30, 5], beta=[2, 20, 9]),
    GaussianBelief(3, mean=[0, 0.5, 0.3], variance=[1, 0.01, 0.2], noise_variance=4),
]


@pytest.mark.parametrize("belief", BELIEFS, ids=repr)
def test_information_directed_quadrature_matches_sampling(belief):
    draws = belief.replicate(200_000).sample(np.random.default_rng(0))
    winner = draws.argmax(-1)
    information = sum(
        (winner == a).double().mean() * (draws[winner == a].mean(0) - belief.mean) ** 2
        for a in range(3)
    )
    if isinstance(belief, GaussianBelief):
        information /= belief.noise_variance + belief.variance
    regret, gain = rivals.InformationDirected().regret_and_information(belief)
    assert torch.allclose(regret, draws.amax(-1).mean() - belief.mean, rtol=0.05)
    assert torch.allclose(gain, information, atol=0.03 * information.max())


def test_index_rivals_solve_their_equations():
    belief, arm = BELIEFS[0], stats.beta(5, 9)
    level = rivals.OptimisticGittins(0.5).scores(belief, None)[2].item()
    excess = arm.expect(lambda x: x - level, lb=level)
    assert level == pytest.approx(arm.mean() + 50 * excess, abs=1e-5)
    belief = belief.copy()
    belief.add_pending(0, 98)
    assert rivals.BayesUCB().scores(belief, None)[2] == pytest.approx(arm.ppf(0.99))


@pytest.mark.parametrize(
    "rule", [batched.gittins, batched.forward_looking, batched.thompson]
)
def test_batch_rules_beat_an_even_split(rule):
    rates = torch.tensor([[0.2, 0.6]]).double().expand(20, 2)
    horizon = torch.arange(201, 221).double()[:, None]
    even, learnt = (
        batched.replay(r, BetaBelief(2), rates, horizon, 50, 0).mean()
        for r in (batched.even, rule)
    )
    assert even.item() == pytest.approx(0.2 * horizon.mean().item(), rel=0.05)
    assert learnt < even / 2


def test_upworthy_fits_recover_a_known_model(tmp_path):
    rng, tests = np.random.default_rng(0), 600
    base = rng.beta(4, 200, tests).repeat(4)
    rates = rng.beta(1500 * base, 1500 * (1 - base))
    ids = np.arange(tests).repeat(4)
    pd.DataFrame(
        {
            "test_id": ids,
            "test_week": -ids,
            "impressions": 3000,
            "clicks": rng.binomial(3000, rates),
            "suspect": (ids >= 500).astype(int),
        }
    ).to_csv(tmp_path / "tests.csv")
    early, late = upworthy.read_halves(tmp_path / "tests.csv")
    assert (len(early), len(late)) == (1000, 1000)
    assert early.test_week.max() < late.test_week.min()
    alpha, beta = upworthy.fit_prior(early)
    assert alpha / (alpha + beta) == pytest.approx(4 / 204, rel=0.1)
    raw = late.clicks / late.impressions - late.pooled
    kept = np.polyfit(raw, upworthy.shrunk_rates(late) - late.pooled, 1)[0]
    assert kept == pytest.approx(3000 / 4500, abs=0.05)


def test_refitting_finds_the_length_scale():
    points = torch.linspace(-1, 1, 21).double()
    belief = thesis.RefittedBelief(points).replicate(30)
    rng = np.random.default_rng(0)
    means = thesis.process(points, 0.2).replicate(30).sample(rng)
    for step in range(84):
        pulls = torch.zeros_like(means).index_fill(1, torch.tensor(step % 21), 1)
        belief.record(
            pulls, pulls * (means + torch.from_numpy(rng.normal(size=(30, 1))))
        )
    assert thesis.CANDIDATE_SCALES[belief.evidence.sum(-1).argmax()] == 0.2
    assert (belief.mean - means).std() < 0.45


def test_a_small_thesis_contest_shows_what_correlation_is_worth():
    rows = thesis.summarise("5.2", 4, thesis.bandit_contest(50, 4, runs=40))
    assert [row["policy"] for row in rows] == list(report.PUBLISHED["5.2"])
    assert all(row["behind"].mean > 0 for row in rows[1:])
    assert sum(row["largest"].mean for row in rows) == pytest.approx(1)
