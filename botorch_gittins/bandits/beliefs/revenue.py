"""Beliefs about arms that pay an amount which is mostly zero, and skewed."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.beliefs.counts import GammaBelief
from botorch_gittins.bandits.inference.cells import Cells, ratio


class RevenueBelief(GammaBelief):
    """Revenue a visitor, as a count of sales whose sizes are much alike across arms.

    An arm with no sales yet is thus as uncertain as its few visitors imply. Totals over
    several pulls need their `noise_variance`, the variance of one visitor's revenue.
    The arguments are those of `FamilyBelief`.
    """

    kind, learns_noise = "revenue", True

    def _cells(self, pulls: np.ndarray, totals: np.ndarray, noise: Any) -> Cells:
        cells = super()._cells(pulls, totals, noise)
        if (
            self.pulls.dim() == 1
            and ((cells.freedom == 0) & (pulls > 1) & (totals > 0)).any()
        ):
            raise ValueError(
                "A total of revenue does not show how many sales made it. Give "
                "`noise_variance`, the variance of one pull's revenue, with it."
            )
        return cells

    @classmethod
    def estimate_dispersion(cls, cells: Cells, stated: np.ndarray) -> np.ndarray:
        # A few sales understate the largest ones.
        size = super().estimate_dispersion(cells, stated)
        return size * (1 + ratio(size, cells.total.sum(-1, keepdims=True)).clip(0, 1))

    def draw_totals(
        self, means: Tensor, arms: Tensor, pulls: int, rng: np.random.Generator
    ) -> Tensor:
        """Sales of exponential sizes."""
        size = self.dispersion.gather(-1, arms).numpy() / 2
        sales = rng.poisson(pulls * means.gather(-1, arms).numpy() / size)
        return torch.from_numpy(size * rng.standard_gamma(sales))
