"""The one runner: resumable, parallel, and the same on joblib and on Dask."""

from __future__ import annotations

import argparse
import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from dask.distributed import Client
from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from benchmarks.tables import ROOT, Row


def _work(function: Callable[..., Row], job: Row) -> Row:
    torch.set_num_threads(1)
    return {**job, **function(**job)}


def _finished(log: Path) -> list[Row]:
    """The rows logged so far. A line cut short by an interruption is dropped."""
    with log.open("ab+") as file:
        file.seek(0)
        whole = file.read().rpartition(b"\n")
        file.truncate(len(whole[0]) + len(whole[1]))
    return [json.loads(line) for line in whole[0].splitlines()]


def fingerprint(*folders: Path) -> str:
    """A name for the code and the data files in `folders`, as they now are."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.npz")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def command_line(description: str | None, seeds: int) -> argparse.ArgumentParser:
    """The options that every benchmark on this runner takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--workers", type=int, default=2, help="local processes")
    parser.add_argument("--scheduler", help="the address of a Dask scheduler to use")
    parser.add_argument(
        "--logs", type=Path, default=Path("runs"), help="where runs resume from"
    )
    return parser


def run_jobs(
    function: Callable[..., Row],
    jobs: Iterable[Row],
    log: Path,
    workers: int = 2,
    scheduler: str | None = None,
    code: Sequence[Path] = (ROOT / "botorch_gittins", ROOT / "benchmarks"),
) -> list[Row]:
    """Call `function(**job)` for each job not yet in `log`, and return every job's row.

    Args:
        function: Returns plain data, and depends on its arguments alone.
        jobs: Keyword arguments of plain scalars, with the same keys in each.
        log: A JSON-lines file, which gains a line as each job ends. Its name gains the
            fingerprint of `code`, so that no run outlives a change.
        workers: The number of local processes.
        scheduler: The address of a Dask scheduler to use instead.
        code: The folders that the results depend on.
    """
    jobs, log = list(jobs), log.with_stem(f"{log.stem}-{fingerprint(*code)}")
    log.parent.mkdir(parents=True, exist_ok=True)

    def key(row: Row) -> tuple[Any, ...]:
        return tuple(row.get(name) for name in jobs[0])

    rows = {key(row): row for row in _finished(log)}
    todo = [job for job in jobs if key(job) not in rows]
    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(Client(scheduler))
            stack.enter_context(parallel_config("dask"))
        file = stack.enter_context(log.open("a"))
        parallel = Parallel(
            -1 if scheduler else workers, return_as="generator_unordered"
        )
        results = parallel(delayed(_work)(function, job) for job in todo)
        for row in tqdm(
            results, total=len(jobs), initial=len(jobs) - len(todo), unit="run"
        ):
            print(json.dumps(row), file=file, flush=True)
            rows[key(row)] = row
    return [rows[key(job)] for job in jobs]
