"""The adapter for A/B tests: independent arms, with no model of the parameters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from ax.exceptions.core import DataRequiredError, UnsupportedError
from ax.generators.base import Generator

from botorch_gittins.ax.base import Batch, Request, StrategyAdapter
from botorch_gittins.ax.beliefs import Result, binary_belief, gaussian_belief
from botorch_gittins.ax.goal import reported_sign
from botorch_gittins.ax.options import BanditOptions
from botorch_gittins.ax.space import read_space
from botorch_gittins.bandits import Belief, Gittins, batch_weights
from botorch_gittins.optimiser.context import in_context
from botorch_gittins.optimiser.history import History, Status
from botorch_gittins.space.sampling import nonempty
from botorch_gittins.space.space import Point, Space

MAX_ARMS = 100_000
# Without a prior, this many arms are tried to find the outcomes' scale.
_OPENING_ARMS = 5


class BanditGenerator(Generator):
    """Holds the options of a `bandit_strategy`."""

    can_predict = can_model_in_sample = False

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options


def _list_arms(space: Space) -> np.ndarray:
    if space.size == math.inf:
        endless = {n: p for n, p in space.parameters.items() if p.count == math.inf}
        raise UnsupportedError(
            f"`bandit_strategy` needs a finite set of arms, and cannot list {endless}. "
            "Use choice parameters, or `gittins_strategy`."
        )
    if space.size > MAX_ARMS:
        raise UnsupportedError(
            f"The search space has {space.size:,} arms, and `bandit_strategy` takes at "
            f"most {MAX_ARMS:,}. Use `gittins_strategy`, which learns across arms."
        )
    return nonempty(space.listed())


class BanditAdapter(StrategyAdapter):
    """Rebuilds a belief from the experiment, and plays the Gittins policy on it."""

    options_class = BanditOptions

    def _evidence(self, request: Request) -> tuple[Space, np.ndarray, Belief, int]:
        """The space, its arms, the belief, and the samples that a pull stands for."""
        if request.search_space or request.config:
            raise UnsupportedError(
                "`gen` takes no `search_space` or `optimization_config` with this "
                "strategy. Set them on the experiment."
            )
        if self.goal.limits:
            raise UnsupportedError(
                "`bandit_strategy` does not support outcome constraints; got "
                f"{self.goal.limits}. Use `gittins_strategy`, which does."
            )
        whole = read_space(self.experiment.search_space)
        space = in_context(History(whole, self.trials), request.context)
        arms, trials = _list_arms(space), [*self.trials, *request.planned]
        positions = {key: i for i, key in enumerate(space.keys(arms).tolist())}
        keys = space.keys(space.encode([trial.point for trial in trials])).tolist()
        played = [
            (positions[k], t)
            for k, t in zip(keys, trials, strict=True)
            if k in positions
        ]
        rows, results = [], []
        for row, trial in played:
            if trial.status != Status.RUNNING and (reward := self.goal.reward(trial)):
                rows.append(row)
                results.append(Result(trial.number, trial.pulls, *reward))
        build = binary_belief if self.options.outcome == "binary" else gaussian_belief
        belief = build(len(arms), rows, results, self.options, self.goal)
        # A pull that reports the mean of many samples weighs as that many.
        pulls = max(1, sum(result.pulls for result in results))
        samples = max(1, round(belief.pulls.sum().item() / pulls))
        for row, trial in played:
            if trial.status == Status.RUNNING:
                belief.add_pending(row, samples * trial.pulls)
        return space, arms, belief, samples

    def batch(self, n: int, request: Request) -> Batch:
        space, arms, belief, samples = self._evidence(request)
        options, trials = self.options, [*self.trials, *request.planned]
        options.check_room(trials)
        horizon = options.horizon(
            sum(t.pulls for t in trials if not t.status.is_refunded)
        )
        rng = np.random.default_rng([options.seed, sum(t.pulls for t in trials)])
        opening = min(len(arms), _OPENING_ARMS) if options.needs_scale else 0
        if (belief.pulls > 0).sum() < opening:
            counts = self._opening(belief, n, rng)
            notes: list[dict[str, Any]] = [{"horizon": horizon}]
        else:
            if horizon is None:
                policy = Gittins(
                    discount=min(options.discount ** (1 / samples), 1 - 1e-9)
                )
            else:
                policy = Gittins(
                    horizon=belief.clock.item() + min(samples * horizon, 1e9)
                )
            counts = self._allocate(belief, policy, n, samples, rng)
            notes = self._explain(belief, policy, counts, horizon)
        points = [space.decode(x) for x in arms[counts > 0]]
        return Batch(points, counts[counts > 0].astype(int).tolist(), notes)

    def _opening(
        self, belief: Belief, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Equal shares, with any remainder going to the least pulled arms."""
        load = (belief.pulls + belief.pending).numpy()
        share, extra = divmod(size, len(load))
        return share + (np.argsort(np.argsort(load + rng.random(len(load)))) < extra)

    def _allocate(
        self,
        belief: Belief,
        policy: Gittins,
        size: int,
        samples: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        if size == 1:
            return np.bincount(
                [policy.choose(belief, seed=rng)], minlength=len(belief.arms)
            )
        shares = batch_weights(
            belief,
            samples * size,
            discount=policy.discount,
            horizon=policy.horizon,
        )
        # Systematic rounding keeps both the total and each arm's expected share.
        edges = shares.cumsum(0).numpy() / shares.cumsum(0)[-1].item()
        return np.diff(np.floor(edges * size + rng.random()), prepend=0)

    def _explain(
        self, belief: Belief, policy: Gittins, counts: np.ndarray, horizon: int | None
    ) -> list[dict[str, Any]]:
        """The mean and bonus of each chosen arm, in the user's units."""
        sign = reported_sign(self.goal)
        belief = belief.anticipate(belief.pending)
        means = belief.mean.numpy()[counts > 0]
        bonuses = policy.scores(belief).numpy()[counts > 0] - means
        # A binary outcome that is minimised is modelled as its complement.
        offset = 1.0 if self.options.outcome == "binary" and sign < 0 else 0.0
        return [
            {"horizon": horizon, "mean": offset + sign * mean, "bonus": sign * bonus}
            for mean, bonus in zip(means.tolist(), bonuses.tolist(), strict=True)
        ]

    def recommendation(self, context: Point | None) -> Point:
        space, arms, belief, _ = self._evidence(Request(context))
        if not belief.pulls.any():
            raise DataRequiredError(
                "Complete a trial that reports the objective first."
            )
        best = belief.mean.masked_fill(belief.pulls == 0, -math.inf).argmax()
        return space.decode(arms[int(best)])
