"""Where the next trial may be. Nothing widens this to fill a request."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch

from botorch_gittins.acquisition.outcomes import Risk
from botorch_gittins.data.trial import Status
from botorch_gittins.optimiser import boxes
from botorch_gittins.optimiser.crashes import Crashes
from botorch_gittins.optimiser.evidence import Evidence
from botorch_gittins.space.sampling import nonempty
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError
from botorch_gittins.utils.rows import group_rows

# Crashes are remembered, and a setting to go back to is sought, over this many trials.
_RECENT = 200
# The shares of the usual margin that the trials of a batch may go beyond the good ones.
# Were they all to go the whole way, they could all crash together.
_VENTURES = (1.0, 0.25, 0.0)
# A limit's model has no scale until it has seen this many settings.
_SCALED = 3


class Region:
    """The points that the space, `max_step`, past crashes and the limits all allow.

    A *good* trial neither failed nor broke a limit. The *anchor* is the last of them:
    the setting in use, from which steps are measured and to which a run can go back.

    Args:
        evidence: The history, its models and its limits.
        space: The search space, with any context fixed.
        planned: Points suggested that the history does not have yet.
        max_step: How far some parameters may move.
        risk: How near points are to breaking a limit.
    """

    def __init__(
        self,
        evidence: Evidence,
        space: Space,
        planned: np.ndarray,
        max_step: Mapping[str, float],
        risk: Risk,
    ) -> None:
        self._history, self._limits = evidence.history, evidence.limits
        self._encoding, self._whole = evidence.models.encoding, space
        self._planned, self._max_step, self._risk = planned, max_step, risk
        self.is_cautious = bool(max_step) or self._limits.safe_start

    def _risks(self, X: np.ndarray) -> np.ndarray:
        if not (self._limits.are_known and len(X)):
            return np.full(len(X), -np.inf)
        return self._risk(torch.from_numpy(self._whole.unit(X))).numpy()

    @cached_property
    def _bad(self) -> np.ndarray:
        return self._history.crashed | (self._limits.broken & self._history.counted)

    @cached_property
    def _good(self) -> np.ndarray:
        """A suggestion that is still running may never have been put to use."""
        history = self._history
        in_use = (history.status != Status.RUNNING) | ~history.suggested
        in_use[list(history.goal.baseline[:1])] = True
        return in_use & history.counted & ~self._bad & np.isfinite(history.X).all(-1)

    @cached_property
    def _standing(self) -> np.ndarray:
        """The latest good trials, in order, but for those since shown to be bad.

        Free history comes first, as it is older than anything that was run.
        """
        history, rows = self._history, self._good.nonzero()[0]
        rows = rows[np.argsort(~history.free[rows], kind="stable")][-_RECENT:]
        bad = self._bad.nonzero()[0][-_RECENT:]
        same = (history.X[rows, None] == history.X[bad]).all(-1)
        relapses = (same & (rows[:, None] < bad)).sum(-1)
        is_unsafe = self._risks(history.X[rows]) > self._risk.sigmas
        return rows[(relapses < 2) & ~(is_unsafe & history.in_reach[rows])]

    @cached_property
    def _under_way(self) -> np.ndarray:
        """The points that have been suggested since the last trial that ended."""
        history = self._history
        ended = (history.status != Status.RUNNING) & ~history.free
        rows = np.arange(np.flatnonzero(ended).max(initial=-1) + 1, len(ended))
        rows = rows[(history.status[rows] == Status.RUNNING) & ~self._good[rows]]
        return np.vstack([history.X[rows], self._planned])

    @cached_property
    def _ran(self) -> np.ndarray:
        history = self._history
        ran = (self._good | self._bad) & np.isfinite(history.X).all(-1)
        return np.flatnonzero(
            ran & ~history.free if (ran & ~history.free).any() else ran
        )

    def _steps(self) -> boxes.Box:
        """Within a step of the anchor, and of what has been set near it since."""
        history, space = self._history, self._whole
        boxes.check_steps(space, self._max_step)
        anchors = self._standing if len(self._standing) else self._ran
        later = np.vstack([history.X[self._ran[-1:]], self._under_way])
        X = np.vstack([history.X[anchors], later[::-1][: 0 if len(anchors) else 1]])
        box, names = {}, list(space.parameters)
        for name, step in self._max_step.items():
            i = names.index(name)
            # A parameter keeps its value while its branch is not in use.
            before, since = (x[space.active(x)[:, i], i] for x in (X, later))
            if len(before) and name not in space.fixed:
                since = since[abs(since - before[-1]) <= step * (1 + 1e-9)]
                x = np.r_[before[-1], since]
                box[name] = boxes.within_step(name, space.parameters[name], x, step)
        return box

    def _frontier(self) -> list[boxes.Box]:
        """Not far beyond the good trials, and less far the more are already there."""
        history, space = self._history, self._whole
        good = history.X[self._good & self._limits.met & history.in_reach]
        if not len(good):
            return []
        low, high, X = good.min(0), good.max(0), self._under_way
        ordered = [i for i in space.free if space.columns[i].ordered]
        beyond = ((low > X) | (high < X))[:, ordered].any(-1).sum()
        share = _VENTURES[min(beyond, len(_VENTURES) - 1)]
        # The first step from where the run began, or from the anchor, is always open.
        given = history.X[self._limits.given_safe & history.in_reach]
        anchor = history.X[self._standing[-1:]]
        found = []
        if self._limits.safe_start:
            is_unread = not self._limits.met[self._standing[-1:]].all()
            starts = np.vstack([given, anchor[:is_unread]])
            # While the models are blind, only a coarse grid's next level is added.
            limited = min(share, 0.01) if history.result_count < _SCALED else share
            found.append(boxes.around_safe(space, good, starts, limited))
        if share < 1 and not space.candidates:
            X = np.vstack([good, anchor])
            found.append(boxes.part_of_a_step(space, X, self._max_step, share))
        return found

    @cached_property
    def space(self) -> Space:
        """The smallest part of the search space that is sure to hold the region."""
        self._check_start_is_in_reach()
        if not self.is_cautious:
            return self._whole
        space = boxes.narrowed(self._whole, self._steps(), *self._frontier())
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
        rows = self._standing[self._limits.met[self._standing]]
        X = self.space.with_fixed(self._history.X[rows])
        X = X[group_rows(X)[0]]
        return X[self.space.contains(X)]

    @cached_property
    def _most_risk(self) -> float:
        """In standard deviations; at 0, a limit is as likely to be broken as not."""
        history, sigmas = self._history, self._risk.sigmas
        if not (self._limits.are_known and self._limits.met[self._standing].any()):
            # Nothing is known to be safe, and the least risky point is the best guess.
            return np.inf
        if not self._limits.safe_start:
            return sigmas
        if len(history.tried) < _SCALED:
            return 0.0
        # Where even the good settings lack the margin, a point must be as safe as they.
        return float(np.clip(self._risks(self._known).min(initial=0), -sigmas, 0))

    def _features(self, X: np.ndarray) -> np.ndarray:
        U = self._whole.unit(X)
        U[:, self._encoding.context] = 0
        return self._encoding.features(U)

    @cached_property
    def _crashes(self) -> Crashes | None:
        history = self._history
        rows = np.flatnonzero((self._good | self._bad) & history.in_reach)[-_RECENT:]
        crashed = history.crashed[rows]
        if not self.is_cautious or crashed.all() or not crashed.any():
            return None
        return Crashes(self._features(history.X[rows]), crashed)

    def allows(self, X: np.ndarray, U: torch.Tensor) -> np.ndarray:
        """Which points of `space` are in the region. `U` is their unit coordinates."""
        allowed = np.ones(len(X), bool)
        if self._history.goal.limits and self._most_risk < np.inf:
            risk = self._risk(U).numpy()
            allowed = risk <= self._most_risk + 1e-6
            if (doubtful := ~allowed & (risk <= 0)).any():
                keys = self._whole.keys
                allowed[doubtful] = np.isin(keys(X[doubtful]), keys(self._known))
        if self._crashes is not None:
            allowed &= self._crashes.allow(self._features(X))
        return allowed

    @property
    def setbacks(self) -> int:
        """How many of the last two trials were bad ones of ours, counting back."""
        if not self.is_cautious or len(self._under_way):
            return 0
        bad = self._bad & self._history.suggested
        return int(bad[self._ran[-2:]][::-1].cumprod().sum())

    @cached_property
    def way_back(self) -> np.ndarray | None:
        """The last good setting that is still predicted to be safe, if there is one.

        One that has the full margin of safety comes first.
        """
        X = self._whole.with_fixed(self._history.X[self._standing])
        if not (self.is_cautious and len(X := X[self.space.contains(X)])):
            return None
        risks = self._risks(X)
        is_sure = risks <= -self._risk.sigmas
        X = X[is_sure] if is_sure.any() else X[risks <= 0]
        return X[-1] if len(X) else None
