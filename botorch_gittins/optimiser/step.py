"""Everything that one decision depends on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from botorch_gittins.acquisition.outcomes import SAFETY, Index, Outcomes
from botorch_gittins.model.posterior import Anticipated
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.optimiser.history import Status
from botorch_gittins.optimiser.reach import near_safe, within_step
from botorch_gittins.space.sampling import design, nonempty, sample
from botorch_gittins.space.search import maximise
from botorch_gittins.space.space import Space
from botorch_gittins.utils.rows import group_rows

# Continuous settings this close, as a share of their ranges, are replicates.
_REPLICATE = 0.01
# A run that starts safe is to stay so, and a margin that is tested at every trial fails
# more often than one that is tested once. So it keeps this many standard deviations.
_SAFE_START = 2.3


@dataclass(frozen=True, eq=False)
class Step:
    """The state before one pull.

    Attributes:
        space: Where to look, with any context fixed.
        evidence: The history and its models.
        seed: The experiment's seed.
        noise_variance: The noise of the readings to come, if the user has stated it.
        planned: Points suggested that the history does not have yet, one a pull.
        max_step: How far some parameters may move from one trial to the next.
        to_follow: How many more pulls will be chosen before any result of this batch.
        full: Points that may not be repeated again, nor all but repeated.
        cautious: Whether to stay near the points that are known to be safe.
    """

    space: Space
    evidence: Evidence
    seed: int
    noise_variance: float | None
    planned: np.ndarray
    max_step: Mapping[str, float]
    to_follow: int = 0
    full: Sequence[np.ndarray] = ()
    cautious: bool = True

    def after(self, x: np.ndarray) -> Step:
        """The state once `x` has been suggested."""
        planned = np.vstack([self.planned, x])
        return replace(self, planned=planned, to_follow=max(0, self.to_follow - 1))

    @cached_property
    def reach(self) -> Space:
        """The part of the space in which the pull may be."""
        evidence, history, space = self.evidence, self.evidence.history, self.space
        if self.cautious and evidence.starts_safe:
            space = near_safe(space, history.X[evidence.is_safe])
        if not self.max_step:
            return space
        ran = (history.status != Status.STALE) & np.isfinite(history.X).all(-1)
        return within_step(
            space, np.vstack([history.X[ran][-1:], self.planned]), self.max_step
        )

    def is_full(
        self, X: np.ndarray, points: Sequence[np.ndarray] | None = None
    ) -> np.ndarray:
        """Which of `X` replicate one of `full`, or of other points."""
        points = self.full if points is None else points
        if not len(points):
            return np.zeros(len(X), bool)
        U, others = self.space.unit(X), self.space.unit(np.array(points))
        return cdist(U, others, "chebyshev").min(-1) <= _REPLICATE * (
            self.space.grid is None
        )

    def _pulls(self, rows: np.ndarray) -> int:
        return int(self.evidence.history.pulls[rows].sum()) + len(self.planned)

    @property
    def spent(self) -> int:
        """The pulls that are finished, running or planned."""
        return self._pulls(self.evidence.history.counted & ~self.evidence.history.free)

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
        safety = _SAFE_START if self.evidence.starts_safe else SAFETY
        return Outcomes(reward, self.evidence.excesses, safety)

    @cached_property
    def ranking(self) -> tuple[np.ndarray, float]:
        """The tried points, moved into the space, best first; and the best's mean."""
        X = self.space.snap(self.evidence.contenders)
        order, best = self.outcomes.ranking(self.unit(X))
        return X[order.numpy()], best.item()

    def score(self, index: Index) -> Callable[[Tensor], Tensor]:
        """`index` at unit coordinates, less the penalty for being unsafe."""
        outcomes, tried = self.outcomes, self.unit(self.evidence.contenders)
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
            lambda X: np.where(self.is_full(X), -np.inf, score(self.unit(X)).numpy()),
            self.reach,
            self.ranking[0] if self.reach.grid is None else avoid[:0],
            self.rng(),
            avoid,
            rounds,
        )

    def design_point(self) -> tuple[np.ndarray, bool]:
        """The next point of the initial design, and whether a new one was found.

        Of a few candidates, it is the furthest from every point so far. Given earlier
        campaigns, two in three come from the candidates that those favour.
        """
        space, history, rng = self.reach, self.evidence.history, self.rng()
        X = design(space, self.seed, self._position)
        if (hints := self.evidence.promise) and self._position % 3 != 1:
            X = nonempty(
                np.vstack(
                    [design(space, self.seed, self._position + i) for i in range(4)]
                )
            )
            promise = torch.cat([hint(self.unit(X)) for hint in hints], -1).mean(-1)
            X = X[promise.argsort(descending=True)[: 1 + self._position].numpy()]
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
        X = X[np.argsort(self.is_full(X), kind="stable")]
        is_new = ~self.is_full(X) & ~np.isin(space.keys(X), space.keys(self.taken))
        return X[is_new.argmax()], bool(is_new.any())
