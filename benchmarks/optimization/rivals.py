"""The acquisition functions of the quick loop. Each makes a score for one step."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import torch
from botorch.utils.sampling import draw_sobol_normal_samples
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Generator, Tensor

from benchmarks.optimization.surrogate import Posterior, squared_exponential
from botorch_gittins import gaussian_index
from botorch_gittins.acquisition.search import Score
from botorch_gittins.acquisition.stopping import log_expected_improvement
from botorch_gittins.index.improvement import normal_pdf, normal_tail
from botorch_gittins.index.rows import unique_rows

BETAS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Step:
    """What a method knows when it chooses; `left` counts this trial."""

    posterior: Posterior
    left: int
    budget: int
    rng: Generator


def _improvement(gap: Tensor, sd: Tensor) -> Tensor:
    z = -gap / sd
    return sd * (normal_pdf(z) - z * normal_tail(z))


def gittins(step: Step, discounted: bool = False) -> Score:
    future = {"discount": 1 - 1 / step.budget} if discounted else {"horizon": step.left}
    at, noise = step.posterior.at, step.posterior.noise
    return lambda X: gaussian_index(*at(X)[:2], noise, **future)


def ucb(step: Step, beta: float) -> Score:
    def score(X: Tensor) -> Tensor:
        mean, variance, _ = step.posterior.at(X)
        return mean + (beta * variance).sqrt()

    return score


def log_ei(step: Step) -> Score:
    """Expected improvement on the best reading, as Ax sets it up."""
    best = step.posterior.y.max()

    def score(X: Tensor) -> Tensor:
        mean, variance, _ = step.posterior.at(X)
        return log_expected_improvement(mean - best, variance.sqrt())

    return score


@cache
def _normals(count: int) -> Tensor:
    return draw_sobol_normal_samples(count, 64, dtype=torch.float64, seed=0)


def noisy_ei(step: Step) -> Score:
    """What qLogNEI estimates: the improvement on the unknown best of the points tried.

    Like it, this samples the tried points that may be best, and counts pending points
    among them. The candidate's own value is integrated exactly rather than sampled.
    """
    posterior, n = step.posterior, len(step.posterior.y)
    factor, white = posterior.readings.factor[:n, :n], posterior.whitened[:, :n]
    rows = torch.empty(len(white), dtype=torch.long)
    distinct, group = unique_rows(posterior.points)
    rows = rows.scatter_(0, group, torch.arange(len(group)))[: len(distinct)]
    covariance = posterior.K - white @ white.T
    mean, sd = posterior.means[rows], covariance.diagonal()[rows].clamp_min(0).sqrt()
    rows = rows[mean + 3 * sd >= (mean - sd).max()]
    jitter = 1e-9 * torch.eye(len(rows))
    root = psd_safe_cholesky(covariance[rows][:, rows] + jitter)
    normals = _normals(len(rows))
    best = (posterior.means[rows] + normals @ root.T).amax(-1)

    def score(X: Tensor) -> Tensor:
        Z, mean = posterior.fit.inputs(X)
        cross = posterior.fit.kernel(Z, posterior.Z)
        own = torch.linalg.solve_triangular(
            factor.T, cross[:, :n], upper=True, left=False
        )
        loading = torch.linalg.solve_triangular(
            root.T, cross[:, rows] - own @ white[rows].T, upper=True, left=False
        )
        rest = (
            posterior.fit.found.scale - own.square().sum(-1) - loading.square().sum(-1)
        )
        mean = mean + own @ posterior.readings.white[:n]
        gap = mean[:, None] + loading @ normals.T - best
        return _improvement(gap, rest.clamp_min(1e-12).sqrt()[:, None]).mean(-1)

    return score


def thompson(step: Step) -> Score:
    """A posterior draw by Matheron's rule, with 256 fresh random features."""
    posterior, n = step.posterior, len(step.posterior.y)
    fit, normal = (
        posterior.fit,
        partial(torch.randn, generator=step.rng, dtype=torch.float64),
    )
    frequency = normal(posterior.Z.shape[-1], 256)
    if fit.prior.profile is not squared_exponential:
        frequency = frequency / normal(5, 256).square().mean(0).sqrt()
    phase = 2 * math.pi * torch.rand(256, generator=step.rng)
    weight = normal(256) * math.sqrt(fit.found.scale / 128)

    def draw(Z: Tensor) -> Tensor:
        return torch.cos((Z @ frequency + phase).float()).double() @ weight

    seen = draw(posterior.Z[:n]) + math.sqrt(posterior.noise) * normal(n)
    residual = posterior.y - posterior.prior_mean[:n] - seen
    alpha = torch.cholesky_solve(residual[:, None], posterior.readings.factor[:n, :n])[
        :, 0
    ]

    def score(X: Tensor) -> Tensor:
        Z, mean = fit.inputs(X)
        return mean + draw(Z) + fit.kernel(Z, posterior.Z[:n]) @ alpha

    return score


def knowledge_gradient(step: Step) -> Score:
    """The mean, plus the trials left times one reading's gain in the best mean.

    The best is taken over the candidate and the eight best points tried, by a 16-point
    rule.
    """
    posterior = step.posterior
    top = posterior.means.topk(min(8, len(posterior.means))).indices
    edges = torch.special.ndtri(torch.linspace(0, 1, 17, dtype=torch.float64))
    nodes = -16 * normal_pdf(edges).diff()

    def score(X: Tensor) -> Tensor:
        mean, variance, cross = posterior.at(X)
        shared = (
            cross[:, top] - posterior.readings.whiten(cross) @ posterior.whitened[top].T
        )
        slopes = (
            torch.column_stack([variance, shared])
            / (variance + posterior.noise).sqrt()[:, None]
        )
        means = torch.column_stack([mean, posterior.means[top].expand(len(X), -1)])
        gain = (means[..., None] + slopes[..., None] * nodes).amax(1).mean(
            -1
        ) - means.amax(1)
        return mean + (step.left - 1) * gain

    return score


def explore_then_exploit(step: Step) -> Score:
    return noisy_ei(step) if 2 * step.left > step.budget else ucb(step, 0)


METHODS: dict[str, Callable[[Step], Score]] = {
    "Gittins": gittins,
    "Discounted Gittins": partial(gittins, discounted=True),
    "qLogNEI": noisy_ei,
    "LogEI": log_ei,
    "Thompson": thompson,
    "Greedy": partial(ucb, beta=0),
    "Online KG": knowledge_gradient,
    "qLogNEI, then greedy": explore_then_exploit,
    **{f"UCB {beta}": partial(ucb, beta=beta) for beta in BETAS},
}
