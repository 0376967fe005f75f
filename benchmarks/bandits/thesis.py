"""Reproduction of Persky (2021): `python -m benchmarks.bandits.thesis`."""

from __future__ import annotations

import math
import time
from typing import Self

import numpy as np
import torch
from gpytorch.kernels import RBFKernel
from torch import Tensor

from benchmarks.bandits import thesis_figures
from benchmarks.tables import Row, write_results
from botorch_gittins import bandits
from botorch_gittins.bandits import Belief, CorrelatedBelief, GaussianBelief, Policy

RUNS = 1000
GRID = torch.linspace(-1, 1, 100, dtype=torch.float64)
CANDIDATE_SCALES = (0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8, 1.0, 1.4, 2.0)
Players = dict[str, tuple[Policy, Belief]]


def process(points: Tensor, length_scale: float) -> CorrelatedBelief:
    kernel = RBFKernel().double()
    kernel.lengthscale = length_scale
    return CorrelatedBelief.from_kernel(kernel, points)


class RefittedBelief(GaussianBelief):
    """In each run, the process whose length scale now has the highest likelihood.

    It takes one reward at a time, with unit noise.
    """

    posterior = (*GaussianBelief.posterior, "_mean", "_variance")

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def variance(self) -> Tensor:
        return self._variance

    def __init__(self, points: Tensor) -> None:
        super().__init__(len(points), learn=False)
        self._mean, self._variance = 0 * self.pulls, 0 * self.pulls + 1
        self.models = [process(points, scale) for scale in CANDIDATE_SCALES]
        self.evidence = points.new_zeros(len(self.models), 1)

    def replicate(self, runs: int) -> Self:
        belief = super().replicate(runs)
        belief.models = [model.replicate(runs) for model in self.models]
        belief.evidence = self.evidence.expand(-1, runs)
        return belief

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self._fitted([model.sample(rng) for model in self.models])

    def _fitted(self, values: list[Tensor]) -> Tensor:
        likeliest = self.evidence.argmax(0)
        return torch.stack(values)[likeliest, torch.arange(len(likeliest))]

    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        scores = []
        for model in self.models:
            spread = 1 + (model.variance * pulls).sum(-1)
            error = (totals - model.mean * pulls).sum(-1)
            scores.append(-(error**2 / spread + spread.log()) / 2)
            model.record(pulls, totals)
        self.evidence = self.evidence + torch.stack(scores)
        self._mean = self._fitted([model.mean for model in self.models])
        self._variance = self._fitted([model.variance for model in self.models])


def contest(
    players: Players, truth: Belief, pulls: int, discount: float, runs: int
) -> dict[str, bandits.Simulation]:
    """Every player meets the same problems, with noise of its own as in the thesis."""
    means = truth.replicate(runs).sample(np.random.default_rng(0))
    return {
        name: bandits.simulate(
            policy, belief, pulls, runs=runs, truth=means, discount=discount, seed=seed
        )
        for seed, (name, (policy, belief)) in enumerate(players.items(), 1)
    }


def bandit_contest(
    arms: int, length_scale: float, runs: int = RUNS
) -> dict[str, bandits.Simulation]:
    truth = process(torch.arange(arms).double(), length_scale)
    gittins, independent = (
        bandits.Gittins(discount=0.99),
        GaussianBelief(arms, learn=False),
    )
    constants = (1.0, 1.5) if arms == 10 else (0.2, 0.5)
    players: Players = {
        "Correlated Gittins": (gittins, truth),
        "Gittins": (gittins, independent),
        **{f"UCB (c = {c})": (bandits.UCB(c), independent) for c in constants},
        "Thompson": (bandits.Thompson(), independent),
        # Under a flat prior, the posterior mean is the thesis's running average.
        "0.1-greedy": (
            bandits.EpsilonGreedy(0.1),
            GaussianBelief(arms, variance=1e12, learn=False),
        ),
    }
    return contest(players, truth, 300, 0.99, runs)


def optimisation_contest(
    length_scale: float, refit: bool, runs: int = RUNS
) -> dict[str, bandits.Simulation]:
    truth = process(GRID, length_scale)
    belief = RefittedBelief(GRID) if refit else truth
    players: Players = {
        "Correlated Gittins": (bandits.Gittins(discount=0.98), belief),
        "Expected improvement": (bandits.ExpectedImprovement(0), belief),
        **{f"UCB (c = {c})": (bandits.GPUCB(c=c), belief) for c in (2.1, 2.5)},
        "Thompson": (bandits.Thompson(), belief),
    }
    return contest(players, truth, 50, 0.98, runs)


def summarise(
    table: str, length_scale: float, results: dict[str, bandits.Simulation]
) -> list[Row]:
    shares = bandits.largest_reward_share(results)
    gittins = results["Correlated Gittins"].discounted_reward
    return [
        {
            "table": table,
            "length_scale": length_scale,
            "policy": name,
            "reward": bandits.Estimate.of(result.discounted_reward),
            "behind": bandits.Estimate.of(gittins - result.discounted_reward),
            "largest": shares[name],
        }
        for name, result in results.items()
    ]


def main() -> None:
    torch.set_num_threads(1)
    rows, curves = [], {}
    for table, arms in (("5.1", 10), ("5.2", 50)):
        for scale in (0.1, 1, 2, 3, 4):
            curves[arms, scale] = bandit_contest(arms, scale)
            rows += summarise(table, scale, curves[arms, scale])
    for table, refit in (("5.3", True), ("5.3, true kernel", False)):
        for scale in (0.2, 0.4, 0.8, 1.0):
            rows += summarise(table, scale, optimisation_contest(scale, refit))
    thesis_figures.chapter_3()
    thesis_figures.chapter_4()
    thesis_figures.chapter_5(curves[50, 0.1], curves[50, 4])
    write_results("bandits_thesis", rows)
    write_results("bandits_thesis_time", [{"seconds": math.ceil(time.process_time())}])


if __name__ == "__main__":
    main()
