"""Beliefs as plain data and as JSON files."""

from __future__ import annotations

import json
import os
import reprlib
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from botorch_gittins.bandits.arguments import check_whole, to_tensor
from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.binary import BetaBelief
from botorch_gittins.bandits.beliefs.contextual import ContextualBelief, ContextualPull
from botorch_gittins.bandits.beliefs.correlated import CorrelatedBelief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.beliefs.gaussian import GaussianBelief
from botorch_gittins.bandits.beliefs.record import Record
from botorch_gittins.bandits.inference.cells import Cells, joined
from botorch_gittins.bandits.inference.features import read_context
from botorch_gittins.bandits.inference.filters import RATES, Filters
from botorch_gittins.bandits.inference.ledger import Ledger, Rows
from botorch_gittins.bandits.inference.pooling import START
from botorch_gittins.utils.arguments import check_range, to_count
from botorch_gittins.utils.files import replace_file

FORMAT_VERSION = 4
_RECORD = ("pulls", "totals", "pending")
# The arrays of a belief that is saved as its posterior, which format 1 did for all.
_POSTERIORS = {
    "beta": ("alpha", "beta"),
    "gaussian": ("mean", "variance", "noise_variance"),
    "correlated": ("mean", "variance", "noise_variance", "factor"),
}


def _checksum(data: Mapping[str, Any]) -> int:
    """It covers values, not text, so that any JSON tool may reformat the file."""
    if data["format_version"] == 1:
        checksum = zlib.crc32(json.dumps([data["kind"], data["arms"]]).encode())
        for name in (*_POSTERIORS[data["kind"]], *_RECORD):
            # Adding 0 turns -0 into 0.
            checksum = zlib.crc32(
                (np.array(data[name], "<f8") + 0.0).tobytes(), checksum
            )
        return checksum
    text = json.dumps({key: value for key, value in data.items() if key != "checksum"})
    plain = json.loads(text, parse_int=float, parse_float=lambda x: float(x) + 0.0)
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())


def to_dict(belief: Record) -> dict[str, Any]:
    """A belief as lists, numbers and strings, which `from_dict` restores exactly.

    Args:
        belief: The belief.

    Returns:
        Plain data, ready for JSON or a database.

    Example:
        >>> text = json.dumps(to_dict(belief))
    """
    if type(belief) is CorrelatedBelief:
        names = (*_POSTERIORS["correlated"], *_RECORD)
        own = {"kind": "correlated", **{x: getattr(belief, x).tolist() for x in names}}
    elif type(belief) is ContextualBelief:
        own = {
            "kind": "contextual",
            **{
                name: getattr(belief, name).tolist() for name in (*_RECORD, "variances")
            },
            "fitted": belief.fitted,
            "results": [[r.arm, dict(r.context), *r[2:]] for r in belief.results],
        }
    elif isinstance(belief, FamilyBelief) and "kind" in vars(type(belief)):
        own = {
            "kind": belief.kind,
            "prior": belief.prior.tolist(),
            "trust": max(belief.trust, -1e300),
            "learn": belief.learn,
            "learns_noise": belief.learns_noise,
            "pending": belief.pending.tolist(),
            "loose": np.array(belief.ledger.unbatched).tolist(),
            "filters": [x.tolist() for x in belief.ledger.filters or ()],
            "periods": _periods(belief.ledger),
            "maximize": belief.maximize,
            "recent": list(map(list, belief.recent)),
        }
    else:
        raise TypeError(
            "`belief` must be a CorrelatedBelief, a ContextualBelief, or a "
            f"FamilyBelief whose class sets its own `kind`; got {belief!r}."
        )
    belief.check_unbatched()
    retired = [arm for arm in belief.arms if arm in belief.retired]
    data = {
        "format_version": FORMAT_VERSION,
        "arms": list(belief.arms),
        "retired": retired,
        **own,
    }
    return {**data, "checksum": _checksum(data)}


