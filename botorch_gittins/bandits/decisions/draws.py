"""Draws of the arms' means, from which every figure of a report is made."""

from __future__ import annotations

import numpy as np

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.contextual import ContextualBelief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.inference.intervals import unpooled_draws
from botorch_gittins.bandits.inference.posterior import STATED

# Of an unfinished batch's reward, at least this share is taken to have arrived.
_ARRIVED = 0.05


def check_belief(belief: Belief, name: str = "belief") -> None:
    if not isinstance(belief, Belief):
        is_contextual = isinstance(belief, ContextualBelief)
        remedy = f" Pass `{name}.at(context)`, for one context." * is_contextual
        raise TypeError(f"`{name}` must be a Belief; got {belief!r}.{remedy}")
    belief.check_unbatched()


def posterior_draws(belief: Belief, stream: int = 0) -> np.ndarray:
    """`n x K`. The same belief and `stream` always give the same draws."""
    rng, arms = np.random.default_rng(stream), len(belief.arms)
    count = int(np.clip(4e6 / arms ** (2 - belief.independent), 8, 8000))
    return np.concatenate([belief.draws(count, rng) for _ in range(-(-200 // count))])


def present_draws(belief: Belief, stream: int) -> np.ndarray:
    """Posterior draws at the level that any trend has now reached."""
    draws = posterior_draws(belief, stream)
    if not (isinstance(belief, FamilyBelief) and belief.fit.has_periods):
        return draws
    if (trend := belief.settled().estimates.trend) is None:
        return draws
    z = np.random.default_rng(stream).standard_normal((len(draws), 1))
    return (draws + trend[0] + z * trend[1]).clip(*belief.law.support)


def interval_draws(belief: Belief, posterior: np.ndarray) -> np.ndarray:
    """Those of each arm's own finished results, unless a stated prior holds."""
    if not (isinstance(belief, FamilyBelief) and belief.learn):
        return posterior
    fit, rng = belief.settled().finished, np.random.default_rng(0)
    found, is_waiting = fit.estimates, belief.pulls.numpy() > 0
    is_stated = belief.trust == STATED and fit.conjugate.pooled is None
    if is_stated and found.dispersion.lacking <= 0:
        own = posterior
    else:
        own = unpooled_draws(fit, len(posterior), rng)
    arrived = np.where(is_waiting, rng.uniform(_ARRIVED, 1, posterior.shape), 1)
    draws = np.where(found.weight > 0, own, posterior / arrived)
    return draws.clip(*belief.law.support)
