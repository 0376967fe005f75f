"""The one factorisation behind every GP solve."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from scipy.linalg.lapack import dpotrf
from torch import Tensor

Matrix = TypeVar("Matrix", np.ndarray, Tensor)


def cholesky(K: Matrix) -> Matrix:
    """The lower factor of a covariance matrix.

    If rounding has left `K` indefinite, jitter is added, with a warning. If that does
    not help, it raises `NotPSDError`.
    """
    if isinstance(K, Tensor):
        return psd_safe_cholesky(K)
    # The fits call this thousands of times on small arrays, where LAPACK is quicker.
    factor, failed = dpotrf(K, lower=True)
    if not failed:
        return factor
    scale = K.diagonal().max()
    return psd_safe_cholesky(torch.from_numpy(K / scale)).numpy() * scale**0.5
