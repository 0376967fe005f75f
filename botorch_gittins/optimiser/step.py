"""Everything that one decision depends on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from botorch_gittins.acquisition.outcomes import Index, Outcomes
from botorch_gittins.model.posterior import Anticipated
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.optimiser.history import Status
from botorch_gittins.space.sampling import design, nonempty, sample
from botorch_gittins.space.search import maximise
from botorch_gittins.space.space import Space
from botorch_gittins.utils.rows import group_rows


@dataclass(frozen=True, eq=False)
class Step:
    """The state before one pull.

    Attributes:
        space: Where to look, with any context fixed.
        evidence: The history and its models.
        seed: The experiment's seed.
        noise_variance: The noise of the readings to come, if the user has stated it.
        planned: Points suggested that the history does not have yet, one a pull.
    """

    space: Space
    evidence: Evidence
    seed: int
    noise_variance: float | None
    planned: np.ndarray

    def after(self, x: np.ndarray) -> Step:
        """The state once `x` has been suggested."""
        return replace(self, planned=np.vstack([self.planned, x]))

    def _pulls(self, rows: np.ndarray) -> int:
        return int(self.evidence.history.pulls[rows].sum()) + len(self.planned)

    @property
    def spent(self) -> int:
        """The pulls that are finished, running or planned."""
        return self._pulls(self.evidence.history.counted)

    @property
    def designed(self) -> int:
        """Those of them that count towards the initial design."""
        history = self.evidence.history
        return self._pulls(history.counted & history.in_reach)

    @property
    def _position(self) -> int:
        return self._pulls(self.evidence.history.in_reach)

    def rng(self) -> np.random.Generator:
        """A generator that depends on the seed and the number of pulls alone."""
        return np.random.default_rng([self.seed, self._position])

    @property
    def is_waiting(self) -> bool:
        """Whether any trial has yet to end."""
        return self._pulls(self.evidence.history.status == Status.RUNNING) > 0

    @cached_property
    def dropped(self) -> np.ndarray:
        """Points that were abandoned or stopped, and have no result."""
        history, space = self.evidence.history, self.space
        ended = np.isin(history.status, [Status.ABANDONED, Status.STOPPED])
        X = history.X[ended & history.in_reach & ~self.evidence.has_result]
        return (
            X[~np.isin(space.keys(X), space.keys(self.evidence.tried))] if len(X) else X
        )

    @cached_property
    def pending(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct points that are running or planned, and their pulls."""
        history = self.evidence.history
        rows = (history.status == Status.RUNNING) & history.in_reach
        X = np.vstack([history.X[rows], self.planned])
        pulls = np.r_[history.pulls[rows], np.ones(len(X) - rows.sum())]
        first, group = group_rows(X)
        return X[first], np.bincount(group, pulls)

    @property
    def taken(self) -> np.ndarray:
        """The points that have been read or dropped, or soon will be."""
        return np.vstack([self.evidence.tried, self.dropped, self.pending[0]])

    def unit(self, X: np.ndarray) -> Tensor:
        return torch.from_numpy(self.space.unit(X))

    @cached_property
    def outcomes(self) -> Outcomes:
        points, pulls = self.pending
        reward = Anticipated(
            self.evidence.reward,
            self.unit(points),
            torch.from_numpy(pulls),
            self.noise_variance,
        )
        return Outcomes(reward, self.evidence.excesses)

    @cached_property
    def ranking(self) -> tuple[np.ndarray, float]:
        """The tried points, moved into the space, best first; and the best's mean."""
        X = self.space.snap(self.evidence.tried)
        order, best = self.outcomes.ranking(self.unit(X))
        return X[order.numpy()], best.item()

    def score(self, index: Index) -> Callable[[Tensor], Tensor]:
        """`index` at unit coordinates, less the penalty for being unsafe."""
        outcomes, tried = self.outcomes, self.unit(self.evidence.tried)
        spread = outcomes.spread(index, tried) if outcomes.excesses else 0.0
        return lambda U: outcomes.score(U, index, spread)

    def best(
        self,
        score: Callable[[Tensor], Tensor],
        avoid: np.ndarray,
        rounds: int | None = None,
    ) -> tuple[np.ndarray, float]:
        """Maximise `score` outside `avoid`, starting from the best points tried."""
        return maximise(
            lambda X: score(self.unit(X)).numpy(),
            self.space,
            self.ranking[0] if self.space.grid is None else avoid[:0],
            self.rng(),
            avoid,
            rounds,
        )

    def design_point(self) -> tuple[np.ndarray, bool]:
        """The next point of the initial design, and whether a new one was found.

        Of a few candidates, it is the furthest from every point so far.
        """
        space, history, rng = self.space, self.evidence.history, self.rng()
        X = design(space, self.seed, self._position)
        before = np.vstack([history.X[history.in_reach], self.planned])
        if len(before) and len(X):
            Z = [self.evidence.encoding.features(space.unit(x)) for x in (X, before)]
            X = X[np.argsort(-cdist(*Z).min(-1), kind="stable")]
        spare = (
            sample(space, 256, rng)
            if space.grid is None
            else rng.permutation(space.grid)
        )
        X = nonempty(np.vstack([X, spare]))
        is_new = ~np.isin(space.keys(X), space.keys(self.taken))
        return X[is_new.argmax()], bool(is_new.any())
