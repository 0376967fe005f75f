"""Arms whose means wander: `python -m benchmarks.bandits.restless`."""

from __future__ import annotations

from itertools import product

import numpy as np
import pandas as pd
import torch

from benchmarks.optimization.statistics import paired
from benchmarks.runner import command_line, run_jobs
from benchmarks.tables import Row, write_results
from botorch_gittins import bandits

ARMS, PULLS = 5, 3000
# The sd of a mean's step, in units of the noise, or None for rates that are shuffled.
WORLDS = {"fast walk": 0.05, "slow walk": 0.01, "shuffled rates": None, "steady": 0.0}
_MEMORIES, _WIDTHS = (30, 100, 300, 1000, 3000, 10**9), (0.125, 0.25, 0.5, 1, 2, 4)
# Thompson's prior is worth this many pulls at the arms' average.
_PRIOR = 0.5


def world(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The means and the rewards, `pulls x arms`."""
    rng, shape = np.random.default_rng(seed), (PULLS, ARMS)
    if (step := WORLDS[name]) is None:
        rates = rng.uniform(0.1, 0.6, (3, ARMS)).repeat(PULLS // 3, 0)
        return rates, 1.0 * (rng.random(shape) < rates)
    means = 0.5 * rng.normal(size=ARMS) + step * rng.normal(size=shape).cumsum(0)
    return means, means + rng.normal(size=shape)


def worlds(name: str, seeds: range) -> np.ndarray:
    return np.array([world(name, seed) for seed in seeds]).transpose(1, 2, 0, 3)


def our_regrets(name: str, seeds: range) -> np.ndarray:
    """With no prior, noise or rate given. The runs are one batched belief."""
    means, rewards = torch.from_numpy(worlds(name, seeds))
    kind = bandits.BetaBelief if WORLDS[name] is None else bandits.GaussianBelief
    belief, policy = kind(ARMS).replicate(len(seeds)), bandits.Gittins(horizon=PULLS)
    rng, regret = np.random.default_rng(0), means.amax(-1).sum(0)
    for t in range(PULLS):
        pull = torch.zeros_like(means[t]).scatter(-1, policy.select(belief, 1, rng), 1)
        belief.record(pull, pull * rewards[t])
        # A batched belief would otherwise learn at intervals, which a live one does
        # not.
        belief.adopt(belief.ledger)
        regret -= (pull * means[t]).sum(-1)
    return regret.numpy()


def rival_regrets(name: str, rival: str, seeds: range) -> np.ndarray:
    """Rewrites of both rivals, at every memory and width: `settings x seeds`."""
    means, rewards = worlds(name, seeds)
    memory, width = np.array(list(product(_MEMORIES, _WIDTHS))).T[..., None, None]
    width = width * (0.5 if WORLDS[name] is None else 1)
    # Running sums of pulls and rewards, from which a window is a difference.
    sums = np.zeros((PULLS + 1, 2, len(memory), len(seeds), ARMS), np.float32)
    rng, regret, rows = np.random.default_rng(0), 0.0, np.arange(len(memory))
    for t in range(PULLS):
        if rival == "sliding-window UCB":
            start = (t - memory.ravel()).clip(0).astype(int)
            n, total = sums[t] - sums[start, :, rows].swapaxes(0, 1)
            bonus = np.sqrt(np.log(np.minimum(t, memory) + 2) / n.clip(1e-9))
            score, kept = total / n.clip(1) + width * bonus, 1
        else:
            n, total = sums[t]
            level = total.sum(-1, keepdims=True) / n.sum(-1, keepdims=True).clip(1)
            bonus = rng.normal(size=n.shape) / np.sqrt(n + _PRIOR)
            score, kept = (
                (total + _PRIOR * level) / (n + _PRIOR) + width * bonus,
                1 - 1 / memory,
            )
        pull = np.eye(ARMS)[score.argmax(-1)]
        sums[t + 1] = kept * sums[t] + np.array([pull, pull * rewards[t]])
        regret += means[t].max(-1) - (pull * means[t]).sum(-1)
    return np.array(regret)


def compare(name: str, first_seed: int, seeds: int) -> Row:
    chosen = range(first_seed, first_seed + seeds)
    ours = pd.Series(our_regrets(name, chosen))
    row = {"Our regret": f"{ours.mean():.0f}"}
    for rival in ("discounted Thompson", "sliding-window UCB"):
        regrets = rival_regrets(name, rival, chosen)
        row[f"Over {rival}"] = paired(
            ours, pd.Series(regrets[regrets.mean(-1).argmin()])
        )
    return row


def main() -> None:
    arguments = command_line(__doc__, seeds=100).parse_args()
    jobs = [
        {"name": name, "first_seed": 0, "seeds": arguments.seeds} for name in WORLDS
    ]
    where = arguments.logs / "restless.jsonl", arguments.workers, arguments.scheduler
    write_results("bandits_restless", run_jobs(compare, jobs, *where))


if __name__ == "__main__":
    main()
