"""Time, memory and refusals: `python -m benchmarks.bandits.speed`."""

from __future__ import annotations

import json
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import torch

from benchmarks.tables import Row, write_results
from botorch_gittins import bandits
from botorch_gittins.index.bernoulli import solve_bernoulli
from botorch_gittins.index.bernoulli_table import bernoulli_index


def seconds(call: Callable[[], object]) -> float:
    """CPU time: of one call if it is long, else the mean of warm calls over 0.2 s."""
    start, calls = time.process_time(), 0
    call()
    if (warm := time.process_time()) - start > 0.5:
        return warm - start
    while (spent := time.process_time() - warm) < 0.2:
        call()
        calls += 1
    return spent / calls


def refusal(call: Callable[[], object]) -> None:
    with suppress(ValueError):
        call()
        raise AssertionError("The call should have been refused.")


def simulations() -> Iterator[Row]:
    """Runs first, so that the process's peak memory is the simulations'."""
    x = np.arange(50)
    # A short length scale has full rank, which is the slowest case.
    belief = bandits.CorrelatedBelief(50, np.exp(-((x[:, None] - x) ** 2) / 2))
    belief.gittins_index(discount=0.99)
    policies = {
        "Gittins, discount": bandits.Gittins(discount=0.99),
        "Gittins, horizon": bandits.Gittins(horizon=300),
        "Epsilon-greedy": bandits.EpsilonGreedy(),
        "UCB": bandits.UCB(),
        "GP-UCB": bandits.GPUCB(),
        "Thompson": bandits.Thompson(),
        "PI": bandits.ProbabilityOfImprovement(),
        "EI": bandits.ExpectedImprovement(),
    }
    for name, policy in policies.items():
        spent = seconds(partial(bandits.simulate, policy, belief, 300))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        yield {"group": "simulate", "work": name, "seconds": spent, "bytes": peak}


def indices() -> Iterator[Row]:
    alpha, beta = np.array([(a, n - a) for n in range(2, 101) for a in range(1, n)]).T
    many = 10 ** np.random.default_rng(0).uniform(-1, 6, (2, 1_000_000))
    exact, optimal = solve_bernoulli, bandits.BayesOptimal
    calls: dict[str, Callable[[], object]] = {
        "`solve_bernoulli`, 4,950 states, discount 0.9": lambda: exact(
            alpha, beta, discount=0.9
        ),
        "`solve_bernoulli`, 4,950 states, discount 0.99": lambda: exact(
            alpha, beta, discount=0.99
        ),
        "`solve_bernoulli`, one state, horizon 10,000": lambda: exact(
            2, 3, horizon=10_000
        ),
        "`bernoulli_index`, ten arms, horizon 100": lambda: bernoulli_index(
            *many[:, :10], horizon=100
        ),
        "`bernoulli_index`, ten arms, horizon 1e9": lambda: bernoulli_index(
            *many[:, :10], horizon=1e9
        ),
        "`bernoulli_index`, a million arms": lambda: bernoulli_index(
            *many, horizon=1e4
        ),
        "`BayesOptimal`, two arms, 60 pulls": lambda: optimal(horizon=60).value(
            bandits.BetaBelief(2)
        ),
        "`BayesOptimal`, three arms, 50 pulls": lambda: optimal(horizon=50).value(
            bandits.BetaBelief(3)
        ),
        "Refusing `solve_bernoulli` at horizon 1e9": lambda: refusal(
            lambda: exact(1, 1, horizon=1e9)
        ),
        "Refusing a million states at horizon 10,000": lambda: refusal(
            lambda: exact(*many, horizon=1e4)
        ),
        "Refusing `BayesOptimal` for ten arms, 500 pulls": lambda: refusal(
            lambda: optimal(horizon=500).value(bandits.BetaBelief(10))
        ),
    }
    for work, call in calls.items():
        yield {"group": "index", "work": work, "seconds": seconds(call)}


def scale(kind: type[bandits.Belief], arms: int) -> Iterator[Row]:
    belief, policy = kind(arms), bandits.Gittins(horizon=1e7)
    rng = np.random.default_rng(0)
    belief.update(belief.arms, rng.binomial(100, rng.random(arms)), pulls=100)

    def reload() -> None:
        bandits.from_dict(json.loads(json.dumps(bandits.to_dict(belief))))

    calls: dict[str, Callable[[], object]] = {
        "choose": lambda: policy.choose(belief),
        "update": lambda: belief.update(0, int(rng.random() < 0.5)),
        "weights, 100 pulls": lambda: bandits.batch_weights(belief, 100, horizon=1e7),
        "weights, 100,000 pulls": lambda: bandits.batch_weights(
            belief, 1e5, horizon=1e7
        ),
        "to JSON and back": reload,
    }
    for work, call in calls.items():
        spent = seconds(call)
        with torch.profiler.profile(profile_memory=True) as profile:
            call()
        events = sorted(profile.events(), key=lambda event: event.time_range.start)
        peak = np.cumsum([0, *(event.self_cpu_memory_usage for event in events)]).max()
        row = {"group": kind.__name__, "work": work, "arms": arms}
        yield row | {"seconds": spent, "bytes": int(peak)}


def year() -> Iterator[Row]:
    rng, belief = np.random.default_rng(0), bandits.BetaBelief(100)
    rates = np.outer(rng.uniform(0.7, 1, 365), rng.uniform(0.02, 0.03, 100))
    wins, days = rng.binomial(500, rates), np.arange(365).repeat(100)
    belief.update([*belief.arms] * 365, wins.ravel(), pulls=500, batch=days)

    def day() -> None:
        today = belief.copy()
        today.update(today.arms, wins[0], pulls=500)
        bandits.batch_weights(today, 50_000, horizon=3e7)

    work = "A day's `update` and `batch_weights`, 100 arms, after 365 periods"
    yield {"group": "year", "work": work, "seconds": seconds(day)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = [*simulations(), *indices(), *year()]
    for kind in (bandits.BetaBelief, bandits.GaussianBelief):
        rows += [row for arms in (10, 1000, 10_000) for row in scale(kind, arms)]
    write_results("bandits_speed", rows)
