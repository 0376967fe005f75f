"""Which trials the rows with no `trial_index` are.

Such a row never overwrites a result. A table is an old one told again, perhaps with
more rows; or else its rows are all new. One that could be either is refused.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from botorch_gittins.data.comparison import Comparison, Pairs
from botorch_gittins.data.runs import INDEX
from botorch_gittins.data.sheet import brief
from botorch_gittins.utils.errors import InputError

# A result with this many significant digits does not recur by chance.
_PRECISE = 4
# Rows equal to old trials are those trials once their results have this many digits,
# with one more for each row: fewer if they are the whole table or the whole history.
_ENOUGH, _ENOUGH_IF_WHOLE = 9, 4


def recognise(table: Comparison, rows: list[int], named: Pairs) -> Pairs:
    """The trials of those `rows` that have one, given those of the rows `named`."""
    is_open = ~_mask(table, named)
    finished, running = table.finished & is_open, table.running & is_open
    whole = [row for row in rows if not np.isnan(table.told.rewards[row])]
    is_retold = bool(table.finished[list(named.values())].any())
    found = _retold(table, whole, finished, running, is_retold)
    found |= table.pair(_besides(rows, found), running)
    new = _besides(whole, found)
    rounded = table.pair_rounded(new, (finished | running) & ~_mask(table, found))
    if len(rounded) > 1:
        raise _doubt(table, rounded, "those rounded")
    # A row with only other metrics is a finished trial; first one that lacks them.
    told = {metric for run in table.runs for metric in run.readings}
    lacking = np.array([bool(told - t.readings.keys()) for t in table.history.trials])
    partial = _besides(rows, {*found, *whole})
    for among in (finished & lacking.astype(bool), finished):
        found |= table.pair(_besides(partial, found), among & ~_mask(table, found))
    if changed := {r: t for r, t in found.items() if table.contradicts(r, t)}:
        raise _doubt(table, changed, "corrections")
    return found


def _retold(
    table: Comparison,
    rows: list[int],
    finished: np.ndarray,
    running: np.ndarray,
    is_retold: bool,
) -> Pairs:
    """The rows that are finished trials told again."""
    equal = table.pair(rows, finished, result=True)
    others = _besides(rows, equal)
    if equal and not is_retold and _are_awaited(table, equal, others, running):
        return {}
    others = _besides(others, table.pair(others, running))
    # A corrected row still has either its settings or its result.
    left = finished & ~_mask(table, equal)
    alike = table.pair(others, left)
    left &= ~_mask(table, alike) & _telling(table)
    moved = table.pair(_besides(others, alike), left, settings=False, result=True)

    precise = [row for row in equal | moved if _digits(table, row) >= _PRECISE]
    if 2 * len(moved.keys() & precise) > len(rows):
        raise _doubt(table, moved, "corrections")
    if alike and _is_converted(table, equal | alike):
        raise _doubt(table, alike, "corrections")
    # Replicates may tie with a few old results, under a third of them.
    is_chance = 2 * len(equal) < max(len(alike), 1) and equal.keys().isdisjoint(precise)
    if is_chance and not is_retold:
        return {}
    if alike or moved:
        raise _doubt(table, alike | moved, "corrections")
    is_whole = len(equal) in (len(rows), finished.sum())
    needed = _ENOUGH_IF_WHOLE if is_whole else _ENOUGH
    if not (is_retold or precise or _evidence(table, equal) >= needed):
        raise _doubt(table, equal, "those again")
    return equal


def _are_awaited(
    table: Comparison, equal: Pairs, others: list[int], running: np.ndarray
) -> bool:
    """Whether the rows equal to finished trials are of running replicates of those."""
    if not equal.keys() <= table.pair([*others, *equal], running).keys():
        return False
    is_noisy = table.history.objective_is_noisy or table.told.objective_is_noisy
    is_chance = _telling(table)[list(equal.values())].sum() < 2
    if not (is_chance or is_noisy or others):
        raise _doubt(table, equal, "those again")
    return is_chance or not is_noisy


def _is_converted(table: Comparison, pairs: Pairs) -> bool:
    """Whether the rows' results are the trials', rounded or in other units."""
    new = table.told.rewards[list(pairs)]
    old = table.history.rewards[list(pairs.values())]
    if len(set(old)) < 2:
        return False
    roundings = ((a.round(d), b) for d in range(9) for a, b in ((old, new), (new, old)))
    if any(np.allclose(a, b, 1e-9, 0) for a, b in roundings):
        return True
    return len(set(old)) > 2 and np.allclose(
        new * (old @ old), old * (old @ new), 1e-6, 0
    )


def _telling(table: Comparison) -> np.ndarray:
    """Which trials have a result that no other has, so that it identifies them."""
    rewards = table.history.rewards.round(9)
    values, counts = np.unique(rewards, return_counts=True)
    return np.isin(rewards, values[counts == 1])


def _digits(table: Comparison, row: int) -> int:
    mantissa, _ = f"{abs(table.told.rewards[row]):.6e}".split("e")
    return len(mantissa.replace(".", "").rstrip("0"))


def _evidence(table: Comparison, equal: Pairs) -> int:
    is_telling = _telling(table)
    return sum(1 + _digits(table, row) for row, t in equal.items() if is_telling[t])


def _besides(rows: list[int], taken: Iterable[int]) -> list[int]:
    return sorted(set(rows).difference(taken))


def _mask(table: Comparison, pairs: Pairs) -> np.ndarray:
    return np.isin(np.arange(len(table.numbers)), list(pairs.values()))


def _doubt(table: Comparison, pairs: Pairs, what: str) -> InputError:
    return InputError(
        f"Rows {table.labels(pairs)} of `table` are like trials "
        f"{brief(table.numbers[list(pairs.values())].tolist())}, and may be {what} or "
        f"new runs. Add a {INDEX} column, with what `get_plate` or `attach_table` "
        f"returned; number new runs from {table.next_number} on."
    )
