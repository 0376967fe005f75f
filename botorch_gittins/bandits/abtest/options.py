"""The options of `bandit_strategy`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from botorch_gittins.bandits import FamilyBelief
from botorch_gittins.data.options import RewardOptions
from botorch_gittins.utils.arguments import as_tensors, check_range


@dataclass(frozen=True, kw_only=True)
class BanditOptions(RewardOptions):
    """The options of `bandit_strategy`."""

    outcome: str
    prior: Sequence[float] | None = None
    floor: float | None = None
    control_floor: float | None = None

    def check(self) -> None:
        super().check()
        kinds = ["binary", *(kind for kind in FamilyBelief.kinds if kind != "beta")]
        if self.outcome not in kinds:
            raise ValueError(f"`outcome` must be one of {kinds}; got {self.outcome!r}.")
        for name in ("floor", "control_floor"):
            check_range(name, getattr(self, name) or 0, 0, 1, remedy="It is a share.")
        binary = self.outcome == "binary"
        if self.outcome != "gaussian" and self.noise_variance is not None:
            raise ValueError(
                f"`noise_variance={self.noise_variance}` has no meaning for "
                f'{self.outcome} outcomes. Leave it out, or pass `outcome="gaussian"`.'
            )
        if self.prior is not None:
            (prior,), _ = as_tensors(prior=self.prior)
            form = "Give (alpha, beta)." if binary else "Give (mean, variance)."
            if prior.shape != (2,):
                raise ValueError(
                    f"`prior` must be two numbers; got {self.prior!r}. {form}"
                )
            check_range("prior", prior, remedy=form)
            check_range(
                "prior", prior[0 if binary else 1 :], 0, open_low=True, remedy=form
            )
            object.__setattr__(self, "prior", prior.tolist())
