"""A belief about arms whose rewards depend on who is served."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.record import Record
from botorch_gittins.bandits.inference.features import (
    MOST_LABELS,
    Context,
    Features,
    labels,
    read_context,
)
from botorch_gittins.bandits.inference.pooling import START, Rows, SharedLinearModel
from botorch_gittins.utils.arguments import Numbers, check_range
from botorch_gittins.utils.rows import thinned

# The model is learnt anew each time that its results have grown by this factor, from
# this many of the latest at most.
_GROWTH, _MOST_RESULTS = 1.25, 50_000
# So many successes, and failures, show their own rate.
_MANY = 10
MOST_ARMS, _MOST_VALUES = 500, 256


class ContextualPull(NamedTuple):
    arm: int
    context: Context
    reward: float
    pulls: float
    noise_variance: float | None


def _are_successes(reward: Any, pulls: Any) -> bool:
    return bool(np.all((reward % 1 == 0) & (reward >= 0) & (reward <= pulls)))


class InContext(Belief):
    """The arms as they are in one context. It is for choosing, and learns nothing."""

    posterior = ("_mean", "_variance", "noise_variance", "relevance")

    def __init__(
        self,
        record: ContextualBelief,
        context: Context,
        moments: np.ndarray,
        widening: np.ndarray | float = 1.0,
    ) -> None:
        super().__init__(record.arms)
        self._results_so_far, self._context = record.results, context
        self._widening = widening
        self.pulls, self.totals = record.pulls, record.totals
        self.pending, self.retired = record.pending, record.retired
        self._assigned = record._assigned
        self._mean, self._variance, self.noise_variance, self.relevance = (
            torch.from_numpy(moments)
        )

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def variance(self) -> Tensor:
        return self._variance

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """With the noise of this context, where that differs from the others'."""
        error = super().draws(count, rng) - self.estimate
        return self.estimate + np.sqrt(self._widening) * error

    def exposure(self) -> tuple[np.ndarray, float]:
        pulls = np.zeros(len(self.arms))
        for result in self._results_so_far:
            pulls[result.arm] += result.pulls * (result.context == self._context)
        return pulls, 0.0

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Any = None
    ) -> Tensor:
        """What a pull teaches serves only the share of visitors that are like this."""
        if horizon is not None:
            return super().gittins_index(horizon=1 + (horizon - 1) * self.relevance)
        gamma = torch.as_tensor(discount, dtype=torch.float64)
        future = gamma / (1 - gamma) * self.relevance
        return super().gittins_index(discount=future / (1 + future))

    def _condition(self, pulls: Tensor, totals: Tensor) -> None:
        gain = self._variance / (self.noise_variance + pulls * self._variance)
        self._mean = self._mean + gain * (totals - pulls * self._mean)
        self._variance = gain * self.noise_variance

    def update(self, *_: Any, **__: Any) -> None:
        raise TypeError("Update the `ContextualBelief` itself, with `context`.")


class ContextualBelief(Record):
    """Arms whose means depend on features or segments, and which pool across them.

    It learns how much contexts differ, how much of that is the same for every arm, and
    the noise. Successes have the binomial's noise, and other rewards are taken to be
    roughly Gaussian.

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
            (self._is_flat and result.reward != result.pulls * self._level)
            or (self._is_binary and not _are_successes(result.reward, result.pulls))
            or (
                len(known) < MOST_LABELS
                and not known.keys() >= set(labels(result.context))
            )
        )

    def _binomial(self, rate: np.ndarray) -> np.ndarray:
        """One pull's variance. A linear model's rates are rough near 0 and 1."""
        rate = rate.clip(self._level / 4, 1 - (1 - self._level) / 4)
        return rate * (1 - rate)

    def _weighted(self, rows: Rows, model: SharedLinearModel | None) -> Rows:
        """Successes have the noise of their own rate if they are many, and else of the
        one that `model` predicts: a step of Fisher scoring."""
        if not self._has_totals:
            return rows
        own = self._level + self._sd * rows.y
        noise = own * (1 - own)
        predicted = self._level + self._sd * (model.predict(rows) if model else 0 * own)
        noise = np.where(rows.pulls * noise >= _MANY, noise, self._binomial(predicted))
        is_stated = ~np.isnan(rows.noise)
        return rows._replace(noise=np.where(is_stated, rows.noise, noise / self._sd**2))

    def _absorb(self, results: list[ContextualPull]) -> None:
        self._model.absorb(self._weighted(self._rows_of(results), self._unweighted))

    def _rows_of(self, results: list[ContextualPull]) -> Rows:
        arm, contexts, *numbers = zip(*results, strict=True)
        reward, pulls, noise = np.array(numbers, float)
        y = (reward / pulls - self._level) / self._sd
        return Rows(
            np.array(arm), self._features(contexts), y, pulls, noise / self._sd**2
        )

    def rebuild(self, steps: int = 0) -> None:
        """Make the model from `results`, after improving `variances` by some steps."""
        early, late = self.results[: self.fitted], self.results[self.fitted :]
        self._features = Features([result.context for result in early])
        reward, pulls, noise = np.array([result[2:] for result in early], float).T
        self._level = reward.sum() / pulls.sum()
        squares = pulls * (reward / pulls - self._level) ** 2
        spread = np.where(np.isnan(noise), squares, noise).mean()
        self._is_flat = spread <= 1e-24 * self._level**2
        self._sd = abs(self._level) or 1.0 if self._is_flat else math.sqrt(spread)
        self._is_binary = 0 < self._level < 1 and _are_successes(reward, pulls)
        # Single pulls choose arms better with one learnt noise, and totals cannot show
        # it.
        self._has_totals = self._is_binary and bool((pulls > 1).any())
        if self._has_totals:
            self._is_flat, self._sd = False, math.sqrt(self._level * (1 - self._level))
        rows = self._rows_of(early)
        self._visitors = rows.features[thinned(len(early), 64)]

        def solved(rows: Rows) -> SharedLinearModel:
            block = self._features.block
            return SharedLinearModel(rows, len(self.arms), block, self.variances)

        for _ in range(steps):
            self.variances = solved(self._weighted(rows, None)).improved
        self._unweighted = (
            solved(self._weighted(rows, None)) if self._has_totals else None
        )
        self._model = solved(self._weighted(rows, self._unweighted))
        if late:
            self._absorb(late)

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
        if not self.results:
            return InContext(self, values, np.array([0 * ones, ones, ones, ones]))
        x, model = self._features([values])[0], self._model
        pull = model.covariance @ x
        variance = (pull @ x).clip(1e-300)
        # The mean square of what a change here implies for other visitors.
        relevance = ((pull @ self._visitors.T / variance[:, None]) ** 2).mean(-1)
        mean = self._level + self._sd * model.weights @ x
        noise = self._sd**2 * model.noise * ones
        true_noise = self._binomial(mean) if self._is_binary else noise
        noise = true_noise if self._has_totals else noise
        moments = [mean, self._sd**2 * variance, noise, relevance.clip(0, 1)]
        return InContext(self, values, np.array(moments), true_noise / noise)