def _periods(ledger: Ledger) -> list[list[Any]]:
    """For each: its label, its arms, their cells, and whether it is final."""
    rows = ledger.rows.only(np.lexsort([ledger.rows.arm, ledger.rows.period]))
    ends = rows.period.searchsorted(np.arange(len(ledger.periods) + 1))
    cells = np.array(rows.cells)
    return [
        [label, rows.arm[part].tolist(), cells[:, part].tolist(), bool(is_final)]
        for label, is_final, part in zip(
            ledger.periods, ledger.is_final, map(slice, ends, ends[1:]), strict=True
        )
    ]


def from_dict(data: Mapping[str, Any]) -> Any:
    """Restore what `to_dict` returned. Data edited on purpose must lose `checksum`.

    Args:
        data: What `to_dict` returned.

    Returns:
        The belief.

    Example:
        >>> belief = from_dict(json.loads(text))
    """
    if not isinstance(data, Mapping) or "format_version" not in data:
        raise ValueError(
            f"`data` is not a saved belief; got {reprlib.repr(data)}. Pass what "
            "`to_dict` returned."
        )
    if data["format_version"] not in (1, 3, FORMAT_VERSION):
        raise ValueError(
            f"`format_version` is {data['format_version']!r}, and this release reads "
            f"1, 3 and {FORMAT_VERSION}. Upgrade botorch_gittins."
        )
    kinds = ["correlated", "contextual", *FamilyBelief.kinds]
    if data.get("kind") not in kinds:
        raise ValueError(
            f"`kind` must be one of {kinds}; got {data.get('kind')!r}. Import a family "
            "of your own before loading it."
        )
    try:
        if not isinstance(data["arms"], list):
            raise ValueError(
                f"`arms` must be a list of names; got {reprlib.repr(data['arms'])}."
            )
        if "checksum" in data and data["checksum"] != _checksum(data):
            raise ValueError(
                f"`checksum` {data['checksum']!r} does not match the data. If the data "
                "were edited on purpose, delete that field."
            )
        whole = data["format_version"] == 1 or data["kind"] == "correlated"
        read = _from_results if data["kind"] == "contextual" else _from_ledger
        belief, fields = (_from_posterior if whole else read)(data)
        if data["format_version"] > 1:
            belief.retire(data["retired"])
            fields = (*fields, "retired")
    except (TypeError, KeyError, IndexError, OverflowError) as error:
        raise ValueError(f"A field is missing or malformed: {error}.") from error
    if unknown := data.keys() - {"format_version", "kind", "arms", "checksum", *fields}:
        raise ValueError(
            f"The fields {sorted(unknown, key=str)} are unknown. Delete them."
        )
    belief.pending = _array("pending", data["pending"], len(belief.arms))
    check_whole("pending", belief.pending, "It counts pulls.")
    return belief


def _array(name: str, value: Any, *shape: int) -> torch.Tensor:
    """A saved array, whose shape must be that given; -1 is any size but 0."""
    tensor = to_tensor(name, value)
    if tensor.dim() != len(shape) or any(
        size not in (found, -1) or not found
        for size, found in zip(shape, tensor.shape, strict=True)
    ):
        raise ValueError(
            f"`{name}` must have shape {shape}; got {tuple(tensor.shape)}."
        )
    return tensor


def _from_posterior(data: Mapping[str, Any]) -> tuple[Record, tuple[str, ...]]:
    """A belief that goes on from its saved posterior, with nothing more to learn."""
    arms, kind = data["arms"], data["kind"]
    arrays: Any = {
        name: _array(name, data[name], len(arms), *[-1] * (name == "factor"))
        for name in _POSTERIORS[kind]
    }
    pulls, totals = (_array(name, data[name], len(arms)) for name in _RECORD[:2])
    check_whole("pulls", pulls, "It counts pulls.")
    belief: Belief
    if kind == "correlated":
        belief = CorrelatedBelief.from_factor(arms, **arrays)
        belief.pulls, belief.totals = pulls, totals
    else:
        belief = family = (BetaBelief if kind == "beta" else GaussianBelief)(
            arms, **arrays, learn=False
        )
        record = family.ledger.unbatched._replace(
            pulls=pulls.numpy(), reward=totals.numpy()
        )
        family.adopt(Ledger(record))
    return belief, (*arrays, *_RECORD)


