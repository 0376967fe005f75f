from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm

from botorch_gittins import IndexTable, gaussian_index, solve_gaussian
from botorch_gittins.index.table import SHIPPED, _solve_factors

FIXTURE = Path(__file__).parents[1] / "data" / "table_format_1.npz"
seeded = settings(derandomize=True, deadline=None, database=None)


def powers(low, high):
    return st.floats(low, high).map(lambda x: 10**x)


def test_shipped_entries_are_the_solvers():
    with np.load(SHIPPED) as table:
        for kind in ("horizon", "discount"):
            totals = torch.from_numpy(table[f"{kind}_totals"][[0, 3, 14]])
            stored = table[f"{kind}_factors"][[0, 3, 14], ::8]
            np.testing.assert_allclose(
                _solve_factors(kind, totals, 7, 64), stored, 3e-6
            )
    assert SHIPPED.stat().st_size < 2e6


@pytest.mark.parametrize("kind", ["horizon", "discount"])
@pytest.mark.parametrize(("low", "high", "rtol"), [(0, 4, 1e-4), (4, 5, 1e-3)])
def test_between_the_entries(kind, low, high, rtol):
    rng = np.random.default_rng(low)
    total = 10 ** rng.uniform(low, high, 12)
    n = total ** rng.uniform(0, 1, 12) * 10 ** rng.uniform(-2, 2, 12)
    future = {kind: np.ceil(total) if kind == "horizon" else 1 - 1 / total}
    solved = solve_gaussian(n, **future)
    np.testing.assert_allclose(gaussian_index(0, 1 / n, 1, **future), solved, rtol)


def test_long_horizons_reach_the_diffusion_limit():
    ratio = np.array([0.01, 1.0, 30.0])

    def b(horizon):
        """The bonus in sigmas, with the usual correction for discrete steps."""
        n = horizon / ratio
        return gaussian_index(0, 1, n, horizon=horizon).numpy() + 0.5826 / np.sqrt(
            n + 1
        )

    for horizon in (1e6, 3e7, 1e9):
        np.testing.assert_allclose(b(horizon), b(1e4), rtol=2e-3)
    # Brownian motion stopped at discount rate r has its boundary at 1 / sqrt(2 r).
    bonus = gaussian_index(0, 1e-14, 1, discount=1 - 1e-9).item()
    assert bonus == pytest.approx(1e-14 / np.sqrt(2e-9), rel=2e-3, abs=0)


@pytest.mark.parametrize("future", [1e-4, 0.37, 59, 123_456])
def test_zero_noise_is_exact(future):
    b = brentq(lambda b: future * (norm.pdf(b) - b * norm.sf(b)) - b, 0, 9, xtol=1e-16)
    for option in ({"horizon": 1 + future}, {"discount": future / (1 + future)}):
        assert gaussian_index(0, 4, 0, **option).item() == pytest.approx(
            2 * b, rel=1e-9
        )


@pytest.mark.parametrize("noise", [0.0, 1e-10, 1.0])
def test_vanishing_variance_gives_the_mean_and_finite_gradients(noise):
    variance = torch.tensor([0, -1e-12, 1e-30], dtype=torch.float64, requires_grad=True)
    index = gaussian_index(3, variance, noise, horizon=100)
    assert index.tolist() == pytest.approx([3, 3, 3], abs=1e-14)
    assert torch.autograd.grad(index.sum(), variance)[0].isfinite().all()


def test_no_future_gives_the_mean():
    assert (
        gaussian_index(2, 1, 1, horizon=1) == gaussian_index(2, 1, 0, discount=0) == 2
    )


@pytest.mark.parametrize(("kind", "value"), [("horizon", 33.3), ("discount", 0.9)])
def test_gradients(kind, value):
    variance = torch.logspace(-3, 3, 7).tolist()
    arguments = [
        torch.tensor(x, dtype=torch.float64, requires_grad=True)
        for x in (0.3, variance, 0.7, value)
    ]
    assert torch.autograd.gradcheck(
        lambda m, v, s, w: gaussian_index(m, v, s, **{kind: w}), arguments
    )


