"""What only a new process can show: the import, and peak memory."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.speed.timing import Case

_PRINT_PEAK = """
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6)"""


def _in_new_process(script: str) -> float:
    result = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True
    )
    return float(result.stdout)


def process() -> Iterator[Case]:
    importing = """
import time, botorch
start = time.perf_counter()
import botorch_gittins
botorch_gittins.gaussian_index(0, 1, 1, horizon=10)
print(time.perf_counter() - start)"""
    yield (
        "Import and first look-up, after BoTorch's import",
        {"Ours": min(_in_new_process(importing) for _ in range(3))},
    )
    scoring = """
import torch, botorch, botorch_gittins
X = torch.rand(100_500, 10, dtype=torch.float64)
model = botorch.models.SingleTaskGP(X[:500], X[:500, :1])
botorch_gittins.GittinsAcquisition(model)(X[500:, None])"""
    yield (
        "Peak GB of a process that scores 100,000 points on 500 observations",
        {"Ours": _in_new_process(scoring + _PRINT_PEAK)},
    )
    for count, dim in ((200, 50), (10_000, 6)):
        script = f"""
from benchmarks.speed.front_ends import suggestions
suggestions({count}, {dim})"""
        yield (
            f"Peak GB of a process that suggests through Ax, {count:,} trials, {dim} "
            "dimensions",
            {"Ours": _in_new_process(script + _PRINT_PEAK)},
        )
