import math

import mpmath
import pytest
import torch

from botorch_gittins import pandora_index


def test_solves_its_equation_over_the_whole_range():
    costs = torch.logspace(-30, 6, 145, dtype=torch.float64)
    with mpmath.workdps(60):
        for cost, g in zip(
            costs.tolist(), pandora_index(0, 1, costs).tolist(), strict=True
        ):
            gain = mpmath.npdf(g) - g * mpmath.ncdf(-g)
            assert abs(gain / cost - 1) < 1e-9


def test_gradients():
    arguments = [
        torch.tensor(x, dtype=torch.float64, requires_grad=True)
        for x in (0.3, [[0.5], [3.0]], [1e-3, 0.4, 2.0, 100.0])
    ]
    assert torch.autograd.gradcheck(pandora_index, arguments)


def test_limits():
    variance = torch.tensor([0.0, 0.0, 1.0, -1e-12], requires_grad=True)
    cost = torch.tensor([0.25, 0.0, 0.0, 0.5], requires_grad=True)
    index = pandora_index(1, variance, cost)
    assert index.tolist() == [0.75, 1, math.inf, 0.5]
    by_variance, by_cost = torch.autograd.grad(index.sum(), [variance, cost])
    assert by_variance.isfinite().all()
    assert by_cost[:2].tolist() == [-1, -1]


def test_shifts_and_scales(device):
    mean = torch.tensor(5.0, device=device, dtype=torch.float64)
    expected = 5 + 1e3 * pandora_index(0, 1, 0.1).item()
    assert pandora_index(mean, 1e6, 100).item() == pytest.approx(expected)


@pytest.mark.parametrize("cost", [-1, math.nan, math.inf])
def test_bad_cost_is_named(cost):
    with pytest.raises(ValueError, match="`cost`"):
        pandora_index(0, 1, cost)
