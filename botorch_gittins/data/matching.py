"""Which trial each row of a table is: by its `trial_index`, or by its settings."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from botorch_gittins.data.results import Results
from botorch_gittins.data.runs import INDEX, Run
from botorch_gittins.data.sheet import brief
from botorch_gittins.data.trial import Status, Trial
from botorch_gittins.utils.errors import InputError

# Continuous settings this close, as a share of their ranges, are the same.
_ROUNDING = 5e-3
# Settings that are this far apart on average are of another run.
_FAR = 0.15


def match(runs: Sequence[Run], history: Results) -> list[int]:
    """The number of each run's trial. One that `history` lacks is a new trial's."""
    named = {run.number for run in runs} - {None}
    if not history.trials and named != set(range(len(named))):
        # Ax cannot leave gaps among its trials, and there is none to be mistaken for.
        warnings.warn(
            f"The {INDEX} of `table` does not count from 0, so its rows are numbered "
            "afresh. Use the indices that are returned from now on.",
            stacklevel=4,
        )
        runs = [run._replace(number=None) for run in runs]
    matcher = _Matcher(runs, history)
    found = matcher.by_index()
    found |= matcher.by_settings(
        [i for i, run in enumerate(runs) if run.number is None]
    )
    numbers = [
        history.trials[found[i]].number if i in found else run.number
        for i, run in enumerate(runs)
    ]
    used = [*(t.number for t in history.trials), *(n for n in numbers if n is not None)]
    unused = iter(range(max(used, default=-1) + 1, 2**31))
    return [next(unused) if number is None else number for number in numbers]


class _Matcher:
    """Rows go by position in `runs`, and trials by position in `history`."""

    def __init__(self, runs: Sequence[Run], history: Results) -> None:
        self._runs, self._history, space = runs, history, history.space
        told = [Trial(run.point, Status.COMPLETED, run.readings) for run in runs]
        self._told = Results(space, told, history.goal)
        counts = np.array([space.columns[i].count for i in space.inputs])
        self._slack = _ROUNDING * np.isinf(counts) + 1e-9
        self._numbers = np.array([trial.number for trial in history.trials], int)
        self._next = int(self._numbers.max(initial=-1)) + 1
        # The arms of a batch trial have no index of their own.
        numbers, arms = np.unique(self._numbers, return_counts=True)
        self._single = np.isin(self._numbers, numbers[arms == 1])
        named = [run.number for run in runs if run.number is not None]
        self._open = self._single & ~np.isin(self._numbers, named)

    def _gaps(self, row: int, trials: np.ndarray | int) -> np.ndarray:
        gaps = abs(self._history.U[trials] - self._told.U[row])
        return np.nan_to_num(gaps, nan=1).clip(0, 1)

    def _same_result(self, row: int) -> np.ndarray:
        """Ax saves ten decimal places, and a table may be float32."""
        reward = self._told.rewards[row]
        return abs(self._history.rewards - reward) <= 1e-9 + 2e-7 * abs(reward)

    def by_index(self) -> dict[int, int]:
        positions = {number: i for i, number in enumerate(self._numbers.tolist())}
        named = {i: r.number for i, r in enumerate(self._runs) if r.number is not None}
        self._check_distinct(named)
        found = {i: positions[n] for i, n in named.items() if n in positions}
        for row, trial in found.items():
            self._check_takes_results(row, trial)
        self._check_not_foreign(found)
        new = sorted({n for n in named.values() if n not in positions})
        if new != list(range(self._next, self._next + len(new))):
            raise InputError(
                f"`table` has the {INDEX} {brief(new)}, and there are no such trials. "
                f"Number runs of your own from {self._next} on, or leave theirs blank. "
                "If the table is of another experiment, drop that column."
            )
        return found

    def _check_distinct(self, named: dict[int, int]) -> None:
        first: dict[int, Run] = {}
        for row, number in named.items():
            run = self._runs[row]
            other = first.setdefault(number, run)
            means = [{m: r.mean for m, r in x.readings.items()} for x in (run, other)]
            if run.point != other.point or means[0] != means[1]:
                raise InputError(
                    f"Rows {other.label!r} and {run.label!r} of `table` differ, and "
                    f"both have {INDEX}={number}. Drop the wrong one or, for a "
                    "replicate, leave its index blank."
                )

    def _check_takes_results(self, row: int, trial: int) -> None:
        run, status = self._runs[row], self._history.trials[trial].status
        where = f"Row {run.label!r} of `table` has {INDEX}={run.number}"
        if not self._single[trial]:
            raise InputError(f"{where}, which is a batch. Use `complete_split`.")
        has_result = np.isfinite(self._told.rewards[row])
        if status.is_refunded and has_result and not self._same_result(row)[trial]:
            raise InputError(
                f"{where} and a result, but that trial is marked "
                f"{status.name.lower()}. Leave the result blank or, if it was run "
                "again, the index."
            )

    def _check_not_foreign(self, found: dict[int, int]) -> None:
        """Another experiment's indices must not overwrite this one's trials."""
        strangers = [
            row
            for row, trial in found.items()
            if self._gaps(row, trial).mean() > _FAR
            and not self._same_result(row)[trial]
        ]
        overwrite = any(np.isfinite(self._history.rewards[found[i]]) for i in strangers)
        if overwrite or len(strangers) > max(2, len(found) / 2):
            labels = [self._runs[row].label for row in strangers]
            raise InputError(
                f"Rows {brief(labels)} of `table` are nothing like the trials that "
                f"their {INDEX} names. If they are other runs, drop or blank that "
                "column. To correct both a trial's settings and its result, attach one "
                "at a time."
            )

    def _pair(
        self,
        rows: Iterable[int],
        among: np.ndarray,
        *,
        settings: bool = True,
        result: bool = False,
    ) -> dict[int, int]:
        """Each row, in turn, takes the nearest trial left that it agrees with."""
        left, pairs = among & self._open, {}
        for row in rows:
            trials = np.flatnonzero(left & self._same_result(row) if result else left)
            gaps = (self._gaps(row, trials) / self._slack).max(-1)
            if len(trials) and (gaps.min() <= 1 or not settings):
                pairs[row] = trials[gaps.argmin()]
                left[pairs[row]] = False
        return pairs

    def by_settings(self, rows: list[int]) -> dict[int, int]:
        history, found = self._history, dict[int, int]()
        running = history.status == Status.RUNNING
        finished = history.counted & ~running

        def take(pairs: dict[int, int]) -> list[int]:
            found.update(pairs)
            self._open[list(pairs.values())] = False
            return [row for row in rows if row not in found]

        repeats = self._pair(rows, finished, result=True)
        if repeats and self._are_retold(rows, repeats, running):
            covered = finished & self._covered(rows, repeats)
            # A corrected row still has either its settings or its result.
            rest = take(self._pair(take(repeats), running | covered))
            take(self._pair(rest, covered & self._telling, settings=False, result=True))
        else:
            take(self._pair(rows, running))
        # A row with only other metrics adds them to a finished trial.
        partial = [row for row in take({}) if np.isnan(self._told.rewards[row])]
        take(self._pair(partial, finished & self._lacks_metrics))
        return found

    @property
    def _telling(self) -> np.ndarray:
        """The trials whose result no other trial has, so that it identifies them."""
        rewards = self._history.rewards.round(9)
        values, counts = np.unique(rewards, return_counts=True)
        return np.isin(rewards, values[counts == 1])

    @property
    def _lacks_metrics(self) -> np.ndarray:
        told = {metric for run in self._runs for metric in run.readings}
        return np.array([told > t.readings.keys() for t in self._history.trials], bool)

    def _are_retold(
        self, rows: list[int], repeats: dict[int, int], running: np.ndarray
    ) -> bool:
        """Whether rows that equal finished trials are those trials, or replicates."""
        is_telling = self._telling
        telling = [row for row, trial in repeats.items() if is_telling[trial]]
        others = [row for row in rows if row not in repeats]
        noisy = self._history.objective_is_noisy or self._told.objective_is_noisy
        if repeats.keys() <= self._pair([*others, *repeats], running).keys():
            # Running trials are waiting for just these rows.
            if len(telling) < 2 or (others and not noisy):
                return False
            if noisy:
                return True
        elif len(telling) > 1 or rows[0] in telling:
            return True
        raise InputError(
            f"Rows {brief([self._runs[row].label for row in repeats])} of `table` "
            f"equal trials {brief(self._numbers[list(repeats.values())].tolist())}, "
            f"and may be those or replicates. Add a {INDEX} column, with what "
            "`get_plate` or `attach_table` returned; number new runs from "
            f"{self._next} on."
        )

    def _covered(self, rows: list[int], repeats: dict[int, int]) -> np.ndarray:
        """The stretch of the history that a table told again takes in."""
        positions = [i for i, row in enumerate(rows) if row in repeats]
        first = min(repeats.values()) - positions[0]
        last = max(repeats.values()) + len(rows) - 1 - positions[-1]
        trials = np.arange(len(self._numbers))
        return (first <= trials) & (trials <= last)
