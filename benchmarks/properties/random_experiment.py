"""A random experiment through `ax.Client`, with what must hold at every step.

It mixes strategies, kinds of parameter, constraints, scales, statuses, contexts,
plates, tables, edits of the space and reloads. The soak runs many, and the tests a few.
"""

from __future__ import annotations

import math
import tempfile
import warnings
import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from ax.api.client import Client
from ax.api.configs import (
    ChoiceParameterConfig,
    DerivedParameterConfig,
    RangeParameterConfig,
)
from ax.core.parameter import ChoiceParameter, ParameterType, RangeParameter
from ax.exceptions.core import DataRequiredError, SearchSpaceExhausted
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_gittins.ax import (
    attach_table,
    bandit_strategy,
    get_plate,
    gittins_strategy,
    pandora_strategy,
    recommend,
    set_candidates,
    set_choices,
)

_BANDIT = 5


def _parameters(rng: np.random.Generator, finite: bool) -> list[Any]:
    parameters: list[Any] = []
    for i in range(rng.integers(1, 4 if finite else 6)):
        name, low, width = f"p{i}", rng.normal() * 100, 10 ** rng.uniform(-3, 4)
        kinds = [
            RangeParameterConfig(name, (0, int(rng.integers(1, 6))), "int"),
            ChoiceParameterConfig(
                name, list("abcde"[: rng.integers(1, 6)]), "str", False
            ),
            ChoiceParameterConfig(
                name, [1.0, 2.5, 40.0], "float", bool(rng.integers(2))
            ),
            ChoiceParameterConfig(name, [True, False], "bool", True),
            RangeParameterConfig(name, (0.0, 0.5), "float", step_size=0.125),
            RangeParameterConfig(name, (low, low + width), "float"),
            RangeParameterConfig(name, (1e-5, 2e-5 + width), "float", scaling="log"),
            RangeParameterConfig(
                name, (1, int(10 ** rng.uniform(1, 5))), "int", scaling="log"
            ),
            RangeParameterConfig(name, (-5, int(10 ** rng.uniform(1, 7))), "int"),
        ]
        parameters.append(kinds[rng.integers(5 if finite else 9)])
    if len(parameters) > 1 and rng.random() < 0.25:
        children: Any = {"left": ["p0"], "right": ["p1"]}
        sides: Any = ["left", "right", "none"]
        parameters.append(ChoiceParameterConfig("side", sides, "str", False, children))
    return parameters


def _strategy(
    rng: np.random.Generator, kind: int, budget: int, scale: float
) -> GenerationStrategy:
    seed, noise = int(rng.integers(99)), [None, None, 0.0, scale**2][rng.integers(4)]
    return [
        gittins_strategy(budget=budget, noise_variance=noise, seed=seed),
        gittins_strategy(
            discount=1 - 10 ** -rng.uniform(0, 5),
            max_step=[None, {"u": 1}][seed % 2],
            seed=seed,
        ),
        pandora_strategy(
            **[{"budget": budget}, {"seconds": 1e4}][seed % 2], noise_variance=noise
        ),  # type: ignore[arg-type]
        pandora_strategy(cost_budget=float(budget), cost_metric="t", seed=seed),
        pandora_strategy(price=scale * 10 ** rng.uniform(-5, 1), seed=seed),
        bandit_strategy(budget=budget, noise_variance=noise, seed=seed),
    ][kind]


