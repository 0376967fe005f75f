"""Random experiments through `ax.Client`: `python -m benchmarks.soak`.

Each draws a strategy, a search space, a noise level, a scale, failures and reloads. It
fails on a crash, a NaN, a point outside the space or a lost trial.
"""

from __future__ import annotations

import logging
import math
import sys
import tempfile
import traceback
import zlib
from typing import Any

import numpy as np
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.exceptions.core import SearchSpaceExhausted
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.runner import command_line, run_jobs
from botorch_gittins.ax import (
    bandit_strategy,
    gittins_strategy,
    pandora_strategy,
    recommend,
)

TRIALS = 20


def _parameters(rng: np.random.Generator, finite: bool) -> list[Any]:
    parameters: list[Any] = []
    for i in range(rng.integers(1, 4 if finite else 6)):
        name, low, width = f"p{i}", rng.normal() * 100, 10 ** rng.uniform(-3, 4)
        kinds = [
            RangeParameterConfig(name, (0, int(rng.integers(1, 6))), "int"),
            ChoiceParameterConfig(
                name, list("abcde"[: rng.integers(2, 6)]), "str", False
            ),
            ChoiceParameterConfig(
                name, [1.0, 2.5, 40.0], "float", bool(rng.integers(2))
            ),
            ChoiceParameterConfig(name, [True, False], "bool", True),
            RangeParameterConfig(name, (low, low + width), "float"),
            RangeParameterConfig(name, (1e-5, 2e-5 + width), "float", scaling="log"),
            RangeParameterConfig(
                name, (1, int(10 ** rng.uniform(1, 5))), "int", scaling="log"
            ),
            RangeParameterConfig(name, (-5, int(10 ** rng.uniform(1, 7))), "int"),
        ]
        parameters.append(kinds[rng.integers(4 if finite else 8)])
    if len(parameters) > 1 and rng.random() < 0.2:
        children: Any = {"left": ["p0"], "right": ["p1"]}
        parameters.append(
            ChoiceParameterConfig(
                "side", ["left", "right", "none"], "str", False, children
            )
        )
    return parameters


def _strategy(rng: np.random.Generator, kind: int, scale: float) -> GenerationStrategy:
    budget, seed = int(rng.integers(5, 40)), int(rng.integers(99))
    noise = [None, None, 0.0, scale**2][rng.integers(4)]
    return [
        gittins_strategy(budget=budget, noise_variance=noise, seed=seed),
        gittins_strategy(discount=1 - 10 ** -rng.uniform(0, 5), seed=seed),
        pandora_strategy(budget=budget, noise_variance=noise, seed=seed),
        pandora_strategy(cost_budget=float(budget), cost_metric="t", seed=seed),
        pandora_strategy(price=scale * 10 ** rng.uniform(-5, 1), seed=seed),
        bandit_strategy(budget=budget, noise_variance=noise, seed=seed),
    ][kind]


def _experiment(seed: int) -> int:
    rng = np.random.default_rng(seed)
    kind, scale = int(rng.integers(6)), 10 ** rng.uniform(-6, 9)
    noise, shift = [0, 0.01, 1][rng.integers(3)], scale * rng.normal() * 100
    shape, sems = rng.integers(4), rng.choice([0, 0.5, 1])
    parameters, limits = _parameters(rng, kind == 5), None
    if kind < 5 and rng.random() < 0.3:
        parameters += [RangeParameterConfig(name, (0.0, 1.0), "float") for name in "uv"]
        limits = [f"u + v <= {rng.uniform(0.05, 1.5):.3f}"]
    client = Client()
    client.configure_experiment(parameters, limits)
    client.configure_optimization(
        str(rng.choice(["y", "-y", "y - 2 * z"])),
        [f"c <= {rng.uniform(-1.5, 1):.3f}"]
        if kind < 5 and rng.random() < 0.3
        else None,
    )
    client.set_generation_strategy(_strategy(rng, kind, scale))

    def results(point: Any) -> dict[str, Any]:
        inputs = [
            zlib.crc32(v.encode()) % 7 if isinstance(v, str) else math.asinh(v)
            for v in point.values()
        ]
        smooth = math.sin(sum(inputs))
        y = [smooth, 0, float(smooth > 0), smooth - 1e4 * (rng.random() < 0.05)][shape]
        y = shift + scale * (y + noise * rng.normal())
        reading = (y, scale * noise) if rng.random() < sems else y
        return {
            "y": reading,
            "z": scale * smooth**2,
            "c": math.cos(inputs[0]),
            "t": 1 + smooth,
        }

    running: dict[int, Any] = {}
    made = completed = 0
    while made < TRIALS:
        try:
            trials = client.get_next_trials(int(rng.integers(1, 4)))
        except SearchSpaceExhausted:
            # Only the Pandora strategy may run out of arms.
            assert 2 <= kind <= 4
            break
        for index, point in trials.items():
            client._experiment.search_space.check_membership(dict(point), True)
            notes = client._experiment.trials[index].generator_runs[0].gen_metadata
            assert "nan" not in str(notes)
            assert "inf" not in str(notes)
        made, running = made + len(trials), {**running, **trials}
        for index in rng.permutation(list(running))[: rng.integers(1, 5)].tolist():
            point, fate = running.pop(index), rng.random()
            if fate < 0.1:
                client.mark_trial_failed(index)
            elif fate < 0.15:
                client.mark_trial_abandoned(index)
            else:
                client.complete_trial(index, results(point))
                completed += 1
        if rng.random() < 0.1:
            with tempfile.TemporaryDirectory() as folder:
                client.save_to_json_file(f"{folder}/client.json")
                client = Client.load_from_json_file(f"{folder}/client.json")
        assert len(client._experiment.trials) == made
        assert client._experiment.lookup_data().df.trial_index.nunique() == completed
    if completed:
        client._experiment.search_space.check_membership(dict(recommend(client)), True)
    return made


def soak_run(seed: int) -> dict[str, Any]:
    """One random experiment's number of suggestions, or its fault."""
    set_ax_logger_levels(logging.ERROR)
    try:
        return {"suggestions": _experiment(seed), "fault": None}
    except Exception:
        return {"suggestions": 0, "fault": traceback.format_exc()}


def main() -> None:
    arguments = command_line(__doc__, seeds=260).parse_args()
    jobs = [{"seed": seed} for seed in range(arguments.seeds)]
    log = arguments.logs / "soak.jsonl"
    rows = run_jobs(soak_run, jobs, log, arguments.workers, arguments.scheduler)
    faults = [f"Seed {row['seed']}: {row['fault']}" for row in rows if row["fault"]]
    print(*faults, f"{sum(row['suggestions'] for row in rows):,} suggestions", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
