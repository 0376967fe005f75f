"""Beliefs as plain data and as JSON files."""

from __future__ import annotations

import json
import os
import reprlib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from botorch_gittins.bandits.arguments import check_whole, to_tensor
from botorch_gittins.bandits.belief import Belief
from botorch_gittins.bandits.beta import BetaBelief
from botorch_gittins.bandits.gaussian import CorrelatedBelief, GaussianBelief
from botorch_gittins.utils.files import replace_file

FORMAT_VERSION = 1
_KINDS: dict[str, type[Belief]] = {
    "beta": BetaBelief,
    "gaussian": GaussianBelief,
    "correlated": CorrelatedBelief,
}
_RECORD = ("pulls", "totals", "pending")


def _fields(kind: str) -> dict[str, str]:
    """The saved name and the attribute of each tensor."""
    return {name.lstrip("_"): name for name in (*_KINDS[kind].posterior, *_RECORD)}


def _checksum(belief: Belief, kind: str) -> int:
    # It covers values, not text, so that any JSON tool may reformat the file.
    checksum = zlib.crc32(json.dumps([kind, belief.arms]).encode())
    for name in _fields(kind).values():
        values = (getattr(belief, name) + 0.0).numpy()  # Adding 0 turns -0 into 0.
        checksum = zlib.crc32(values.astype("<f8").tobytes(), checksum)
    return checksum


def to_dict(belief: Belief) -> dict[str, Any]:
    """A belief as lists, numbers and strings, which `from_dict` restores exactly."""
    kind = next((k for k, cls in _KINDS.items() if type(belief) is cls), None)
    if kind is None:
        names = ", ".join(cls.__name__ for cls in _KINDS.values())
        raise TypeError(f"`belief` must be one of {names}; got {belief!r}.")
    belief.check_unbatched()
    return {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "arms": list(belief.arms),
        **{key: getattr(belief, name).tolist() for key, name in _fields(kind).items()},
        "checksum": _checksum(belief, kind),
    }


def from_dict(data: Mapping[str, Any]) -> Belief:
    """Restore what `to_dict` returned. Data edited on purpose must lose `checksum`."""
    if not isinstance(data, Mapping) or "format_version" not in data:
        raise ValueError(
            f"`data` is not a saved belief; got {reprlib.repr(data)}. Pass what "
            "`to_dict` returned."
        )
    if data["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"`format_version` is {data['format_version']!r}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade botorch_gittins."
        )
    kind = data.get("kind")
    if kind not in list(_KINDS):
        raise ValueError(f"`kind` must be one of {list(_KINDS)}; got {kind!r}.")
    expected = {"format_version", "kind", "arms", *_fields(kind)}
    if wrong := expected ^ (data.keys() - {"checksum"}):
        raise ValueError(
            f"The fields {sorted(wrong, key=str)} are missing or unknown; a {kind} "
            f"belief has {sorted(expected)}."
        )
    try:
        belief = _build(kind, data)
    except TypeError as error:
        raise ValueError(str(error)) from error
    if "checksum" in data and data["checksum"] != _checksum(belief, kind):
        raise ValueError(
            f"`checksum` {data['checksum']!r} does not match the data. If the data "
            "were edited on purpose, delete that field."
        )
    return belief


def _build(kind: str, data: Mapping[str, Any]) -> Belief:
    arms = data["arms"]
    if not isinstance(arms, list):
        raise ValueError(f"`arms` must be a list of names; got {reprlib.repr(arms)}.")
    tensors = {key: to_tensor(key, data[key]) for key in _fields(kind)}
    for key, tensor in tensors.items():
        dims = 2 if key == "factor" else 1
        if tensor.dim() != dims or len(tensor) != len(arms) or not tensor.numel():
            raise ValueError(
                f"`{key}` must have an entry for each of the {len(arms)} arms; got "
                f"shape {tuple(tensor.shape)}."
            )
    for key in ("pulls", "pending"):
        check_whole(key, tensors[key], "It counts pulls.")
    # The constructors check the posterior as they would a prior.
    prior = {k: v for k, v in tensors.items() if k not in (*_RECORD, "factor")}
    belief = (BetaBelief if kind == "beta" else GaussianBelief)(arms, **prior)
    if kind == "correlated":
        assert isinstance(belief, GaussianBelief)
        belief = CorrelatedBelief.from_factor(belief, tensors["factor"])
    belief.pulls, belief.totals, belief.pending = (tensors[key] for key in _RECORD)
    return belief


def save(belief: Belief, path: str | os.PathLike[str]) -> None:
    """Write a belief as JSON. If writing fails, an existing file stays as it was."""
    text = json.dumps(to_dict(belief), allow_nan=False) + "\n"
    replace_file(path, text.encode())


def load(path: str | os.PathLike[str]) -> Belief:
    """Read a belief that `save` wrote, refusing a file that has been damaged."""
    try:
        return from_dict(json.loads(Path(path).expanduser().read_bytes()))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"Cannot read a belief from {str(path)!r}; if the file is damaged, restore "
            f"a copy. {error}"
        ) from error
