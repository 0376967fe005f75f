"""The problems, as data. No family of functions or tables is in both halves."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from benchmarks.optimization.measurements import FILES, TABLES


@dataclass(frozen=True)
class Problem:
    """A function or a table, and the circumstances in which it is optimised."""

    source: str
    budget: int
    noise: float = 0.0
    """Simulated, as a share of the objective's standard deviation."""
    batch: int = 1
    irrelevant: int = 0
    """The number of added parameters that have no effect."""
    trouble: Literal["cliff", "spikes", "failures", "constraint"] | None = None

    @property
    def is_table(self) -> bool:
        return self.source in TABLES


DEVELOPMENT = {
    "forrester": Problem("forrester1", 30),
    "gp1": Problem("gp1", 30),
    "gp2": Problem("gp2", 40, 0.05),
    "gp4-long": Problem("gp4", 300, 0.5, batch=4),
    "gp8": Problem("gp8", 70, 0.1),
    "branin": Problem("branin2", 15),
    "levy-irrelevant": Problem("levy4", 50, 0.05, irrelevant=3),
    "styblinski-plates": Problem("styblinski3", 60, 0.1, batch=10),
    "dixon": Problem("dixon3", 35),
    "gp2-cliff": Problem("gp2", 40, 0.05, trouble="cliff"),
    "branin-spikes": Problem("branin2", 50, 0.05, trouble="spikes"),
    "gp4-failures": Problem("gp4", 40, 0.05, trouble="failures"),
    "branin-constraint": Problem("branin2", 30, 0.02, trouble="constraint"),
    "arylation": Problem("arylation", 50, 0.2),
    "arylation-plates": Problem("arylation", 80, 0.1, batch=10),
    "naval": Problem("naval", 40),
    "parkinsons": Problem("parkinsons", 50),
    "protein": Problem("protein", 60),
    "slice": Problem("slice", 25),
    "lda": Problem("lda", 20),
    "svm": Problem("svm", 40),
}
REPORTING = {
    "peaks1": Problem("peaks1", 30),
    "peaks2": Problem("peaks2", 30),
    "hartmann6": Problem("hartmann6", 100, 0.25),
    "ackley-irrelevant": Problem("ackley3", 50, 0.05, irrelevant=3),
    "rosenbrock": Problem("rosenbrock4", 30),
    "hartmann3-cliff": Problem("hartmann3", 40, 0.05, trouble="cliff"),
    "hartmann3-spikes": Problem("hartmann3", 50, 0.1, trouble="spikes"),
    "ackley-failures": Problem("ackley3", 40, 0.05, trouble="failures"),
    "hartmann3-constraint": Problem("hartmann3", 30, 0.02, trouble="constraint"),
    "suzuki": Problem("suzuki", 40, 0.2),
    "suzuki-plates": Problem("suzuki", 60, 0.1, batch=10),
    "car": Problem("car", 15),
    "phoneme": Problem("phoneme", 50),
    "segment": Problem("segment", 25),
    "vehicle": Problem("vehicle", 35),
    "cifar100": Problem("cifar100", 40),
    "imagenet": Problem("imagenet", 20),
    "storm": Problem("storm", 50),
}
HALVES = {"development": DEVELOPMENT, "reporting": REPORTING}
# Five points of yield of noise.
DEMO = Problem("arylation", 30, 5 / 24.6)
PROBLEMS = {**DEVELOPMENT, **REPORTING, "demo": DEMO}


def available(names: Iterable[str]) -> list[str]:
    """Those of the named problems whose data are here. The others are reported."""
    found = []
    for name in names:
        if (path := FILES.get(PROBLEMS[name].source)) and not path.exists():
            print(f"Skipping {name}: set OUTSIDE_TABLES to the folder of {path.name}.")
        else:
            found.append(name)
    return found