def test_rises_with_variance_horizon_and_discount():
    variance = torch.logspace(-13, 6, 300, dtype=torch.float64)
    total = torch.logspace(0.001, 9, 200, dtype=torch.float64)[:, None]
    for future in ({"horizon": total}, {"discount": 1 - 1 / total}):
        index = gaussian_index(0, variance, 1, **future)
        assert (index.diff(dim=0) > 0).all()
        assert (index.diff(dim=1) > 0).all()


@seeded
@given(powers(-8, 8), powers(-8, 8), powers(0.1, 9), powers(-6, 9))
def test_scales_with_the_outcomes_and_falls_with_noise(variance, noise, horizon, scale):
    bonus = gaussian_index(0, variance, [noise, 2 * noise], horizon=horizon)
    scaled = gaussian_index(0, variance * scale**2, noise * scale**2, horizon=[horizon])
    assert scaled.item() == pytest.approx(scale * bonus[0].item(), rel=1e-9, abs=0)
    assert 0 < bonus[1] <= bonus[0] * (1 + 1e-4)


def test_ordinary_inputs(device):
    expected = gaussian_index(1.0, 2.0, 3.0, horizon=10)
    assert expected.dtype == torch.float64
    assert gaussian_index([1], np.array([2]), 3, horizon=np.int64(10)) == expected
    single = gaussian_index(torch.ones(2, 1, device=device), [2, 2, 2], 3, horizon=10)
    torch.testing.assert_close(single, expected.float().to(device).expand(2, 3))
    assert gaussian_index([], [], 1, horizon=3).shape == (0,)


def test_a_first_call_in_inference_mode_leaves_gradients_working():
    with torch.inference_mode():
        gaussian_index(0, 1, 1, horizon=4321)
    variance = torch.tensor(1.0, requires_grad=True)
    gaussian_index(0, variance, 1, horizon=4321).backward()
    assert variance.grad > 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((0, 1, 1), {}, "one of `discount` and `horizon`"),
        ((0, 1, 1), {"discount": 0.9, "horizon": 3}, "one of `discount` and `horizon`"),
        ((float("nan"), 1, 1), {"horizon": 3}, "`mean`"),
        ((0, -1, 1), {"horizon": 3}, "`variance`.*-1"),
        ((0, 1, -1), {"horizon": 3}, "`noise_variance`.*-1"),
        ((0, 1, 1), {"horizon": [3, 0]}, "`horizon`"),
        ((0, 1, 1), {"horizon": 2e9}, "table ends"),
        ((0, 1, 1), {"discount": 1 - 1e-12}, "table ends"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        gaussian_index(*arguments, **options)


def test_build_save_load(tmp_path):
    table = IndexTable.build(8, resolution=8, knots=24)
    table.save(tmp_path / "mine.table")
    loaded = IndexTable.load(tmp_path / "mine.table")
    index = gaussian_index(0, 2, 1, horizon=5, table=loaded)
    assert index == table.lookup(0, 2, 1, horizon=5)
    assert index.item() == pytest.approx(
        solve_gaussian(0.5, horizon=5).item(), rel=1e-3
    )
    with pytest.raises(ValueError, match="table ends"):
        loaded.lookup(0, 1, 1, horizon=9)


def test_format_1_opens():
    bonus = IndexTable.load(FIXTURE).lookup(0, 1, 1, horizon=3)
    assert bonus.item() == pytest.approx(0.3219068529, rel=1e-3)


@seeded
@given(position=st.integers(0, FIXTURE.stat().st_size - 1), cut=st.booleans())
def test_damage_is_refused_by_name_or_harmless(tmp_path_factory, position, cut):
    content = bytearray(FIXTURE.read_bytes())
    content[position] ^= 0x5A
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(content[:position] if cut else content)
    try:
        arrays = IndexTable.load(path)._arrays
    except ValueError as error:
        assert "damaged.npz" in str(error)  # noqa: PT017
    else:
        torch.testing.assert_close(arrays, IndexTable.load(FIXTURE)._arrays)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format 2"),
        ({"horizon_totals": np.ones(3)}, "malformed"),
        ({"horizon_totals": np.array([{}], dtype=object)}, "pickle"),
    ],
)
def test_foreign_contents_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "odd.npz", **{**np.load(FIXTURE), **change})
    with pytest.raises(ValueError, match=f"odd.npz.*{message}"):
        IndexTable.load(tmp_path / "odd.npz")
