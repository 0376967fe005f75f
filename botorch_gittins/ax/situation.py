"""Everything that one decision depends on, in the model's coordinates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.models.model import Model
from torch import Generator, Tensor

from botorch_gittins.acquisition.base import IndexAcquisition
from botorch_gittins.acquisition.search import Score, maximise
from botorch_gittins.acquisition.space import Space
from botorch_gittins.ax.ledger import Ledger


def among(X: Tensor, points: Tensor) -> Tensor:
    """Which rows of `X` are rows of `points`, up to a round trip through Ax."""
    if len(points) == 0:
        return torch.zeros(len(X), dtype=torch.bool)
    scale = points.abs().amax(0).clamp_min(1e-300)
    return torch.cdist(X.detach() / scale, points / scale, p=torch.inf).amin(-1) < 1e-12


@dataclass(frozen=True)
class Objective:
    """The objective as a function of the model's outputs, with a spread near 1."""

    model: Model
    weights: Tensor
    constraints: tuple[Tensor, Tensor] | None
    noise_variance: float | None
    unit: float
    """What 1 is worth in the user's units."""
    offset: float
    """What 0 is in the user's units, signed so that larger is better."""
    sign: float
    """-1 if the user thinks of the objective as one metric to minimise, else 1."""

    def arguments(self) -> dict[str, Any]:
        """What every index acquisition is given."""
        return {
            "model": self.model,
            "posterior_transform": ScalarizedPosteriorTransform(self.weights),
            "noise_variance": self.noise_variance,
            "outcome_constraints": self.constraints,
        }

    def explain(self, acquisition: IndexAcquisition, x: Tensor) -> dict[str, float]:
        """The mean, bonus and noise at one point, in the user's units."""
        with torch.no_grad():
            moments = acquisition.moments(x[None, None])
            index = acquisition.index(x[None, None], moments).mean().item()
        mean = moments.mean.mean().item()
        return {
            "mean": self.sign * (self.offset + self.unit * mean),
            "bonus": self.sign * self.unit * (index - mean),
            "noise_variance": self.unit**2 * moments.noise_variance.mean().item(),
        }


@dataclass(frozen=True)
class Situation:
    """The state before one pull. Points are rows of `space`."""

    space: Space
    ledger: Ledger
    horizon: int | None
    seed: int
    tried: Tensor
    pending: Tensor
    abandoned: Tensor

    def rng(self) -> Generator:
        """A generator that depends on the seed and the number of pulls alone."""
        state = np.random.SeedSequence([self.seed, self.ledger.issued]).generate_state(
            1
        )
        return Generator().manual_seed(int(state[0]))

    def after(self, x: Tensor) -> Situation:
        """The state once `x` has been suggested."""
        ledger = self.ledger
        return replace(
            self,
            ledger=replace(ledger, spent=ledger.spent + 1, issued=ledger.issued + 1),
            horizon=self.horizon and max(1, self.horizon - 1),
            pending=torch.cat([self.pending, x[None]]),
        )

    @property
    def unread(self) -> Tensor:
        """Points that earn no bonus for a first reading: pending or abandoned."""
        return torch.cat([self.pending, self.abandoned])

    def opening(self) -> Tensor:
        """The next point of the initial design, new if a new one can be found."""
        issued, taken = self.ledger.issued, torch.cat([self.tried, self.unread])
        sobol = self.space.design(self.seed, issued)
        spare = self.space.sample(256, self.rng())
        X = self.space.nonempty(torch.cat([sobol, spare]))
        return X[among(X, taken).byte().argmin()]

    def best(
        self,
        score: Score,
        acquisition: IndexAcquisition,
        avoid: Tensor,
        climb: bool = True,
    ) -> tuple[Tensor, float]:
        """Maximise `score` outside `avoid`, starting from the best points tried."""

        def allowed(X: Tensor) -> Tensor:
            return score(X.unsqueeze(-2)).masked_fill(among(X, avoid), -torch.inf)

        starts = self.space.snap(self.tried)
        with torch.no_grad():
            X = starts.unsqueeze(-2)
            mean = acquisition.moments(X).mean
            promise = acquisition.over_members(mean - 1e6 * (acquisition.risk(X) > 0))
        starts = starts[promise.argsort(descending=True, stable=True)]
        return maximise(allowed, self.space, starts, self.rng(), climb)
