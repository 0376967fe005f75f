"""The tables of live services, contexts and laboratories."""

from __future__ import annotations

import pandas as pd

from benchmarks.optimization.statistics import by_seed, paired, ratio, worst
from benchmarks.tables import markdown, read_results


def _runs(*names: str) -> pd.DataFrame:
    return pd.DataFrame([row for name in names for row in read_results(name)])


def _as_stored(name: str, *dropped: str) -> str:
    frame = _runs(name).drop(columns=list(dropped)).rename(columns={"name": "World"})
    return markdown(list(frame), frame.to_numpy())


def _contexts() -> str:
    ours, peers, rows = _runs("contexts_reporting"), _runs("contexts_peers"), []
    for problem, runs in ours.groupby("problem"):
        own, theirs = runs.set_index("seed"), peers[peers.problem == problem]
        rivals = [x.set_index("seed") for _, x in theirs.groupby("method")]
        ratios = [paired(own.regret, rival.regret) for rival in rivals]
        times = f"{own.seconds.mean():.2g} / {theirs.seconds.mean():.2g}"
        rows.append([problem, f"{own.regret.mean():.0f}", *ratios, times])
    titles = [f"Over {method}" for method in sorted(peers.method.unique())]
    return markdown(["Problem", "Our regret", *titles, "Seconds, ours / theirs"], rows)


def _plates() -> str:
    ours, peers, rows = _runs("laboratory"), _runs("laboratory_peers"), []
    for most, method in ((10, "BayBE"), (10, "BayBE, UCB"), (1, "BayBE")):
        pair = ours[ours.replicates == most], peers[peers.method == method]
        own, theirs = (by_seed(runs, "cumulative") for runs in pair)
        best = (f"{runs.simple.mean():.2f}" for runs in pair)
        times = (f"{runs.seconds.mean():.2g}" for runs in pair)
        rows.append(
            [
                f"{'Default' if most > 1 else '`replicates=1`'} over {method}",
                *(paired(own[name], theirs[name]) for name in own),
                ratio(own, theirs),
                " / ".join(best),
                " / ".join(times),
            ]
        )
    return markdown(["Ours", *own, "All", "Best tried, ours / theirs", "Seconds"], rows)


def _transfer() -> str:
    runs = _runs("transfer_reporting")
    tables = {
        s: by_seed(x, "cumulative") for s, x in runs.groupby("source", sort=False)
    }
    cold = tables.pop("none")
    rows = [[source, ratio(x, cold), worst(x, cold)] for source, x in tables.items()]
    return markdown(
        ["Source", "Regret over a cold start's", "On the worst problem"], rows
    )


def use_case_tables() -> dict[str, str]:
    live = ("drift", "safety", "endless", "rounding")
    return {
        **{name: _as_stored(f"live_{name}") for name in live},
        "restless": _as_stored("bandits_restless", "first_seed", "seeds"),
        "contexts": _contexts(),
        "plates": _plates(),
        "transfer": _transfer(),
    }
