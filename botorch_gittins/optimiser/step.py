"""Everything that one decision depends on."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from botorch_gittins.acquisition.outcomes import (
    SAFETY,
    Index,
    Outcomes,
    Risk,
    sigmas_for,
)
from botorch_gittins.data.trial import Status
from botorch_gittins.model.posterior import Anticipated
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.optimiser.region import Region
from botorch_gittins.space.search import maximise
from botorch_gittins.space.space import Space
from botorch_gittins.utils.rows import group_rows

# Continuous settings this close, as a share of their ranges, are replicates.
_REPLICATE = 0.01
# A run that starts safe is to stay so, and a margin that is tested at every trial fails
# more often than one that is tested once. So it keeps this many standard deviations.
_SAFE_START = 2.3
# A model's error lasts from one trial to the next. So that no breach does, a trial
# keeps this many more after two that were near the limit.
_RESPITE = 2.0
# For this many trials, a cautious run leaves an abandoned point alone.
_WAIT = 2


@dataclass(frozen=True, eq=False)
class Step(Evidence):
    """The state before one pull.

    Attributes:
        space: Where to look, with any context fixed.
        seed: The experiment's seed.
        noise_variance: The noise of the readings to come, if the user has stated it.
        planned: Points suggested that the history does not have yet, one a pull.
        max_step: How far some parameters may move from one trial to the next.
        safety: The chance with which each limit must hold, if the user has stated it.
        to_follow: How many more pulls will be chosen before any result of this batch.
        full: Points that may not be repeated again, nor all but repeated.
    """

    space: Space
    seed: int
    noise_variance: float | None
    planned: np.ndarray
    max_step: Mapping[str, float]
    safety: float | None
    to_follow: int = 0
    full: Sequence[np.ndarray] = ()

    def after(self, x: np.ndarray) -> Step:
        """The state once `x` has been suggested."""
        planned = np.vstack([self.planned, x])
        return replace(self, planned=planned, to_follow=max(0, self.to_follow - 1))

    @cached_property
    def risk(self) -> Risk:
        """The risk of breaking a limit, and the margin that this pull must keep."""
        limits, history = self.limits, self.history
        sigmas = sigmas_for(self.safety, _SAFE_START if limits.safe_start else SAFETY)
        risk = Risk(lambda: limits.excesses, sigmas)
        if limits.safe_start and limits.are_known:
            ours = history.X[history.in_reach & history.suggested][-2:]
            latest = np.vstack([ours, self.planned])[-2:]
            near = -sigmas - _RESPITE / 2
            if len(latest) == 2 and (risk(self.unit(latest)) > near).all():
                risk.sigmas += _RESPITE
        return risk

    @cached_property
    def region(self) -> Region:
        """Where the pull may be."""
        is_strict = self.safety is not None
        return Region(
            self, self.space, self.planned, self.max_step, self.risk, is_strict
        )

    @property
    def in_many_steps(self) -> Step:
        """The same state, with a region that has all that steps could lead to."""
        return replace(self, max_step=dict.fromkeys(self.max_step, math.inf))

    def allows(self, X: np.ndarray, U: Tensor | None = None) -> np.ndarray:
        """Which points of the region's space the pull may be at."""
        U = self.unit(X) if U is None else U
        return self.region.allows(X, U) & ~self.is_full(X)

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
        return int(self.history.pulls[rows].sum()) + len(self.planned)

    @property
    def spent(self) -> int:
        """The pulls that are finished, running or planned."""
        return self._pulls(self.history.counted & ~self.history.free)

    @property
    def designed(self) -> int:
        """Those of them that count towards the initial design."""
        return self._pulls(self.history.counted & self.history.in_reach)

    @property
    def position(self) -> int:
        """How many pulls came before, refunded ones included."""
        return self._pulls(self.history.in_reach)

    def rng(self) -> np.random.Generator:
        """A generator that depends on the seed and the number of pulls alone."""
        return np.random.default_rng([self.seed, self.position])

    @property
    def running(self) -> int:
        """How many pulls have yet to end."""
        return self._pulls(self.history.status == Status.RUNNING)

    @cached_property
    def pending(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct points that are running or planned, and their pulls."""
        history = self.history
        rows = (history.status == Status.RUNNING) & history.in_reach
        X = np.vstack([history.X[rows], self.planned])
        pulls = np.r_[history.pulls[rows], np.ones(len(X) - rows.sum())]
        first, group = group_rows(X)
        return X[first], np.bincount(group, pulls)

    @property
    def dropped(self) -> np.ndarray:
        """The points that were abandoned or skipped, and are to be left alone.

        A run that moves by small steps may have no way round one, so it only waits.
        """
        history, X = self.history, self.history.dropped
        if not (len(X) and self.region.is_cautious):
            return X
        return X[np.isin(self.space.keys(X), self.space.keys(history.X[-_WAIT:]))]

    @property
    def taken(self) -> np.ndarray:
        """The points that have been read or dropped, or soon will be."""
        return np.vstack([self.history.tried, self.dropped, self.pending[0]])

    @property
    def is_noisy(self) -> bool | None:
        """Whether the objective is noisy; None if nothing stated or shown says so."""
        if self.noise_variance is not None:
            return self.noise_variance > 0
        return self.history.objective_is_noisy

    def unit(self, X: np.ndarray) -> Tensor:
        return torch.from_numpy(self.space.unit(X))

    @cached_property
    def outcomes(self) -> Outcomes:
        points, pulls = self.pending
        reward = Anticipated(
            self.models.reward,
            self.unit(points),
            torch.from_numpy(pulls),
            self.noise_variance,
        )
        return Outcomes(reward, self.risk)

    @cached_property
    def ranking(self) -> tuple[np.ndarray, float]:
        """The tried points, moved into the space, best first; and the best's mean."""
        X = self.space.snap(self.contenders)
        order, best = self.outcomes.ranking(self.unit(X))
        return X[order.numpy()], best.item()

    @property
    def incumbent(self) -> Tensor:
        """The `1 x d` unit coordinates of the best point tried."""
        return self.unit(self.ranking[0][:1])

    def score(self, index: Index) -> Callable[[Tensor], Tensor]:
        """`index` at unit coordinates, less the penalty for being unsafe."""
        spread = self.outcomes.spread(index, self.unit(self.contenders))
        return lambda U: self.outcomes.score(U, index, spread)

    def best(
        self,
        score: Callable[[Tensor], Tensor],
        avoid: np.ndarray,
        rounds: int | None = None,
    ) -> tuple[np.ndarray, float]:
        """Maximise `score` in the region and outside `avoid`; it may be -inf."""

        def allowed_score(X: np.ndarray) -> np.ndarray:
            U = self.unit(X)
            return np.where(self.allows(X, U), score(U).numpy(), -np.inf)

        space = self.region.space
        starts = self.ranking[0] if space.grid is None else avoid[:0]
        return maximise(allowed_score, space, starts, self.rng(), avoid, rounds)

    def why_empty(self) -> str:
        """The reason that there is no point to suggest."""
        if not (self.region.is_cautious or self.history.goal.limits):
            return "Every arm has been tried, and a repeat would show nothing new."
        steps = " and `max_step`" if self.max_step else ""
        context = f" at {self.space.fixed}" if self.space.fixed else ""
        return (
            f"Nothing safe is left to try{context}. Every point within the "
            f"limits{steps} has been read without noise, or has its replicates, or is "
            "predicted to be unsafe."
        )
