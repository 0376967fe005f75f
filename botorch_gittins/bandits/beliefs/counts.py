"""Beliefs about arms that pay a count, such as orders or page views a visitor."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import check_whole
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.inference.dispersion import Overdispersion
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.index.poisson import gamma_index
from botorch_gittins.utils.arguments import Numbers


class GammaBelief(FamilyBelief):
    """Gamma posteriors, for rewards whose variance is in proportion to their mean."""

    law = NoiseLaw(linear=1)

    def gittins_index(
        self, *, discount: Numbers | None = None, horizon: Numbers | None = None
    ) -> Tensor:
        moments = self.mean, self.variance, self.noise_variance
        return gamma_index(*moments, discount=discount, horizon=horizon)

    def sample(self, rng: np.random.Generator) -> Tensor:
        scale = self.variance / self.mean
        return scale * torch.from_numpy(rng.standard_gamma((self.mean / scale).numpy()))


class CountBelief(GammaBelief):
    """Poisson counts. If they scatter more than Poisson counts do, that is learnt.

    The arguments are those of `FamilyBelief`.
    """

    kind, overdispersion = "counts", Overdispersion(chance=0.5, size=30)

    def check_rewards(self, totals: Tensor, pulls: Tensor) -> Tensor:
        check_whole(
            "reward", totals, "It counts events. For amounts, use a `RevenueBelief`."
        )
        return totals.round()

    def draw_totals(
        self, means: Tensor, arms: Tensor, pulls: int, rng: np.random.Generator
    ) -> Tensor:
        return torch.from_numpy(
            rng.poisson(pulls * means.gather(-1, arms).numpy())
        ).double()
