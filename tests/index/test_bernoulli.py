import csv
import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

from botorch_gittins.index import bernoulli_build
from botorch_gittins.index.bernoulli import solve_bernoulli
from botorch_gittins.index.bernoulli_lattice import Arms, refine
from botorch_gittins.index.bernoulli_table import (
    ALPHA,
    BETA,
    RATIO,
    bernoulli_index,
    shipped,
)
from botorch_gittins.index.table import gaussian_index

both = pytest.mark.parametrize("index", [solve_bernoulli, bernoulli_index])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def log_uniform(low, high):
    return st.floats(math.log(low), math.log(high)).map(math.exp)


counts = log_uniform(1e-3, 1e8)
futures = st.one_of(
    log_uniform(1, 1e9).map(lambda h: {"horizon": max(h, 1)}),
    log_uniform(1e-9, 1).map(lambda gap: {"discount": max(1 - gap, 0)}),
)


def sd(alpha, beta):
    return (alpha * beta / (alpha + beta + 1)) ** 0.5 / (alpha + beta)


def reference(kind):
    with (Path(__file__).parents[1] / "data" / "bernoulli.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row[kind]]
    return [
        torch.tensor([float(row[name]) for row in rows], dtype=torch.float64)
        for name in ("alpha", "beta", kind, "index")
    ]


def brute_force(alpha, beta, discount, horizon):
    def advantage(level):
        @cache
        def pull(wins, done):
            if done == horizon:
                return 0.0
            p = (alpha + wins) / (alpha + beta + done)
            won, lost = (max(0, pull(wins + k, done + 1)) for k in (1, 0))
            return p - level + discount * (p * won + (1 - p) * lost)

        return pull(0, 0)

    return brentq(advantage, 0, 1, xtol=1e-13)


@pytest.mark.parametrize("kind", ["discount", "horizon"])
def test_solver_and_table_match_the_reference(kind):
    alpha, beta, future, expected = reference(kind)
    assert (
        solve_bernoulli(alpha, beta, **{kind: future}) - expected
    ).abs().max() < 1e-6
    error = bernoulli_index(alpha, beta, **{kind: future}) - expected
    assert (error / sd(alpha, beta)).abs().max() < 0.01


@pytest.mark.parametrize(
    ("index", "error"), [(solve_bernoulli, 1e-4), (bernoulli_index, 5e-4)]
)
def test_wins_and_losses_in_one_call(index, error):
    wins, losses = np.array([2, 2, 1]), np.array([1, 2, 1])
    found = index(wins + 1, losses + 1, discount=0.5)
    assert found.tolist() == pytest.approx([0.6289, 0.5258, 0.5359], abs=error)


@pytest.mark.parametrize(
    ("alpha", "beta"), [(0.37, 2.9), (1e-4, 1e-4), (7.5, 0.02), (0.01, 40), (900, 700)]
)
def test_discount_with_horizon_matches_brute_force(alpha, beta):
    found = solve_bernoulli(alpha, beta, discount=0.97, horizon=70)
    assert found.item() == pytest.approx(brute_force(alpha, beta, 0.97, 70), abs=1e-7)


def test_newton_reaches_the_same_index_from_any_start():
    arms = Arms(*torch.tensor([[2.0] * 3, [5.0] * 3, [1.0] * 3, [60.0] * 3]).double())
    found = refine(arms, torch.tensor([0, 0.3, 1.0]).double(), 1e-6)
    assert found.tolist() == pytest.approx([brute_force(2, 5, 1, 60)] * 3, abs=1e-7)


def test_a_state_does_not_depend_on_its_batch():
    alpha, horizon = torch.tensor([[0.2], [3], [500]]), torch.tensor([1, 2.5, 17, 30])
    together = solve_bernoulli(alpha.double(), 4, horizon=horizon)
    alone = [solve_bernoulli(a.double(), 4, horizon=h) for a in alpha for h in horizon]
    assert torch.allclose(together.flatten(), torch.cat(alone), atol=1e-7, rtol=0)


@pytest.mark.parametrize("kind", ["discount", "horizon"])
def test_table_is_within_a_hundredth_of_a_sd_between_its_nodes(kind):
    rng = np.random.default_rng(0)
    alpha, beta = 10 ** rng.uniform(-2, 4, (2, 400))
    pulls = 10 ** rng.uniform(0, 2, 400)
    future = {kind: pulls.round() if kind == "horizon" else 1 - 1 / pulls}
    error = bernoulli_index(alpha, beta, **future) - solve_bernoulli(
        alpha, beta, **future
    )
    assert np.abs(error.numpy() / sd(alpha, beta)).max() < 0.01


@pytest.mark.parametrize("kind", ["discount", "horizon"])
def test_shipped_table_is_what_the_builder_computes(kind):
    table = shipped(kind)
    i, j, k = np.random.default_rng(1).integers([10, 5, 8], [40, 28, 20], (30, 3)).T
    stored = torch.from_numpy(table[i, j, k])
    alpha, beta = ALPHA.nodes()[i].exp(), BETA.nodes()[j].exp()
    found = bernoulli_build.solve_nodes(
        kind, alpha, beta, RATIO.nodes()[k], stored + 0.1
    )
    assert torch.allclose(found, stored, atol=2e-3)

    table[::9, ::9, -1] = np.nan
    guide = shipped("horizon") if kind == "discount" else None
    assert (
        np.abs(bernoulli_build.extrapolate(table, guide) - shipped(kind)).max() < 0.01
    )


@pytest.mark.parametrize("horizon", [1e4, 1e6, 1e9])
def test_large_counts_approach_the_gaussian_index(horizon):
    alpha, beta = 1e6, 1e6
    normal = gaussian_index(0.5, sd(alpha, beta) ** 2, 0.25, horizon=horizon)
    error = bernoulli_index(alpha, beta, horizon=horizon) - normal
    assert abs(error) < 0.05 * sd(alpha, beta)


@seeded
@given(log_uniform(1e-300, 1e299), log_uniform(1e-300, 1e299), futures)
def test_index_lies_between_the_mean_and_one(alpha, beta, future):
    assert alpha / (alpha + beta) <= bernoulli_index(alpha, beta, **future) <= 1


@seeded
@given(counts, counts, futures)
def test_a_win_raises_the_index_and_a_loss_lowers_it(alpha, beta, future):
    won, now, lost = bernoulli_index(
        [alpha + 1, alpha, alpha], [beta, beta, beta + 1], **future
    )
    assert won + 1e-12 >= now >= lost - 1e-12


@seeded
@given(counts, counts, log_uniform(1.001, 5e8))
def test_a_longer_future_raises_the_index(alpha, beta, pulls):
    pulls = np.array([pulls, 2 * pulls])
    assert bernoulli_index(alpha, beta, horizon=pulls).diff() >= -1e-12
    assert bernoulli_index(alpha, beta, discount=1 - 1 / pulls).diff() >= -1e-12


@settings(seeded, max_examples=30)
@given(counts, counts, st.integers(2, 30))
def test_exact_index_falls_with_evidence_and_with_a_discount(alpha, beta, horizon):
    now, surer = solve_bernoulli([alpha, 2 * alpha], [beta, 2 * beta], horizon=horizon)
    discounted = solve_bernoulli(alpha, beta, horizon=horizon, discount=0.9)
    assert alpha / (alpha + beta) - 1e-12 <= min(surer, discounted)
    assert max(surer, discounted) <= now + 1e-9


@both
@pytest.mark.parametrize("future", [{"horizon": 1}, {"discount": 0}])
def test_without_a_future_the_index_is_the_mean(index, future):
    assert index([1, 3], [3, 200], **future).tolist() == pytest.approx([0.25, 3 / 203])


@both
def test_results_follow_the_inputs(index, device):
    found = index(torch.ones(2, 1, device=device), [1, 2, 3], horizon=10)
    assert (found.shape, found.dtype) == ((2, 3), torch.float32)
    assert found.device.type == device.type
    assert index(1, np.int64(2), discount=0.5).dtype == torch.float64
    assert index(1, 2, discount=0.5).shape == ()
    assert index([], 1, horizon=5).shape == (0,)


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": 0, "horizon": 5}, "`alpha`.*got 0.*prior"),
        ({"beta": [1, math.nan], "horizon": 5}, "`beta`.*nan"),
        ({}, "one of `discount` and `horizon`"),
        ({"discount": 1}, "`discount`.*`horizon`"),
        ({"horizon": 0}, "`horizon`.*got 0"),
        ({"alpha": [1, 2], "beta": [1, 2, 3], "horizon": 5}, "broadcast"),
    ],
)
def test_bad_input_is_named(index, arguments, message):
    with pytest.raises(ValueError, match=message):
        index(**{"alpha": 1, "beta": 1, **arguments})


@pytest.mark.parametrize(
    ("alpha", "future", "message"),
    [
        (1, {"horizon": 1e9}, "`horizon` 1000000000.*bernoulli_index"),
        (1, {"discount": 0.999999}, "`discount` 0.999999.*bernoulli_index"),
        (np.linspace(1, 2, 100_000), {"horizon": 10_000}, "fewer states"),
    ],
)
def test_solver_refuses_what_is_too_large(alpha, future, message):
    with pytest.raises(ValueError, match=message):
        solve_bernoulli(alpha, 1, **future)
