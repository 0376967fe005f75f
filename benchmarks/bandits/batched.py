"""Rules for weighted batches: `python -m benchmarks.bandits.batched`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.tables import Row, write_results
from botorch_gittins.bandits import Belief, BetaBelief, Estimate, batch_weights
from botorch_gittins.bandits.policies.base import best

# From a batched belief, the batch's size and the horizon (`batch x 1`), to weights.
Rule = Callable[[Belief, Tensor, Tensor, np.random.Generator], Tensor]

# Arms, the prior's alpha and beta, the size of a batch and the number of batches.
PROBLEMS = [
    (5, 1, 1, 20, 10),
    (8, 1, 1, 200, 4),
    (3, 30, 70, 500, 6),
    (6, 2, 100, 2000, 8),
    (4, 5, 500, 100_000, 3),
]


def gittins(
    belief: Belief, size: Tensor, horizon: Tensor, rng: np.random.Generator
) -> Tensor:
    return batch_weights(belief, size, horizon=horizon)


def greedy(
    belief: Belief, size: Tensor, horizon: Tensor, rng: np.random.Generator
) -> Tensor:
    return (belief.mean == belief.mean.amax(-1, keepdim=True)).double()


def even(
    belief: Belief, size: Tensor, horizon: Tensor, rng: np.random.Generator
) -> Tensor:
    return torch.ones_like(belief.mean)


def thompson(
    belief: Belief,
    size: Tensor,
    horizon: Tensor,
    rng: np.random.Generator,
    scale: float = 1.0,
) -> Tensor:
    """Each arm's share of posterior draws: one a pull, up to 500."""
    draws = belief.replicate(min(int(size.max()), 500)).sample(rng)
    draws = belief.mean.lerp(draws, scale)
    return (draws == draws.amax(-1, keepdim=True)).double().sum(0)


def forward_looking(
    belief: Belief, size: Tensor, horizon: Tensor, rng: np.random.Generator
) -> Tensor:
    """Villar, Wason and Bowden: the index's pulls if rewards came during the batch.

    It averages 64 simulated batches, each played in 12 steps of growing length.
    """
    trial = belief.replicate(64)
    assert isinstance(trial, BetaBelief)
    rates = trial.sample(rng).numpy()
    for step in range(12):
        length = (size * ((step + 1) / 12) ** 2).ceil() - (
            size * (step / 12) ** 2
        ).ceil()
        left = (horizon - trial.clock).clamp_min(1)
        arm = best(trial.gittins_index(horizon=left), rng)
        pulls = torch.zeros_like(trial.pulls).scatter(-1, arm, length.expand_as(arm))
        wins = rng.binomial(pulls.long().numpy(), rates)
        trial.record(pulls, torch.from_numpy(wins).double())
    return (trial.pulls - belief.pulls).sum(0)


def replay(
    rule: Rule, prior: BetaBelief, rates: Tensor, horizon: Tensor, batch: int, seed: int
) -> Tensor:
    """The successes that each experiment expects to lose against its best arm.

    `rates` is `experiments x K`, and `horizon`, their lengths, is `experiments x 1`.
    """
    rng = np.random.default_rng(seed)
    pulls, wins = torch.zeros_like(rates), torch.zeros_like(rates)
    for done in range(0, int(horizon.max()), batch):
        live = horizon[:, 0] > done
        belief = prior.replicate(int(live.sum()))
        belief.record(pulls[live], wins[live])
        size = (horizon[live] - done).clamp_max(batch)
        weights = rule(belief, size, horizon[live], rng)
        shares = (weights / weights.sum(-1, keepdim=True)).numpy()
        served = rng.multinomial(size[:, 0].long().numpy(), shares)
        pulls[live] += torch.from_numpy(served)
        wins[live] += torch.from_numpy(rng.binomial(served, rates[live].numpy()))
    return (pulls * (rates.amax(-1, keepdim=True) - rates)).sum(-1)


def against(losses: dict[str, Tensor], rival: str) -> list[Row]:
    """Each rule's mean loss, and its ratio to the rival's with a paired error."""
    rows, base = [], losses[rival]
    for name, loss in losses.items():
        ratio = float(loss.mean() / base.mean())
        error = Estimate.of((loss - ratio * base) / base.mean()).standard_error
        rows.append({"rule": name, "loss": Estimate.of(loss), "ratio": (ratio, error)})
    return rows


def compare(
    arms: int, alpha: float, beta: float, batch: int, batches: int, runs: int = 1000
) -> list[Row]:
    prior = BetaBelief(arms, alpha=alpha, beta=beta, learn=False)
    rates = prior.replicate(runs).sample(np.random.default_rng(11))
    horizon = rates.new_full((runs, 1), batch * batches)
    play = partial(replay, prior=prior, rates=rates, horizon=horizon, batch=batch)
    rules: dict[str, Rule] = {
        "Gittins": gittins,
        "Forward-looking": forward_looking,
        "Thompson": thompson,
        "Greedy": greedy,
    }
    losses = {name: play(rule, seed=12) for name, rule in rules.items()}
    problem = f"{arms} arms from Beta({alpha}, {beta}), {batches} batches of {batch:,}"
    return [{"problem": problem} | row for row in against(losses, "Thompson")]


if __name__ == "__main__":
    torch.set_num_threads(1)
    write_results(
        "bandits_batched", [row for sizes in PROBLEMS for row in compare(*sizes)]
    )
