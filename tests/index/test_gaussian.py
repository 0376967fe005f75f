from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import brentq
from scipy.stats import norm

from botorch_gittins import gaussian_index, solve_gaussian
from botorch_gittins.index.gaussian import arm_value

REFERENCE = pd.read_csv(Path(__file__).parents[1] / "data" / "gaussian.csv")


def improvement(z):
    return norm.pdf(z) - z * norm.sf(z)


@pytest.mark.parametrize("kind", ["discount", "horizon"])
def test_solver_and_table_match_quadrature(kind):
    rows = REFERENCE.dropna(subset=kind)
    future = {kind: rows[kind].to_numpy()}
    n = rows.n.to_numpy()
    np.testing.assert_allclose(solve_gaussian(n, **future), rows.bonus, rtol=1e-5)
    np.testing.assert_allclose(gaussian_index(0, 1 / n, 1, **future), rows.bonus, 1e-4)


def test_matches_libbandit(outside):
    rows = pd.read_csv(outside("peer_libbandit_finite_gaussian.csv"))
    bonus = solve_gaussian(rows.n.to_numpy(), horizon=rows.m_remaining.to_numpy())
    np.testing.assert_allclose(bonus, rows["index"], atol=1e-5, rtol=0)


def test_matches_the_published_table(outside):
    rows = pd.read_csv(outside("published_ggw_table8_1_normal.csv"))
    published = rows.n_sqrt1mg_nu / rows.n / np.sqrt(1 - rows.gamma)
    bonus = solve_gaussian(rows.n.to_numpy(), discount=rows.gamma.to_numpy())
    np.testing.assert_allclose(bonus, published, atol=1e-4, rtol=0)


@pytest.mark.parametrize("n", [1e-30, 0.37, 5.0, 1e25])
def test_two_discounted_pulls_have_a_closed_form(n):
    z = brentq(lambda z: 0.7 * improvement(z) - z, 0, 1, xtol=1e-14)
    bonus = solve_gaussian(n, discount=0.7, horizon=2).item()
    assert bonus == pytest.approx(z / np.sqrt(n * (n + 1)), rel=1e-6, abs=0)


def test_no_future_has_no_bonus():
    assert solve_gaussian([0.5, 3], horizon=1).tolist() == [0, 0]
    assert solve_gaussian([0.5, 3], discount=0).tolist() == [0, 0]


def test_states_broadcast_and_match_single_calls():
    n, horizon = torch.tensor([[0.5], [2.5], [300.0]]), [3, 1, 7]
    bonus = solve_gaussian(n, horizon=horizon)
    single = [[solve_gaussian(a.item(), horizon=h).item() for h in horizon] for a in n]
    torch.testing.assert_close(bonus, torch.tensor(single))
    assert solve_gaussian([], horizon=3).shape == (0,)


def test_squared_exponential_interpolant_solves_the_same_problem():
    options = {"n": [0.25, 1, 10], "discount": 0.9}
    smooth = solve_gaussian(**options, interpolant="squared_exponential")
    torch.testing.assert_close(smooth, solve_gaussian(**options), rtol=2e-3, atol=0)


def test_arm_value_crosses_zero_at_the_bonus_and_ends_linear():
    bonus = solve_gaussian(2, discount=0.9).item()
    value = arm_value([-bonus, 10.0], 2, discount=0.9)
    assert value.tolist() == pytest.approx([0, 100], abs=1e-5)


def test_follows_the_device(device):
    bonus = solve_gaussian(torch.ones(1, device=device), horizon=10)
    assert (bonus.device.type, bonus.dtype) == (device.type, torch.float32)
    assert bonus.item() == pytest.approx(0.7353406908)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 1}, "one of `discount` and `horizon`"),
        ({"n": 0, "horizon": 3}, "`n` must be in"),
        ({"n": float("nan"), "horizon": 3}, "got nan"),
        ({"n": 1, "discount": 1}, "`discount` must be in"),
        ({"n": 1, "horizon": 0}, "`horizon` must be in"),
        ({"n": 1, "horizon": 2.5}, "whole number"),
        ({"n": 1, "horizon": 1e12}, "shorter horizon"),
        ({"n": 1, "horizon": 3, "knots": 2}, "`knots`"),
        ({"n": 1, "horizon": 3, "interpolant": "linear"}, "'linear'"),
        ({"n": [1, 2], "horizon": [1, 2, 3]}, "broadcast"),
        ({"n": np.linspace(0.1, 0.9, 30_000), "horizon": 3}, "Use `gaussian_index`"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        solve_gaussian(**options)
