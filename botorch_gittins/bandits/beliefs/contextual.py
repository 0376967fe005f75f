"""A belief about arms whose rewards depend on who is served."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.in_context import InContext
from botorch_gittins.bandits.beliefs.record import Record
from botorch_gittins.bandits.inference.features import (
    MOST_LABELS,
    Context,
    Features,
    labels,
    read_context,
)
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.inference.pooling import (
    START,
    Link,
    Rows,
    SharedLinearModel,
)
from botorch_gittins.utils.arguments import Numbers, check_range
from botorch_gittins.utils.rows import thinned

# The model is learnt anew each time that its results have grown by this factor, from
# this many of the latest at most.
_GROWTH, _MOST_RESULTS = 1.25, 50_000
_BINARY, _GAUSSIAN = NoiseLaw(linear=1, square=-1), NoiseLaw(constant=1)
_SCORING_STEPS = 2
# On the scale of a logarithm, the prior variances are in units of the square of this.
_UNIT = 1.0
MOST_ARMS, _MOST_VALUES = 500, 256


class ContextualPull(NamedTuple):
    arm: int
    context: Context
    reward: float
    pulls: float
    noise_variance: float | None


def _are_successes(reward: Any, pulls: Any) -> bool:
    return bool(np.all((reward % 1 == 0) & (reward >= 0) & (reward <= pulls)))


class ContextualBelief(Record):
    """Arms whose means depend on features or segments, and which pool across them.

    It learns how much contexts differ, how much of that is the same for every arm, and
    the noise. Totals of successes have a logistic model, and other rewards are taken to
    be roughly Gaussian.

    Args:
        arms: The number of arms, or their names.

    Example:
        >>> belief = ContextualBelief(["red", "blue"])
        >>> belief.update("red", 1, context={"country": "NZ", "age": 31})
        >>> arm = Gittins(horizon=1000).choose(belief.at({"country": "AU", "age": 40}))
    """

    def __init__(self, arms: int | Iterable[Arm]) -> None:
        super().__init__(arms)
        remedy = "Describe the arms by parameters, and use `gittins_strategy`."
        check_range("the number of arms", len(self.arms), 1, MOST_ARMS, remedy=remedy)
        self.results: list[ContextualPull] = []
        # How many of the results the model was learnt from, and what was learnt.
        self.fitted, self.variances = 0, START
        # The family of the rewards; found from them unless it is set.
        self.law: NoiseLaw | None = None

    def _read(self, context: Any, like: Context | None = None) -> Context:
        values = read_context(context)
        remedy = "Reduce them first, as by principal components."
        check_range("len(context)", len(values), 1, _MOST_VALUES, remedy=remedy)
        like = self.results[0].context if self.results else like or values
        kinds = [{k: isinstance(x, str) for k, x in c.items()} for c in (values, like)]
        if kinds[0] != kinds[1]:
            odd = sorted({name for name, _ in kinds[0].items() ^ kinds[1].items()})
            raise ValueError(
                f"`context` differs from the first one in {odd}. Give every context "
                "the same names, each always a number or always a string."
            )
        return values

    def update(
        self,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        *,
        context: Any,
        pulls: Numbers = 1,
        noise_variance: Numbers | None = None,
    ) -> None:
        """Learn from rewards. The other arguments are those of `FamilyBelief.update`.

        Args:
            context: A segment's name, a list of values or a mapping of them. Strings
                are categories. With a list of arms, a list or a DataFrame of contexts.
        """
        arms, counts, totals = self._results(arm, reward, pulls)
        if isinstance(arm, str | int | np.generic) or isinstance(context, str | dict):
            given = [context] * len(arms)
        else:
            given = (
                context.to_dict("records")
                if hasattr(context, "columns")
                else list(context)
            )
        if len(given) != len(arms):
            raise ValueError(
                f"`context` has {len(given)} entries and `arm` has {len(arms)}. Give "
                "one context for each name."
            )
        first = self._read(given[0]) if given else None
        noise = np.broadcast_to(np.array(noise_variance, float), len(arms))
        check_range("noise_variance", torch.tensor(noise[~np.isnan(noise)]), 0)
        rows = zip(
            arms.tolist(),
            given,
            totals.tolist(),
            counts.tolist(),
            noise.tolist(),
            strict=True,
        )
        new = [
            ContextualPull(k, self._read(x, first), total, n, v if v > 0 else None)
            for k, x, total, n, v in rows
        ]
        self._take([result for result in new if result.pulls])
        sums = counts.new_zeros(2, len(self.arms))
        self._tally(*sums.index_add_(1, arms, torch.stack([counts, totals])))

    def _take(self, new: list[ContextualPull]) -> None:
        self.results += new
        if not new:
            return
        if len(self.results) < _GROWTH * self.fitted and not any(
            map(self._is_novel, new)
        ):
            return self._absorb(new)
        steps = 8 if len(self.results) > 2 * self.fitted else 2
        self.results = self.results[-_MOST_RESULTS:]
        self.fitted = len(self.results)
        self.rebuild(steps)

    def _is_novel(self, result: ContextualPull) -> bool:
        """Whether it has a new kind of reward, or a label with no feature."""
        known = self._features.labels
        return (
            (self._is_flat and result.reward != result.pulls * self._link.level)
            or (
                self._link.law is _BINARY
                and not _are_successes(result.reward, result.pulls)
            )
            or (
                len(known) < MOST_LABELS
                and not known.keys() >= set(labels(result.context))
            )
        )

    def _rows_of(self, results: list[ContextualPull]) -> Rows:
        arm, contexts, *numbers = zip(*results, strict=True)
        reward, pulls, noise = np.array(numbers, float)
        return Rows(
            np.array(arm), self._features(contexts), reward / pulls, pulls, noise
        )

    def _absorb(self, results: list[ContextualPull]) -> None:
        rows = self._rows_of(results)
        self._model.absorb(self._link.first_step(rows, self._model.predict(rows)))

    def _link_of(self, rows: Rows) -> Link:
        level = np.average(rows.y, weights=rows.pulls)
        squares = rows.pulls * (rows.y - level) ** 2
        spread = np.where(np.isnan(rows.noise), squares, rows.noise).mean()
        self._is_flat = spread <= 1e-24 * level**2
        self._is_binary = _are_successes((rows.y * rows.pulls).round(6), rows.pulls)
        # On single pulls, a linear model chooses arms better than a logistic one.
        has_totals = (rows.pulls > 1).any()
        law = self.law or (_BINARY if self._is_binary else _GAUSSIAN)
        if has_totals and not law.constant and law.support[0] < level < law.support[1]:
            self._is_flat = False
            return Link(law, level, _UNIT)
        return Link(
            _GAUSSIAN, level, abs(level) or 1.0 if self._is_flat else math.sqrt(spread)
        )

    def rebuild(self, steps: int = 0) -> None:
        """Make the model from `results`, after improving `variances` by some steps."""
        early, late = self.results[: self.fitted], self.results[self.fitted :]
        self._features = Features([result.context for result in early])
        rows = self._rows_of(early)
        self._link, self._visitors = (
            self._link_of(rows),
            rows.features[thinned(len(early), 64)],
        )
        solve = partial(
            SharedLinearModel, arms=len(self.arms), block=self._features.block
        )
        working = start = self._link.first_step(rows, 0 * rows.y)
        for _ in range(steps):
            model = solve(working, variances=self.variances)
            self.variances = model.improved
            if not self._link.law.constant:
                self.variances[-1] = max(1, self.variances[-1])
            working = self._link.working(rows, model.predict(rows))
        # From the start again, so that a saved belief gives the same model.
        self._model = solve(start, variances=self.variances)
        for _ in range(0 if self._link.law.constant else _SCORING_STEPS):
            working = self._link.working(rows, self._model.predict(rows))
            self._model = solve(working, variances=self.variances)
        if late:
            self._absorb(late)

    def _pulls_in(self, context: Context) -> np.ndarray:
        pulls = np.zeros(len(self.arms))
        for result in self.results:
            pulls[result.arm] += result.pulls * (result.context == context)
        return pulls

    def add_arm(self, arm: Arm) -> None:
        """Add an arm, which starts as an average one; or bring back a retired one."""
        if arm in self.arms:
            return super().add_arm(arm)
        self._append(arm)
        if self.results:
            self.rebuild()

    def at(self, context: Any) -> Belief:
        """The belief about the arms in one context, for any policy to choose from."""
        values, ones = self._read(context), np.ones(len(self.arms))
        here = partial(self._pulls_in, values)
        if not self.results:
            return InContext(self, np.array([0 * ones, ones, ones, ones]), here)
        x, model = self._features([values])[0], self._model
        pull = model.covariance @ x
        variance = (pull @ x).clip(1e-300)
        # The mean square of what a change here implies for other visitors.
        relevance = ((pull @ self._visitors.T / variance[:, None]) ** 2).mean(-1)
        moments = self._link.moments(model.weights @ x, variance, model.noise)
        view = InContext(self, np.array([*moments, relevance.clip(0, 1)]), here)
        is_linear = self._link.law.constant and self.law is None
        if self._is_binary and is_linear and not self._is_flat:
            level = self._link.level
            rate = moments[0].clip(level / 4, 1 - (1 - level) / 4)
            view.widening = _BINARY(rate) / moments[2]
        return view