def _read_ledger(data: Mapping[str, Any]) -> Ledger:
    arms, fields = len(data["arms"]), len(Cells._fields)
    unbatched = Cells(*_array("loose", data["loose"], fields, arms).numpy())
    labels, is_final, parts = {}, [], [Rows.empty()]
    for i, (label, positions, cells, final) in enumerate(data["periods"]):
        check_range("periods", arm := _array("periods", positions, -1), 0, arms - 1)
        saved = Cells(*_array("periods", cells, fields, len(arm)).numpy())
        parts.append(Rows(np.full(len(arm), i), arm.long().numpy(), saved))
        labels[label] = i
        is_final.append(bool(final))
    period, arm, cells = zip(*parts, strict=True)
    rows = Rows(np.concatenate(period), np.concatenate(arm), joined(list(cells)))
    ledger = Ledger(unbatched, labels, np.array(is_final, bool), rows)
    if not data["filters"]:
        return ledger
    shapes = zip(data["filters"], (arms, arms, 3), strict=True)
    filters = Filters(*(_array("filters", x, len(RATES), n).numpy() for x, n in shapes))
    return replace(ledger, filters=filters, filtered=np.array(unbatched[:2]))


def _from_ledger(data: Mapping[str, Any]) -> tuple[Record, tuple[str, ...]]:
    kind = FamilyBelief.kinds[data["kind"]]
    belief = kind.__new__(kind)
    Belief.__init__(belief, data["arms"])
    belief.prior = _array("prior", data["prior"], 3, len(belief.arms)).numpy()
    check_range("prior", torch.from_numpy(belief.prior[1:]), 0, open_low=True)
    belief.trust, belief.learn = float(data["trust"]), bool(data["learn"])
    if kind.law.constant:
        belief.learns_noise = bool(data["learns_noise"])
    belief.maximize = bool(data.get("maximize", True))
    belief.adopt(_read_ledger(data))
    fields = ["prior", "trust", "learn", "learns_noise", "pending"]
    fields += ["loose", "filters", "periods"]
    if data["format_version"] > 3:
        fields += ["maximize", "recent"]
        for position, reward in data["recent"]:
            last = len(belief.arms) - 1
            belief.add_pull(to_count("recent", position, 0, last), float(reward))
    return belief, tuple(fields)


def _from_results(data: Mapping[str, Any]) -> tuple[Record, tuple[str, ...]]:
    belief = ContextualBelief(data["arms"])
    belief.pulls, belief.totals = (
        _array(x, data[x], len(belief.arms)) for x in _RECORD[:2]
    )
    belief.variances = _array("variances", data["variances"], len(START)).numpy()
    belief.results = [
        ContextualPull(k, read_context(x), *rest) for k, x, *rest in data["results"]
    ]
    belief.fitted = data["fitted"]
    if belief.results:
        belief.rebuild()
    return belief, (*_RECORD, "variances", "fitted", "results")


def save(belief: Record, path: str | os.PathLike[str]) -> None:
    """Write a belief as JSON. If writing fails, an existing file stays as it was.

    Args:
        belief: The belief.
        path: The file to write.

    Example:
        >>> save(belief, "test.json")
    """
    text = json.dumps(to_dict(belief), allow_nan=False) + "\n"
    replace_file(path, text.encode())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a belief that `save` wrote, refusing a file that has been damaged.

    Args:
        path: The file to read.

    Returns:
        The belief.

    Example:
        >>> belief = load("test.json")
    """
    try:
        return from_dict(json.loads(Path(path).expanduser().read_bytes()))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"Cannot read a belief from {str(path)!r}; if the file is damaged, restore "
            f"a copy. {error}"
        ) from error