class RandomExperiment:
    """`run` raises an `AssertionError`, or the product's own error, on a fault."""

    def __init__(self, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.kind, self.scale = int(rng.integers(6)), 10 ** rng.uniform(-5, 9)
        self.noise, self.shift = (
            rng.choice([0, 0.01, 1]),
            self.scale * rng.normal() * 100,
        )
        self.shape, self.sems = rng.integers(4), rng.choice([0, 0.5, 1])
        self.budget, self.has_context = int(rng.integers(5, 40)), rng.random() < 0.3
        finite = self.kind == _BANDIT
        parameters, sums = _parameters(rng, finite), []
        parameters.append(RangeParameterConfig("u", (0, 4), "int"))
        if rng.random() < 0.4:
            parameters.append(
                RangeParameterConfig("v", (0, 4), "int" if finite else "float")
            )
            total = rng.integers(1, 4)
            sums = [f"u + v <= {total}", f"u + v >= {total}"][: rng.integers(1, 3)]
        if rng.random() < 0.3:
            parameters.append(DerivedParameterConfig("twice", "2 * u + 1", "int"))
        if self.has_context:
            parameters.append(RangeParameterConfig("day", (0, 2), "int"))
        self.limit = None if finite or rng.random() < 0.7 else rng.uniform(-0.5, 1)
        self.client = Client(random_seed=seed)
        self.client.configure_experiment(parameters, sums)
        self.client.configure_optimization(
            str(rng.choice(["y", "-y", "y - 2 * z"])),
            None if self.limit is None else [f"c <= {self.limit:.9f}"],
        )
        self.client.set_generation_strategy(
            _strategy(rng, self.kind, self.budget, self.scale)
        )
        self.running: dict[int, Any] = {}
        self.finished: list[dict[str, Any]] = []
        self.made = self.spent = self.attached = 0
        self.added: dict[str, Any] = {}
        self.listed: list[int] | None = None

    @property
    def space(self) -> Any:
        return self.client._experiment.search_space

    def _results(self, point: Any) -> dict[str, Any]:
        rng, scale = self.rng, self.scale
        smooth = math.sin(
            sum(
                zlib.crc32(v.encode()) % 7 if isinstance(v, str) else math.asinh(v)
                for v in point.values()
            )
        )
        y = [smooth, 0, float(smooth > 0), smooth - 1e4 * (rng.random() < 0.1)][
            self.shape
        ]
        y = self.shift + scale * (y + self.noise * rng.normal())
        return {
            "y": (y, scale * self.noise) if rng.random() < self.sems else y,
            "z": scale * smooth**2,
            "c": (math.cos(point["u"]), 0.0),
            "t": 1 + smooth,
        }

    def _context(self) -> Any:
        return {"day": int(self.rng.integers(3))} if self.has_context else None

    def _ask(self) -> None:
        context = self._context()
        size = int(self.rng.integers(1, 4))
        trials: Any
        if self.kind == _BANDIT or self.rng.random() < 0.7:
            trials = self.client.get_next_trials(size, context)
        else:
            plate = get_plate(
                self.client, size, replicates=1, shared=["u"], fixed_parameters=context
            )
            assert plate.u.nunique() == 1
            assert not plate.duplicated().any()
            trials = {
                i: self.client._experiment.trials[i].arms[0].parameters
                for i in plate.index
            }
        for index, point in trials.items():
            assert self.space.check_membership(dict(point), True)
            assert (context or {}).items() <= point.items()
            run = self.client._experiment.trials[index].generator_runs[0]
            notes: Any = run.gen_metadata
            (figures,) = notes["botorch_gittins"]["pulls"]
            assert self.listed is None or point["u"] in self.listed
            assert all(x is None or math.isfinite(x) for x in figures.values())
            # Every trial that is finished or pending has used one of the budget.
            assert figures["horizon"] in (None, max(1, self.budget - self.spent))
            self.spent += 1
        self.made += len(trials)
        self.running.update(trials)

    def _tell(self) -> None:
        client, rng = self.client, self.rng
        for index in rng.permutation(list(self.running))[: rng.integers(1, 5)].tolist():
            point, fate = self.running[index], rng.random()
            if fate < 0.1:
                client.attach_data(index, self._results(point), progression=1)
                continue
            del self.running[index]
            if fate < 0.25:
                (
                    client.mark_trial_failed
                    if fate < 0.2
                    else client.mark_trial_abandoned
                )(index)
                self.spent -= 1
                continue
            client.attach_data(index, self._results(point), progression=2)
            (client.mark_trial_early_stopped if fate < 0.3 else client.complete_trial)(
                index
            )
            self.finished.append(point)

    def _edit_space(self) -> None:
        """Narrow a range, retire or add an option, or add a parameter."""
        p = self.space[
            f"p{self.rng.integers(sum(n[0] == 'p' for n in self.space.parameters))}"
        ]
        if isinstance(p, RangeParameter) and p.cardinality() > 3:
            p.update_range(
                upper=p.cast((p.lower + p.upper) / 2 + (p.python_type is int))
            )
        elif isinstance(p, ChoiceParameter) and p.python_type is str:
            p.set_values([*p.values[1:], f"new{self.made}"])
        elif not self.added:
            extra = RangeParameter("extra", ParameterType.INT, 0, 2, backfill_value=1)
            self.client._experiment.add_parameters_to_search_space([extra])
            self.added = {"extra": 1}
            # Ax's JSON drops the backfill, which the strategy keeps once it has seen
            # it.
            with suppress(DataRequiredError):
                recommend(self.client, fixed_parameters=self._context())

    def _use_tables(self) -> None:
        """Give descriptors, a related campaign, free history or candidates."""
        client, rng, choice = self.client, self.rng, self.rng.integers(4)
        runs = [p for p in self.finished if self.space.check_membership(dict(p))]
        if choice == 0:
            for name, p in self.space.parameters.items():
                if (
                    name != "side"
                    and p.python_type is str
                    and len(getattr(p, "values", [])) > 1
                ):
                    set_choices(
                        client,
                        name,
                        pd.DataFrame(rng.random((len(p.values), 2)), p.values),
                    )
        elif choice < 3 and runs:
            results = [
                {k: np.ravel(x)[0] for k, x in self._results(p).items()} for p in runs
            ]
            table = pd.DataFrame([p | r for p, r in zip(runs, results, strict=True)])
            waiting = set(self.running)
            with warnings.catch_warnings(action="ignore"):
                found = attach_table(
                    client, table, free=True, related=[None, "old"][choice - 1]
                )
            self.attached += len(set(found) - waiting)
            for index in waiting & set(found):
                self.finished.append(self.running.pop(index))
        elif all(
            p.cardinality() < 10
            for n, p in self.space.parameters.items()
            if n != "twice"
        ):
            set_candidates(client, pd.DataFrame({"u": (listed := [0, 1, 2])}))
            self.listed = listed

    def _check_recommendation(self) -> None:
        context = self._context() or {}

        def in_context(points: Any) -> list[dict[str, Any]]:
            return [{**self.added, **point, **context} for point in points]

        try:
            best = recommend(self.client, fixed_parameters=context or None)
        except DataRequiredError:
            # A limit or a list may rule out every arm, and a context may have none.
            if self.limit is None and not (
                self.listed or (context and self.kind == _BANDIT)
            ):
                assert not any(
                    map(self.space.check_membership, in_context(self.finished))
                )
            return
        assert self.space.check_membership(dict(best), True)
        assert best in in_context([*self.finished, *self.running.values()])
        if self.limit is not None and not context:
            assert math.cos(float(best["u"])) <= self.limit + 0.01

    def run(self, trials: int) -> int:
        """Make about that many suggestions, and return their number."""
        while self.made < trials:
            try:
                self._ask()
            except SearchSpaceExhausted:
                # Only the Pandora strategy may run out of arms.
                assert 2 <= self.kind <= 4
                break
            self._tell()
            if self.rng.random() < 0.15:
                self._edit_space()
            if self.kind != _BANDIT and self.rng.random() < 0.2:
                self._use_tables()
            if self.rng.random() < 0.1:
                with tempfile.TemporaryDirectory() as folder:
                    self.client.save_to_json_file(f"{folder}/client.json")
                    self.client = Client.load_from_json_file(f"{folder}/client.json")
            assert len(self.client._experiment.trials) == self.made + self.attached
        self._check_recommendation()
        return self.made
