"""Where the next trial may be. Nothing widens this to fill a request."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch

from botorch_gittins.acquisition.outcomes import Risk
from botorch_gittins.optimiser import boxes
from botorch_gittins.optimiser.crashes import Crashes, beyond_hull
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.optimiser.track import CLEARLY, RECENT, Track
from botorch_gittins.space.sampling import nonempty
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError
from botorch_gittins.utils.rows import group_rows

# The shares of the usual margin that the trials of a batch may go beyond the good ones.
# Were they all to go the whole way, they could all crash together.
_VENTURES = (1.0, 0.25, 0.0)
# The last of those stay in their convex hull, as their box has corners that no trial
# has come near. A small hull has no room, so its inner half has this share of the
# ranges too.
_AMONG = 0.03
# A limit's model has no scale until it has seen this many settings.
_SCALED = 3


class Region:
    """The points that the space, `max_step`, past crashes and the limits all allow.

    Args:
        evidence: The history, its models and its limits.
        space: The search space, with any context fixed.
        planned: Points suggested that the history does not have yet.
        max_step: How far some parameters may move.
        risk: How near points are to breaking a limit.
        is_strict: Whether the user has stated the margin of safety.
    """

    def __init__(
        self,
        evidence: Evidence,
        space: Space,
        planned: np.ndarray,
        max_step: Mapping[str, float],
        risk: Risk,
        is_strict: bool,
    ) -> None:
        self._history, self._limits = evidence.history, evidence.limits
        self._encoding, self._whole = evidence.models.encoding, space
        self._max_step, self._risk, self._is_strict = max_step, risk, is_strict
        self._track = Track(evidence, planned, risk)
        self.is_cautious = bool(max_step) or self._limits.safe_start

    def _step_box(self) -> boxes.Box:
        """Within a step of the anchor, and of what has been set near it since."""
        history, space, track = self._history, self._whole, self._track
        boxes.check_steps(space, self._max_step)
        later = np.vstack([history.X[track.ran[-1:]], track.under_way])
        # With no good trial, steps start from the last one that ran or was suggested.
        origins = history.X[track.standing if len(track.standing) else track.ran]
        if not len(origins):
            origins = later[-1:]
        box, names = {}, list(space.parameters)
        for name, step in self._max_step.items():
            i = names.index(name)
            # A parameter keeps its value while its branch is not in use.
            before, since = (X[space.active(X)[:, i], i] for X in (origins, later))
            if len(before) and name not in space.fixed:
                since = since[abs(since - before[-1]) <= step * (1 + 1e-9)]
                x = np.r_[before[-1], since]
                box[name] = boxes.within_step(name, space.parameters[name], x, step)
        return box

    def _margin_share(self, good: np.ndarray) -> float:
        """The share of the usual margin beyond `good` that is left for this trial."""
        space, X = self._whole, self._track.under_way
        ordered = [i for i in space.free if space.columns[i].ordered]
        is_beyond = ((good.min(0) > X) | (good.max(0) < X))[:, ordered].any(-1)
        return _VENTURES[min(is_beyond.sum(), len(_VENTURES) - 1)]

    def _safe_box(self, good: np.ndarray, share: float) -> boxes.Box:
        """Near `good`. The first step from where the run began is always open."""
        history, limits, anchor = self._history, self._limits, self._track.standing[-1:]
        given = history.X[limits.given_safe & history.in_reach]
        # An anchor whose limits have not been read is in use all the same.
        starts = np.vstack([given, history.X[anchor[~limits.met[anchor]]]])
        if history.result_count < _SCALED:
            # While the models are blind, only a coarse grid's next level is added.
            share = min(share, 0.01)
        return boxes.around_safe(self._whole, good, starts, share)

    @cached_property
    def _good(self) -> np.ndarray:
        history = self._history
        return history.X[self._track.good & self._limits.met & history.in_reach]

    def _frontier(self) -> list[boxes.Box]:
        """Not far beyond the good trials, and less far the more are already there."""
        history, space, track = self._history, self._whole, self._track
        if not len(good := self._good):
            return []
        share = self._margin_share(good)
        found = [self._safe_box(good, share)] if self._limits.safe_start else []
        if share < 1 and not space.candidates:
            X = np.vstack([good, history.X[track.standing[-1:]]])
            found.append(boxes.part_of_a_step(space, X, self._max_step, share))
        return found

    @cached_property
    def space(self) -> Space:
        """The smallest part of the search space that is sure to hold the region."""
        self._check_start_is_in_reach()
        if not self.is_cautious:
            return self._whole
        space = boxes.narrowed(self._whole, self._step_box(), *self._frontier())
        if space is None or (space.grid is not None and not len(space.grid)):
            if self._whole.grid is not None:
                nonempty(self._whole.grid)
            noun = "candidate" if self._whole.candidates else "point"
            raise InputError(
                f"No {noun} of the search space is near enough to the trials that went "
                "well, given the safe start or `max_step`. Attach one that is known to "
                "be safe, or allow one that is nearer."
            )
        return space

    def _check_start_is_in_reach(self) -> None:
        """A suggestion that is far outside the space shows that the space has moved."""
        history, limits = self._history, self._limits
        has_moved = (history.suggested & ~history.in_reach).any()
        if has_moved and limits.given_safe.any() and not limits.safe_start:
            raise InputError(
                "The search space has moved far from every trial that is known to be "
                "safe. Move it less far at a time, or attach a safe trial inside it."
            )

    @cached_property
    def _known(self) -> np.ndarray:
        """The standing good settings that are in `space`, in the present context."""
        rows = self._track.standing[self._limits.met[self._track.standing]]
        X = self.space.with_fixed(self._history.X[rows])
        X = X[group_rows(X)[0]]
        return X[self.space.contains(X)]

    @cached_property
    def _most_risk(self) -> float:
        """In standard deviations; at 0, a limit is as likely to be broken as not."""
        history, sigmas = self._history, self._risk.sigmas
        if not (
            self._limits.are_known and self._limits.met[self._track.standing].any()
        ):
            # Nothing is known to be safe, and the least risky point is the best guess.
            return np.inf
        least = self._track.risks(self._known).min(initial=np.inf)
        if not (self._limits.safe_start or self._is_strict):
            # One trial may look for other feasible regions, but none fills a batch so.
            is_alone = not len(self._track.under_way)
            return CLEARLY if is_alone else float(np.clip(least, 0, CLEARLY))
        if len(history.tried) < _SCALED:
            return 0.0
        # Where even the good settings lack our own margin, a point must be as safe as
        # they.
        return -sigmas if self._is_strict else float(np.clip(least, -sigmas, 0))

    def _features(self, X: np.ndarray) -> np.ndarray:
        U = self._whole.unit(X)
        U[:, self._encoding.context] = 0
        return self._encoding.features(U)

    @cached_property
    def _crashes(self) -> Crashes | None:
        history, track = self._history, self._track
        rows = np.flatnonzero((track.good | track.bad) & history.in_reach)[-RECENT:]
        crashed = (history.crashed | self._limits.tripped)[rows]
        if not self.is_cautious or crashed.all() or not crashed.any():
            return None
        return Crashes(self._features(history.X[rows]), crashed)

    @cached_property
    def _hull(self) -> tuple[list[int], np.ndarray] | None:
        """The continuous inputs and their good values, if a trial must keep to them."""
        space, good = self._whole, self._good
        if not (self._limits.safe_start and len(good)) or self._margin_share(good):
            return None
        columns = [
            j
            for j, i in enumerate(space.inputs)
            if i in space.free and space.columns[i].count > 1 / _AMONG
        ]
        return (columns, space.unit(good)[:, columns]) if columns else None

    def allows(self, X: np.ndarray, U: torch.Tensor) -> np.ndarray:
        """Which points of `space` are in the region. `U` is their unit coordinates."""
        allowed = np.ones(len(X), bool)
        if self._history.goal.limits and self._most_risk < np.inf:
            risk = self._risk(U).numpy()
            allowed = risk <= self._most_risk + 1e-6
            if (doubtful := ~allowed & (risk <= 0)).any():
                keys = self._whole.keys
                allowed[doubtful] = np.isin(keys(X[doubtful]), keys(self._known))
        if self._hull is not None:
            columns, good = self._hull
            Z, core = U.numpy()[:, columns], (good + good.mean(0)) / 2
            allowed &= (beyond_hull(Z, good) < 1e-9) | (beyond_hull(Z, core) <= _AMONG)
        if self._crashes is not None:
            allowed &= self._crashes.allow(self._features(X))
        return allowed

    @property
    def setbacks(self) -> int:
        """How many bad suggestions, up to two, a cautious run has just made."""
        return self._track.setbacks if self.is_cautious else 0

    @cached_property
    def way_back(self) -> np.ndarray | None:
        """The last good setting that is still predicted to be safe, if there is one.

        One that has the full margin of safety comes first.
        """
        X = self._whole.with_fixed(self._history.X[self._track.standing])
        if not (self.is_cautious and len(X := X[self.space.contains(X)])):
            return None
        risks = self._track.risks(X)
        is_sure = risks <= -self._risk.sigmas
        X = X[is_sure] if is_sure.any() else X[risks <= 0]
        return X[-1] if len(X) else None
