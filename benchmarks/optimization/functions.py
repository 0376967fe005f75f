"""Test functions to maximise on the unit cube, whose optimum moves with the seed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

# Maps `n x d` points to `n` values.
Function = Callable[[np.ndarray], np.ndarray]

_HARTMANN = {
    3: (
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    ),
    6: (
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
    ),
}


def _hartmann(x: np.ndarray) -> np.ndarray:
    widths, centres = map(np.array, _HARTMANN[x.shape[1]])
    depth = (widths * (x[:, None] - 1e-4 * centres) ** 2).sum(-1)
    return -np.exp(-depth) @ [1, 1.2, 3, 3.2]


def _branin(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)


def _levy(x: np.ndarray) -> np.ndarray:
    w = (x + 3) / 4
    inner = (w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)
    last = (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    return np.sin(np.pi * w[:, 0]) ** 2 + inner.sum(1) + last


def _ackley(x: np.ndarray) -> np.ndarray:
    funnel = 20 * np.exp(-0.2 * np.sqrt((x**2).mean(1)))
    return -funnel - np.exp(np.cos(2 * np.pi * x).mean(1))


def _rosenbrock(x: np.ndarray) -> np.ndarray:
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(1)


def _styblinski(x: np.ndarray) -> np.ndarray:
    return (x**4 - 16 * x**2 + 5 * x).sum(1) / 2


def _dixon_price(x: np.ndarray) -> np.ndarray:
    order = np.arange(2, x.shape[1] + 1)
    return (x[:, 0] - 1) ** 2 + (2 * x[:, 1:] ** 2 - x[:, :-1]) ** 2 @ order


def _forrester(rng: np.random.Generator) -> Function:
    """Two unequal valleys. The window slides a little, and may be mirrored."""
    low, high = rng.permutation([rng.uniform(-0.1, 0.1), rng.uniform(0.76, 1.05)])

    def value(X: np.ndarray) -> np.ndarray:
        x = low + (high - low) * X[:, 0]
        return -((6 * x - 2) ** 2) * np.sin(12 * x - 4)

    return value


def _moved(
    loss: Function, optimum: list[float], width: float, rng: np.random.Generator
) -> Function:
    """Minus `loss` on a window of that width, placed at random around its optimum.

    The optimum is in a corner one time in five, and often on a face otherwise.
    """
    place = rng.uniform(-0.1, 1.1, len(optimum)).clip(0, 1)
    place = place.round() if rng.random() < 0.2 else place
    return lambda X: -loss(optimum + width * (X - place))


def _draw(dim: int, length: float, rng: np.random.Generator) -> Function:
    """A draw, by random features, from a GP with a squared-exponential kernel."""
    frequency = rng.normal(size=(dim, 256)) / length
    phase, weight = rng.uniform(0, 2 * np.pi, 256), rng.normal(size=256) / 128**0.5
    return lambda X: np.cos(X @ frequency + phase) @ weight


def _peaks(dim: int, count: int, rng: np.random.Generator) -> Function:
    """Bumps of unlike widths, of which the first is clearly the highest."""
    centres = rng.uniform(-0.05, 1.05, (count, dim)).clip(0, 1)
    widths = rng.uniform(0.05, 0.1, count) * dim
    heights = np.r_[1, rng.uniform(0.4, 0.8, count - 1)]
    return lambda X: (
        heights * np.exp(-((X[:, None] - centres) ** 2).sum(-1) / (2 * widths**2))
    ).max(1)


_HARTMANN_6 = [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]
# Each name ends in the function's dimension.
FUNCTIONS: dict[str, Callable[[np.random.Generator], Function]] = {
    "branin2": partial(_moved, _branin, [np.pi, 2.275], 15),
    "levy4": partial(_moved, _levy, [1] * 4, 15),
    "styblinski3": partial(_moved, _styblinski, [-2.903534] * 3, 7),
    "dixon3": partial(_moved, _dixon_price, [1, 2**-0.5, 2**-0.75], 10),
    "forrester1": _forrester,
    "gp1": partial(_draw, 1, 0.06),
    "gp2": partial(_draw, 2, 0.18),
    "gp4": partial(_draw, 4, 0.35),
    "gp8": partial(_draw, 8, 0.7),
    "hartmann3": partial(_moved, _hartmann, [0.114614, 0.555649, 0.852547], 0.9),
    "hartmann6": partial(_moved, _hartmann, _HARTMANN_6, 0.7),
    "ackley3": partial(_moved, _ackley, [0] * 3, 20),
    "rosenbrock4": partial(_moved, _rosenbrock, [1] * 4, 6),
    "peaks1": partial(_peaks, 1, 4),
    "peaks2": partial(_peaks, 2, 5),
}
