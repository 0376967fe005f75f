"""What frameworks have no field for: candidates, descriptors and related campaigns."""

from __future__ import annotations

import base64
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from botorch_gittins.data.cells import plain
from botorch_gittins.data.runs import Run
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.space.parameters import Choice
from botorch_gittins.space.space import Point, Space

# Longer JSON than this is saved compressed, since MySQL's columns hold 64 KB.
_MOST_PLAIN = 16_000


@lru_cache(1)
def _unpack(packed: str) -> dict[str, Any]:
    return json.loads(zlib.decompress(base64.b85decode(packed)))


@dataclass(frozen=True)
class Library:
    """Its fields are plain data, and their names and forms are the saved format.

    Attributes:
        candidates: `{parameter: values}`, the columns of the table of what may be
            tried.
        descriptors: `{parameter: [[option, {descriptor: number}]]}`.
        related: `{campaign: [[point, {metric: [mean, sem]}]]}`.
        orders: `{parameter: options}`, retired ones included; none if it is unordered.
    """

    candidates: dict[str, list[Any]] = field(default_factory=dict)
    descriptors: dict[str, list[Any]] = field(default_factory=dict)
    related: dict[str, list[Any]] = field(default_factory=dict)
    orders: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Library:
        return cls(**(_unpack(saved["zlib"]) if "zlib" in saved else saved))

    def saved(self) -> dict[str, Any]:
        if len(text := json.dumps(vars(self), separators=(",", ":"))) <= _MOST_PLAIN:
            return dict(vars(self))
        return {"zlib": base64.b85encode(zlib.compress(text.encode())).decode()}

    def with_campaign(self, name: str, runs: Sequence[Run]) -> Library:
        rows = []
        for run in runs:
            others = {m: x for m, x in run.others.items() if x is not None}
            results = {m: [x, others.get(f"{m}_sem")] for m, x in others.items()}
            for metric, (mean, variance, _) in run.readings.items():
                results[metric] = [
                    mean,
                    None if math.isnan(variance) else variance**0.5,
                ]
            rows.append([run.point, results])
        return replace(self, related=self.related | {name: rows})

    def campaigns(
        self, metrics: Mapping[str, str], defaults: Point
    ) -> list[list[Trial]]:
        """The trials of each related campaign, given each metric's key by its name."""

        def readings(results: dict[str, list[Any]]) -> dict[str, Reading]:
            found = {
                key: results.get(key, results.get(plain(name)))
                for name, key in metrics.items()
            }
            return {
                key: Reading(x[0], math.nan if x[1] is None else x[1] ** 2)
                for key, x in found.items()
                if x
            }

        return [
            [Trial({**defaults, **x}, Status.COMPLETED, readings(y)) for x, y in rows]
            for _, rows in sorted(self.related.items())
        ]

    def describe(self, space: Space, trials: Sequence[Trial]) -> Space:
        """`space` with its candidates, and all that is known of its options."""
        points = [trial.point for trial in trials]
        points += [point for rows in self.related.values() for point, _ in rows]
        parameters = {
            name: self._choice(name, p).knowing([point.get(name) for point in points])
            for name, p in space.parameters.items()
            if isinstance(p, Choice)
        }
        return replace(
            space,
            parameters={**space.parameters, **parameters},
            candidates=self.candidates,
        )

    def _choice(self, name: str, choice: Choice) -> Choice:
        if rows := self.descriptors.get(name):
            described = {option: [x[k] for k in sorted(x)] for option, x in rows}
            return replace(choice, ordered=False, log=False, descriptors=described)
        if (order := self.orders.get(name)) == []:
            return replace(choice, ordered=False)
        if order and set(choice.values) <= set(order):
            retired = frozenset(order) - set(choice.values)
            return replace(choice, values=tuple(order), retired=retired)
        return choice

    def is_ordered(self, name: str, choice: Choice) -> bool:
        """Ax calls any two options ordered, which only numbers are presumed to be."""
        if name in self.orders or name in self.descriptors:
            return bool(self.orders.get(name))
        return choice.ordered and (choice.is_numeric or len(choice.values) > 2)

    def with_options(self, name: str, choice: Choice, options: list[Any]) -> Library:
        """Keeps what Ax would forget of `choice` once it has those options."""
        if not self.is_ordered(name, choice):
            order = []
        elif choice.is_numeric:
            return self
        else:
            order, old = list(options), self._choice(name, choice).values
            for i in np.flatnonzero([option not in order for option in old]):
                order.insert(order.index(old[i - 1]) + 1 if i else 0, old[i])
        return replace(self, orders=self.orders | {name: order})

    def with_descriptors(self, name: str, rows: dict[Any, dict[str, float]]) -> Library:
        """A retired option keeps its descriptors, if they are of the same kinds."""
        kinds = next(iter(rows.values())).keys()
        kept = {k: x for k, x in self.descriptors.get(name, []) if x.keys() == kinds}
        described = [[option, x] for option, x in (kept | rows).items()]
        return replace(self, descriptors=self.descriptors | {name: described})
