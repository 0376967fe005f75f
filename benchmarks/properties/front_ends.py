"""One history, told to Optuna, to Ax and to the optimiser itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import optuna
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.exceptions.core import DataRequiredError, SearchSpaceExhausted
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)
from optuna.trial import TrialState

import botorch_gittins.ax as in_ax
import botorch_gittins.optuna as in_optuna
from botorch_gittins.data.goal import Goal, Limit
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.optimiser.optimiser import Optimiser
from botorch_gittins.optimiser.pandora import PandoraRule
from botorch_gittins.optimiser.rules import GittinsRule
from botorch_gittins.space.parameters import Choice, Range
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import ExhaustedError

SPACE = Space(
    {"kind": Choice(tuple("abc")), "n": Range(1, 6, whole=True), "x": Range(0.0, 1.0)}
)
# Ways to say that x is at most 0.6. None is a constraint that is not set.
CONSTRAINTS: dict[str, Callable[[float], float | None]] = {
    "signed": lambda x: round(x - 0.6, 6),
    "clipped": lambda x: max(0, round(x - 0.6, 6)),
    "flag": lambda x: float(x > 0.6),
    "if broken": lambda x: round(x - 0.6, 6) if x > 0.6 else None,
}


def loss(kind: str, n: int, x: float) -> float:
    return round(
        (x - 0.7) ** 2 + math.sin(40 * x) / 20 + abs(n - 2) / 9 + (kind == "a"), 6
    )


def parameters(trial: optuna.Trial) -> dict[str, Any]:
    return {
        "kind": trial.suggest_categorical("kind", list("abc")),
        "n": trial.suggest_int("n", 1, 6),
        "x": trial.suggest_float("x", 0, 1),
    }


class FrontEnds(RuleBasedStateMachine):
    """Optuna draws a first trial parameter by parameter, so two are attached."""

    @initialize(
        pandora=st.booleans(),
        constraint=st.sampled_from(list(CONSTRAINTS)),
        max_step=st.sampled_from([None, {"x": 0.2}]),
        seed=st.integers(0, 99),
        x=st.sampled_from([0.3, 0.9]),
    )
    def configure(
        self, pandora: bool, constraint: str, max_step: Any, seed: int, x: float
    ) -> None:
        options: Any = {"budget": 60, "noise_variance": 0.0, "seed": seed}
        options |= {"max_step": max_step} if max_step else {}
        sampler = in_optuna.PandoraSampler if pandora else in_optuna.GittinsSampler
        strategy = in_ax.pandora_strategy if pandora else in_ax.gittins_strategy
        self.rule = (PandoraRule if pandora else GittinsRule)(**options)
        self.study = optuna.create_study(sampler=sampler(**options))
        self.client = Client()
        self.client.configure_experiment(
            [
                ChoiceParameterConfig("kind", list("abc"), "str", False),
                RangeParameterConfig("n", (1, 6), "int"),
                RangeParameterConfig("x", (0, 1), "float"),
            ]
        )
        self.client.configure_optimization("-y", ["c <= 0"])
        self.client.set_generation_strategy(strategy(**options))
        self.constraint, self.trials = CONSTRAINTS[constraint], list[Trial]()
        self.running: dict[int, optuna.Trial] = {}
        # Until a constraint has been set once, Optuna cannot know that there is one.
        self.attach("b", 3, 0.8)
        self.attach("c", 4, x)

    def _optimiser(self) -> Optimiser:
        goal = Goal({"y": -1.0}, [Limit({"c": 1.0}, 0.0)])
        return Optimiser(SPACE, self.trials, goal, self.rule)

    def _complete(self, index: int) -> None:
        point: Any = self.trials[index].point
        told = {"y": loss(**point), "c": self.constraint(point["x"]) or 0.0}
        self.client.complete_trial(index, told)
        readings = {metric: Reading(y) for metric, y in told.items()}
        self.trials[index] = self.trials[index]._replace(
            status=Status.COMPLETED, readings=readings
        )

    @rule(
        kind=st.sampled_from("abc"),
        n=st.integers(1, 6),
        x=st.integers(0, 20).map(lambda i: i / 20),
    )
    def attach(self, kind: str, n: int, x: float) -> None:
        point: Any = {"kind": kind, "n": n, "x": x}
        scratch, c = optuna.create_study().ask(), self.constraint(x)
        parameters(scratch)
        self.study.add_trial(
            optuna.create_trial(
                params=point,
                distributions=scratch.distributions,
                value=loss(**point),
                constraints=None if c is None else {"c": c},
            )
        )
        self.trials.append(Trial(point))
        self._complete(self.client.attach_trial(point))

    @rule()
    def ask(self) -> None:
        try:
            own = self._optimiser().suggest()[0].point
        except ExhaustedError:
            # A sampler cannot decline, but Ax must.
            with pytest.raises(SearchSpaceExhausted):
                self.client.get_next_trials(1)
            return
        theirs = parameters(trial := self.study.ask())
        ((index, point),) = self.client.get_next_trials(1).items()
        self.check_agreement(point, theirs, own)
        self.trials.append(Trial(point, suggested=True))
        self.running[index] = trial

    def check_agreement(self, *points: Any) -> None:
        assert all(point == pytest.approx(points[0]) for point in points)

    @precondition(lambda self: self.running)
    @rule(fails=st.sampled_from([False, False, True]))
    def tell(self, fails: bool) -> None:
        trial = self.running.pop(index := min(self.running))
        if fails:
            self.study.tell(trial, state=TrialState.FAIL)
            self.client.mark_trial_failed(index)
            self.trials[index] = self.trials[index]._replace(status=Status.FAILED)
            return
        if (c := self.constraint(trial.params["x"])) is not None:
            trial.set_constraint("c", c)
        self.study.tell(trial, loss(**trial.params))
        self._complete(index)

    @rule(rounds=st.integers(1, 6))
    def run(self, rounds: int) -> None:
        for _ in range(rounds):
            self.ask()
            if self.running:
                self.tell(False)

    @invariant()
    def all_recommend_optunas_best_feasible_trial(self) -> None:
        try:
            best = self.study.best_trial
        except ValueError:
            with pytest.raises(ValueError, match="constraints"):
                in_optuna.recommend(self.study)
            with pytest.raises(DataRequiredError):
                in_ax.recommend(self.client)
            return
        ours = in_optuna.recommend(self.study)
        assert ours.value == best.value
        assert all(c <= 0 for c in ours.constraints.values())
        self.check_agreement(
            ours.params, in_ax.recommend(self.client), self._optimiser().recommend()[1]
        )
