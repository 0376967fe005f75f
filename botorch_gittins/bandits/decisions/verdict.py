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
from botorch_gittins.bandits.decisions.guardrails import Guardrail
from botorch_gittins.bandits.decisions.reporting import standings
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
    other that may. It stops with none when no arm can beat the leader by 1%. Batches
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
        self.fit = belief.settled() if isinstance(belief, FamilyBelief) else None
        self.draws = posterior_draws(belief)
        self.table = standings(belief, self.draws, guardrails)
        self.safety = self.table.get("chance_safe", np.ones(len(belief.arms)))
        # Guardrails are read at every look too, so it takes more to rule an arm out.
        is_open = (self.safety > error_rate / 10) | (belief.pulls == 0).numpy()
        self.contenders = np.flatnonzero(is_open & belief.servable().numpy())

    @cached_property
    def leader(self) -> int:
        rewards = self.belief.sign * self.belief.mean.numpy()
        return int(self.contenders[rewards[self.contenders].argmax()])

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
        if self.fit is None:
            return None
        finished = self.fit.finished
        is_read = finished.ledger.overall.pulls[self.contenders].all()
        if not is_read or (finished is not self.fit and not self.fit.assumed.learn):
            return "Results are still arriving. Report a batch as final."
        if self.fit.assumed.learn and finished.estimates.dispersion.lacking > 0:
            return (
                "The results do not yet show how noisy they are. Give the spread of "
                "one pull, or report more batches. If they are conversions, say that "
                "the outcome is binary."
            )
        if not (information := self.comparisons.information).all():
            rival = self._name(self.rivals[information.argmin()])
            return (
                f"{rival} has no results to compare with the leader's. "
                "Serve both, and report them in the same batch."
            )
        return None

    def decision(self) -> StopDecision:
        if not len(self.contenders):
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
        if self.comparisons.beats(self.error_rate).all():
            reason = f"{name} is best with a chance of {shown}, and is shown to win."
            return StopDecision(True, loss, reason, self.belief.arms[leader])
        if (
            not has_drifted
            and self.comparisons.beats(self.error_rate, _NEGLIGIBLE).all()
        ):
            reason = (
                f"{name} is as good as any: no other can be ahead by enough to matter."
            )
            return StopDecision(True, loss, reason)
        reason = (
            f"{name} leads, and is best with a chance of only {shown}."
            if chance < sure
            else f"{name} leads, with a chance of {shown}, but is not yet shown to win."
        )
        return StopDecision(False, loss, reason)
