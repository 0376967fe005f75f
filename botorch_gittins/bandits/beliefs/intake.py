"""Checking the results that a belief is told, and entering them in its ledger."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from botorch_gittins.bandits.arguments import Arm, broadcast, check_order, to_list
from botorch_gittins.bandits.beliefs.base import MIN_PERIOD
from botorch_gittins.bandits.beliefs.record import Record
from botorch_gittins.bandits.inference.cells import Cells, ratio
from botorch_gittins.bandits.inference.dispersion import MEASURED
from botorch_gittins.bandits.inference.ledger import UNNAMED, Label, Ledger
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.utils.arguments import Numbers, as_tensors, check_range


class Intake(Record):
    """The part of a `FamilyBelief` that reads its arguments."""

    law: ClassVar[NoiseLaw]
    learns_noise: bool = False
    learn: bool

    def check_rewards(self, totals: Tensor, pulls: Tensor) -> Tensor:
        """Raise unless `pulls` pulls can earn `totals`, and return them tidied."""
        low, high = self.law.support
        remedy = "To minimise, pass `maximize=False`; else use a `GaussianBelief`."
        check_range("reward", totals, low, remedy=remedy)
        if high < math.inf and (excess := totals > high * pulls + 1e-6).any():
            raise ValueError(
                f"`reward` cannot exceed `pulls` times {high:g}; got "
                f"{totals[excess][0]:g} in {pulls[excess][0]:g}."
            )
        return totals

    def _entered(
        self,
        ledger: Ledger,
        arm: Arm | Iterable[Arm],
        reward: Numbers,
        pulls: Numbers,
        noise: Numbers | None,
        batch: Any,
        final: bool,
        anew: bool,
    ) -> Ledger:
        """`ledger` with the arguments of an update or, if `anew`, of a revision."""
        arms, counts, totals = self._results(arm, reward, pulls, late=batch is not None)
        totals = self.check_rewards(totals, counts.where(counts > 0, math.inf))
        check_order("noise_variance", noise, arm)
        cells = self._cells(counts.numpy(), totals.numpy(), noise)
        if batch is None and (not final or (self.learn and counts.sum() >= MIN_PERIOD)):
            batch = f"{UNNAMED}{len(ledger.periods)}"
        if (labels := _labels(batch, len(arms))) is None:
            law = self.law if self.learn else None
            return ledger.adding_unbatched(cells, arms.numpy(), law)
        ledger = ledger.adding(cells, arms.numpy(), labels, final, anew)
        if totals[counts == 0].any():
            cells = ledger.rows.cells
            if cells.reward[cells.pulls == 0].any():
                raise ValueError(
                    f"`reward` is for pulls that `batch` {reprlib.repr(batch)} does "
                    "not have. Report them first, under the same name."
                )
            self.check_rewards(*map(torch.from_numpy, (cells.reward, cells.pulls)))
        return ledger

    def _cells(self, pulls: np.ndarray, totals: np.ndarray, noise: Any) -> Cells:
        """A cell for each row. `noise` may be NaN where it is unknown."""
        zero = np.zeros_like(totals)
        if noise is None:
            return Cells(pulls, totals, pulls, totals, zero, zero, zero, zero)
        if not (self.learn or self.law.constant):
            raise ValueError(
                f"`noise_variance` follows from the mean when `learn=False`; got "
                f"{noise!r}. Leave it out, or let the belief learn."
            )
        (given,), _ = as_tensors(noise_variance=noise)
        given = broadcast("noise_variance", given.detach().cpu(), totals.shape)
        remedy = "Give the square of the sd."
        check_range("noise_variance", given[~given.isnan()], 0, remedy=remedy)
        known, variance = ~given.isnan().numpy(), given.nan_to_num().numpy()
        # The variance of a sample is evidence about the arm's, and that of a single
        # mean is believed. Neither makes a result certain by being 0.
        is_believed = (pulls == 1) | (not self.learns_noise)
        exact = (variance > 0) & bool(self.law.constant) & is_believed
        freedom = np.where(exact, MEASURED, known * (pulls - 1).clip(0))
        precision = ratio(exact, variance)
        return Cells(
            pulls=pulls,
            reward=totals,
            weight=pulls * ~exact,
            total=totals * ~exact,
            precision=pulls * precision,
            precise_total=totals * precision,
            scatter=freedom * variance,
            freedom=freedom,
        )


def _labels(batch: Any, rows: int) -> list[Label] | None:
    """The name of each row's period; None if no row has one."""
    labels = to_list(batch)
    # NaN, and pandas' other blanks, are not equal to themselves.
    is_blank = [x is None or (x == x) is not True for x in labels]
    if all(is_blank):
        return None
    if any(is_blank) or len(labels) not in (1, rows):
        raise ValueError(
            f"`batch` must be one name, or a name for each of the {rows} rows; got "
            f"{reprlib.repr(batch)}. Report rows that have none in another call."
        )
    labels = [x if isinstance(x, int | str) else str(x) for x in labels]
    return labels * rows if len(labels) == 1 else labels
