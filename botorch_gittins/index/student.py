"""The index of a Gaussian arm whose noise is itself being learnt."""

from __future__ import annotations

from torch import Tensor


def student_bonus(bonus: Tensor, pulls: Tensor, freedom: Tensor) -> Tensor:
    """From the Gaussian bonus, that of a Student belief; both in standard deviations.

    The constants are a least-squares fit to the exact dynamic program.

    Args:
        bonus: The bonus if the noise were known.
        pulls: How many pulls the belief is worth.
        freedom: The degrees of freedom of the noise's estimate.
    """
    b, nu = bonus.clamp_max(5), freedom.clamp_min(4)
    slope = 0.1256 - 0.3325 / (pulls + 1) + b * (0.3032 - 0.0847 * b / nu)
    return bonus * ((b * slope - 0.271) / (nu - 1.5313)).exp()
