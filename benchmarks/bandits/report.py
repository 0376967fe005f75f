"""The docs' tables of the bandit benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from benchmarks.bandits.thesis_published import PUBLISHED
from benchmarks.tables import Row, markdown, read_results

Table = list[list[str]]


def _estimate(pair: Sequence[float], digits: int) -> str:
    return f"{pair[0]:z.{digits}f} ± {pair[1]:.{digits}f}"


def _time(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds >= 0.1 else f"{1e3 * seconds:.2g} ms"


def _pivot(
    rows: Iterable[Row], down: str, across: str, cell: Callable[[Row], str], head: str
) -> Table:
    """One line for each value of `down`, and one column for each of `across`."""
    lines: dict[str, dict[str, str]] = {}
    for row in rows:
        lines.setdefault(row[down], {})[head.format(row[across])] = cell(row)
    columns = list(next(iter(lines.values())))
    return [["", *columns], *([k, *(v[c] for c in columns)] for k, v in lines.items())]


def _speed(*groups: str) -> list[Row]:
    return [row for row in read_results("bandits_speed") if row["group"] in groups]


def index_speed() -> Table:
    return [
        ["Work", "Time"],
        *([r["work"], _time(r["seconds"])] for r in _speed("index", "year")),
    ]


def simulator_speed() -> Table:
    rows = _speed("simulate")
    return [
        ["Policy", "Time"],
        *([row["work"], _time(row["seconds"])] for row in rows),
        ["Peak memory of the whole process", f"{rows[-1]['bytes'] / 1e9:.2f} GB"],
    ]


def scale() -> Table:
    rows = _speed("BetaBelief", "GaussianBelief")
    return _pivot(
        (row | {"work": f"`{row['group']}`: {row['work']}"} for row in rows),
        "work",
        "arms",
        lambda row: f"{_time(row['seconds'])}, {row['bytes'] / 1e6:.2g} MB",
        "{:,} arms",
    )


def exact() -> Table:
    (row,) = read_results("bandits_exact")
    return [
        ["Check", "Result"],
        ["`solve_bernoulli`: largest error", f"{row['solver_error']:.0e}"],
        ["`BayesOptimal`: expected successes", row["optimal"]],
        ["`Gittins(horizon=60)`: expected successes", row["gittins"]],
    ]


def accuracy() -> Table:
    table = [["alpha", "beta", "Future", "Against", "States", "Largest error"]]
    for row in read_results("bandits_accuracy"):
        alpha, beta, pulls = (f"{low:g} to {high:g}" for low, high in row["limits"])
        future = "horizon" if row["kind"] == "horizon" else "1 / (1 - discount)"
        error = f"{row['in_sd']:.2%}"
        table.append(
            [
                alpha,
                beta,
                f"{future} {pulls}",
                row["truth"],
                f"{row['states']:,}",
                error,
            ]
        )
    return table


def field(problem: str) -> Table:
    table = [["Policy", "Runs", "Regret", "More than Gittins"]]
    rows = [row for row in read_results("bandits_field") if row["problem"] == problem]
    for row in sorted(rows, key=lambda row: row["excess"][0]):
        tuned = row["setting"] == "tuned"
        if not (tuned and row["scale"] == 1):
            name = row["policy"] + f", tuned (scale {row['scale']})" * tuned
            excess = _estimate(row["excess"], 2) * (name != "Gittins")
            table.append(
                [name, f"{row['runs']:,}", _estimate(row["regret"], 2), excess]
            )
    return table


def _loss(row: Row) -> str:
    ratio = f" ({_estimate(row['ratio'], 3)})" * (row["ratio"][1] > 0)
    return f"{row['loss'][0]:.1f}{ratio}"


def thesis(table: str, metric: str) -> Table:
    rows = [row for row in read_results("bandits_thesis") if row["table"] == table]
    scales = sorted({row["length_scale"] for row in rows})

    def cell(row: Row) -> str:
        ours = _estimate(row[metric], 3 if metric == "largest" else 1)
        if table not in PUBLISHED or metric == "behind":
            return ours
        theirs = PUBLISHED[table][row["policy"]][metric == "largest"]
        return f"{ours} ({theirs[scales.index(row['length_scale'])]:g})"

    shown = (r for r in rows if metric != "behind" or r["behind"][1])
    return _pivot(shown, "policy", "length_scale", cell, "l = {:g}")


def upworthy() -> Table:
    rows = read_results("bandits_upworthy")
    table = _pivot(rows, "rule", "batch", _loss, "Batches of {:,}")
    prior = "Beta({:.1f}, {:.0f})".format(*rows[0]["prior"])
    table[0][0] = f"{rows[0]['tests']:,} tests, prior {prior}"
    return table


def abtests() -> Table:
    rows = read_results("bandits_abtests")
    rivals = [name for name in rows[0] if name.startswith(("Thompson", "Top-two"))]
    return [
        ["Test", "Runs", *(f"Loss over {name}" for name in rivals), "Wrong winners, %"],
        *(
            [
                row["test"],
                f"{row['runs']:,}",
                *(_estimate(row[name], 2) for name in rivals),
                " / ".join(f"{100 * share:.1f}" for share in row["wrong"]),
            ]
            for row in rows
        ),
    ]


def _as_stored(name: str) -> Table:
    rows = read_results(name)
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def families() -> Table:
    rows = read_results("bandits_families")
    return [
        ["Family", "The belief is worth", "Largest error"],
        *([row["family"], row["evidence"], f"{row['error']:.2%}"] for row in rows),
    ]


TABLES: dict[str, Callable[..., Table]] = {
    "index_speed": index_speed,
    "simulator_speed": simulator_speed,
    "scale": scale,
    "abtests": abtests,
    **{
        name: partial(_as_stored, f"bandits_{name}")
        for name in ("calibration", "steadiness", "errors", "power")
    },
    "families": families,
    "exact": exact,
    "accuracy": accuracy,
    "field": field,
    "batched": lambda: _pivot(
        read_results("bandits_batched"), "problem", "rule", _loss, "{}"
    ),
    "upworthy": upworthy,
    "thesis": thesis,
    "thesis_time": lambda: [
        ["Command", "CPU time"],
        [
            "`python -m benchmarks.bandits.thesis`",
            f"{read_results('bandits_thesis_time')[0]['seconds']} s",
        ],
    ],
}


def bandit_table(marker: str) -> str:
    """The table that a page asks for; `;` separates its name and its arguments."""
    name, *arguments = marker.split("; ")
    head, *body = TABLES[name](*arguments)
    return markdown(head, body)
