"""Draws of the arms' means, from which every figure of a report is made."""

from __future__ import annotations

import numpy as np

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.contextual import ContextualBelief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.inference.intervals import unpooled_draws
from botorch_gittins.bandits.inference.posterior import STATED, Posterior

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


def _own_draws(
    fit: Posterior, posterior: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Those of each arm's own results, unless a stated prior holds."""
    is_stated = fit.assumed.trust == STATED and fit.conjugate.pooled is None
    if is_stated and fit.estimates.dispersion.lacking <= 0:
        return posterior
    return unpooled_draws(fit, len(posterior), rng)


def interval_draws(belief: Belief, posterior: np.ndarray) -> np.ndarray:
    """Those of each arm's own finished results."""
    if not (isinstance(belief, FamilyBelief) and belief.learn):
        return posterior
    fit, rng = belief.settled().finished, np.random.default_rng(0)
    if belief.is_view and not belief.pulls.any():
        # Other segments show how the arms compare, but not this one's level.
        z, law = rng.standard_normal((len(posterior), 1)), belief.law
        if law.constant:
            return posterior + z * belief.noise_variance.mean().sqrt().item()
        return law.inverse_link(law.link(law.inside(posterior, belief.estimate)) + z)
    own, is_waiting = _own_draws(fit, posterior, rng), belief.pulls.numpy() > 0
    arrived = np.where(is_waiting, rng.uniform(_ARRIVED, 1, posterior.shape), 1)
    draws = np.where(fit.estimates.weight > 0, own, posterior / arrived)
    return draws.clip(*belief.law.support)


def guardrail_draws(belief: Belief, stream: int, at_present: bool) -> np.ndarray:
    """Those of each arm's own results, so that none is excused by the others.

    If `at_present`, they are at the level that any trend has now reached.
    """
    draws = posterior_draws(belief, stream)
    if not (isinstance(belief, FamilyBelief) and belief.learn):
        return draws
    fit, rng = belief.settled(), np.random.default_rng(stream)
    found = fit.estimates
    if found.dispersion.lacking <= 0:
        draws = np.where(found.weight > 0, _own_draws(fit, draws, rng), draws)
    if at_present and found.trend is not None:
        shift, error = found.trend
        draws = draws + shift + error * rng.standard_normal((len(draws), 1))
    return draws.clip(*belief.law.support)
