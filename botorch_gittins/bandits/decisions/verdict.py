"""Whether a test has an answer, by a rule that may be read at any time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.decisions.draws import check_belief, posterior_draws
from botorch_gittins.bandits.decisions.guardrails import DOUBT, Guardrail
from botorch_gittins.bandits.decisions.reporting import standings
from botorch_gittins.bandits.inference.dispersion import MEASURED
from botorch_gittins.bandits.inference.sequential import Comparisons, compare
from botorch_gittins.utils.arguments import check_range
from botorch_gittins.utils.decision import StopDecision

# A difference does not matter below this share of the mean or, for rewards that may be
# negative, of one pull's standard deviation.
_NEGLIGIBLE = 0.01


def should_stop(
    belief: Belief, guardrails: Sequence[Guardrail] = (), *, error_rate: float = 0.05
) -> StopDecision:
    """Whether the test has an answer, and why. It may be asked as often as you like.

    It has a `winner` when one arm is shown to keep the guardrails, and to beat every
    other that may. It stops with none when the best arms are within 1%. Batches
    that are not final do not count.

    Args:
        belief: The test's belief.
        guardrails: Limits that an arm must keep within to win.
        error_rate: The greatest chance of ever naming a winner among equal arms.

    Returns:
        A decision that is true when it is time to stop, with its `winner` or None, and
        its `reason`.

    Example:
        >>> print(should_stop(belief).winner)
    """
    return Verdict(belief, guardrails, error_rate).decision()


def _lack(belief: Belief, arms: np.ndarray) -> str | None:
    """What some arms' results lack before they can be relied on."""
    if not isinstance(belief, FamilyBelief):
        return None
    fit = belief.settled()
    is_waiting = fit.finished is not fit and not (
        belief.learn and fit.finished.ledger.overall.pulls[arms].all()
    )
    if is_waiting:
        return "are still arriving. Report a batch as final."
    if belief.learn and fit.finished.estimates.dispersion.lacking > 0:
        return (
            "do not yet show how noisy they are. Give the spread of one pull, or "
            "report more batches. If they are conversions, say that the outcome is "
            "binary."
        )
    return None


class Verdict:
    """The arguments are those of `should_stop`; `label` names an arm in a reason."""

    def __init__(
        self,
        belief: Belief,
        guardrails: Sequence[Guardrail],
        error_rate: float,
        label: Callable[[Any], object] = lambda arm: arm,
    ) -> None:
        check_belief(belief)
        remedy = "It is the chance of a false winner, such as 0.05."
        check_range("error_rate", error_rate, 0, 0.5, open_low=True, remedy=remedy)
        self.belief, self.error_rate, self.label = belief, error_rate, label
        self.guardrails = guardrails
        self.fit = belief.settled() if isinstance(belief, FamilyBelief) else None
        self.draws = posterior_draws(belief)
        self.table = standings(belief, self.draws, guardrails)
        self.safety = self.table.get("chance_safe", np.ones(len(belief.arms)))
        is_open = belief.servable().numpy()
        for guardrail in guardrails:
            is_open &= ~guardrail.is_broken(error_rate)
        # An arm may be too doubtful to serve or to lead, and yet not be ruled out.
        self.contenders = np.flatnonzero(is_open)
        is_likely = (self.safety >= DOUBT) | (belief.pulls == 0).numpy()
        self.served = np.flatnonzero(is_open & is_likely)

    @cached_property
    def leader(self) -> int:
        means = self.belief.mean.numpy()
        if self.fit and self.fit.finished is not self.fit:
            total, count, *_ = self.fit.finished.conjugate
            means = total / count
        rewards = self.belief.sign * means
        return int(self.served[rewards[self.served].argmax()])

    @cached_property
    def rivals(self) -> np.ndarray:
        return self.contenders[self.contenders != self.leader]

    def _name(self, position: int) -> str:
        return f"Arm {self.label(self.belief.arms[position])!r}"

    @cached_property
    def comparisons(self) -> Comparisons:
        """Of the leader with its rivals."""
        if self.fit and self.fit.assumed.learn:
            return compare(self.fit.finished, self.leader, self.rivals)
        rewards = self.belief.sign * self.draws
        leads = rewards[:, [self.leader]] - rewards[:, self.rivals]
        noise = self.belief.noise_variance.mean().item()
        return Comparisons.of_moments(leads.mean(0), leads.var(0), noise)

    def _why_wait(self) -> str | None:
        """What the verdict lacks, whatever the results so far."""
        pulls = self.belief.pulls.numpy()[self.contenders]
        if self.belief.independent and not pulls.all():
            return f"{self._name(self.contenders[pulls.argmin()])} has no results yet."
        if not all(x.belief.pulls[self.leader] for x in self.guardrails):
            return f"{self._name(self.leader)} has no results for a guardrail yet."
        beliefs = {"The results": self.belief}
        beliefs |= {
            f"The results of guardrail {i}": x.belief
            for i, x in enumerate(self.guardrails, 1)
        }
        for subject, belief in beliefs.items():
            if lack := _lack(belief, self.contenders):
                return f"{subject} {lack}"
        if self.fit and not (information := self.comparisons.information).all():
            rival = self._name(self.rivals[information.argmin()])
            return (
                f"{rival} cannot yet be compared with the leader. That takes batches "
                "that serve both, and rewards that are not all the same."
            )
        return None

    def decision(self) -> StopDecision:
        if not len(self.served):
            reason = "Every arm breaks a guardrail. Add an arm, or loosen the limit."
            return StopDecision(False, 0.0, reason)
        leader, sure = self.leader, 1 - self.error_rate
        loss, name = float(self.table["expected_loss"][leader]), self._name(leader)
        if lack := self._why_wait():
            return StopDecision(False, loss, lack)
        if self.safety[leader] < sure:
            reason = f"{name} leads, but may break a guardrail."
            return StopDecision(False, loss, reason)
        chance = self.table["chance_best"][leader]
        # Rounded down, so that it never seems to have reached a level that it has not.
        shown = f"{min(math.floor(1000 * chance), 999) / 1000:.1%}"
        # Under drift, having been the best is not enough.
        has_drifted = bool(self.fit and self.fit.drift.any())
        if has_drifted and chance < sure:
            reason = (
                f"The arms are changing, so the best cannot yet be known. {name} leads "
                f"for now, with a chance of only {shown}."
            )
            return StopDecision(False, loss, reason)
        is_beaten = self.comparisons.beats(self.error_rate)
        if is_beaten.all():
            reason = f"{name} is best with a chance of {shown}, and is shown to win."
            return StopDecision(
                True, loss, reason + self._proviso(), self.belief.arms[leader]
            )
        if not has_drifted and self.comparisons.is_tied(self.error_rate, _NEGLIGIBLE):
            reason = f"{name} is as good as any: the best arms are too close to matter."
            return StopDecision(True, loss, reason)
        if not np.isin(left := self.rivals[~is_beaten], self.served).any():
            reason = (
                f"{name} is the best of the arms still served. {self._name(left[0])} "
                "probably breaks a guardrail, but is not shown to."
            )
        elif chance < sure:
            reason = f"{name} leads, and is best with a chance of only {shown}."
        else:
            reason = (
                f"{name} leads, with a chance of {shown}, but is not yet shown to win."
            )
        return StopDecision(False, loss, reason)

    def _proviso(self) -> str:
        """No scatter between batches can reveal users who stay for the whole test."""
        if not self.fit or self.fit.assumed.law.constant:
            return ""
        if self.fit.ledger.overall.freedom.sum() >= MEASURED:
            return ""
        return " That is if pulls are independent: if users return, give the spread."
