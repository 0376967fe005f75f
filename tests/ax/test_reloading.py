"""Whatever a call accepts can be saved and opened again, with the same meaning."""

import gzip
import json
import sqlite3
import time
from pathlib import Path

import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, StorageConfig
from ax.exceptions.core import UnsupportedError, UserInputError
from ax.storage.sqa_store import db

from botorch_gittins.ax import (
    attach_table,
    bandit_strategy,
    complete_split,
    get_plate,
    get_split,
    gittins_strategy,
    pandora_strategy,
    recommend,
    report,
    set_candidates,
    set_choices,
    should_stop,
)
from botorch_gittins.ax.library import read_library

DATA = Path(__file__).parents[1] / "data"
WET = ChoiceParameterConfig("x", ["wet", "dry", "cold"], "str", False, {"wet": ["z"]})
DECADES = ChoiceParameterConfig("x", [1, 10, 100], "int", True)


def options(client):
    return client._experiment.search_space["x"].values


@pytest.mark.parametrize(
    ("x", "values", "message"),
    [
        (WET, ["dry", "cold"], "'wet'.*depend"),
        (WET, ["wet", *map(str, range(1000))], "1,?000"),
    ],
)
def test_options_that_could_not_be_loaded_are_refused(lab, storage, x, values, message):
    run = lab(gittins_strategy(budget=9), {"x": x, "z": (0.0, 1.0)}, storage=storage)
    with pytest.raises(UserInputError, match=message):
        set_choices(run.client, "x", values)
    assert all(options(c) == x.values for c in (run.client, *run.reloads()))


def test_zero_may_join_options_on_a_log_scale(lab, storage):
    run = lab(gittins_strategy(budget=9, seed=0), {"x": DECADES}, storage=storage)
    run.run(lambda x: -x, 3)
    set_choices(run.client, "x", [100, 0, 1, 10])
    for client in run.reloads():
        assert options(client) == [0, 1, 10, 100]
        assert client.get_next_trials(1)


def test_options_that_an_earlier_release_saved_wrongly_open(lab):
    run = lab(None, {"x": WET, "z": (0.0, 1.0), "n": [1, 10, 100]})
    saved = json.loads(json.dumps(run.client._to_json_snapshot()))
    x, _, n = saved["experiment"]["search_space"]["parameters"]
    x["values"] = ["dry", "cold"]
    n.update(values=[0, 1, 10, 100], is_ordered=True, log_scale=True)
    with pytest.warns(UserWarning, match="'wet'.*set_candidates"):
        client = Client._from_json_snapshot(saved)
    assert client._experiment.search_space["n"].values == [0, 1, 10, 100]


@pytest.mark.parametrize("among", [None, [{"x": "b"}, {"x": "c"}]])
def test_a_split_beside_a_baseline_reloads_as_it_ran(lab, storage, among):
    strategy = bandit_strategy(budget=9000, outcome="binary", seed=0)
    run = lab(strategy, {"x": list("abc")}, storage=storage)
    run.client.attach_baseline({"x": "a"})
    index, split = get_split(run.client, 3000, among=among)
    complete_split(run.client, index, split.assign(y=split.pulls // 20))
    for client in run.reloads():
        experiment = client._experiment
        assert experiment.status_quo == run.experiment.status_quo
        assert experiment.trials[1].arm_weights == run.experiment.trials[1].arm_weights


def test_splits_and_campaigns_saved_by_an_earlier_release_open(tmp_path):
    with sqlite3.connect(tmp_path / "ax.db") as connection:
        script = (DATA / "ax_splits_laboratory_v1.sql.gz").read_bytes()
        connection.executescript(gzip.decompress(script).decode())
    storage = StorageConfig(url=f"sqlite:///{tmp_path}/ax.db")
    db.init_engine_and_session_factory(url=storage.url, force_init=True)
    for shop in (
        Client.load_from_json_file(str(DATA / "ax_splits_v1.json")),
        Client.load_from_database("shop", storage),
    ):
        assert report(shop).pulls.to_dict() == {
            "old": 1000,
            "bold": 1000,
            "short": 7000,
        }
        assert recommend(shop) == {"page": "short"}
    plate = get_plate(Client.load_from_database("lab", storage), 9, replicates=1)
    assert sorted(plate.heat) == [30, 50, 60, 70, 99]


@pytest.mark.parametrize(
    "ask", [lambda c: c.get_next_trials(1), lambda c: get_plate(c, 1)]
)
def test_a_weighted_constraint_keeps_all_its_metrics(lab, storage, ask):
    run = lab(gittins_strategy(budget=9), limits=["a + 2 * b <= 1"], storage=storage)
    ask(run.client)
    for client in run.reloads():
        (limit,) = client._experiment.optimization_config.outcome_constraints
        assert (dict(limit.metric_weights), limit.bound) == ({"a": 1, "b": 2}, 1)


@pytest.mark.parametrize("zone", ["UTC-2", "UTC+9"])
def test_a_deadline_is_the_same_in_another_time_zone(lab, monkeypatch, tmp_path, zone):
    try:
        monkeypatch.setenv("TZ", "UTC")
        time.tzset()
        run = lab(pandora_strategy(seconds=3600, seed=0))
        run.run(lambda x: x, 2)
        run.client.save_to_json_file(path := str(tmp_path / "run.json"))
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        reason = should_stop(Client.load_from_json_file(path)).reason
    finally:
        monkeypatch.undo()
        time.tzset()
    assert 3000 < float(reason.split()[0]) <= 3600


@pytest.mark.parametrize("objective", ["-(y - 5)**2", "y**2 - z", "1 / y", "2**y"])
@pytest.mark.parametrize("strategy", [gittins_strategy, bandit_strategy])
def test_an_objective_that_is_not_linear_is_refused(lab, strategy, objective):
    with pytest.raises(UnsupportedError, match="not a weighted sum"):
        lab(strategy(budget=9), {"x": (0, 9)}, objective).ask()


def fits_or_changes_nothing(run, edit):
    """Whether `edit` was accepted. Either way, all that is in memory is saved."""
    try:
        edit()
    except UserInputError as error:
        assert "Ax's" in str(error)  # noqa: PT017
        assert db.get_engine().dialect.name != "sqlite"
        return False
    finally:
        for client in run.reloads():
            assert options(client) == options(run.client)
            assert read_library(client._experiment) == read_library(run.experiment)
    return True


@pytest.mark.parametrize("rows", [700, 20_000])
def test_a_large_library_fits_or_is_refused_whole(lab, storage, rng, rows):
    space = {"x": list("abc"), **dict.fromkeys("uvw", (0.0, 1.0))}
    run = lab(gittins_strategy(budget=9), space, storage=storage)
    table = pd.DataFrame(rng.random((rows, 4)), columns=list("uvwy")).assign(x="a")
    fitted = [
        fits_or_changes_nothing(run, lambda: set_candidates(run.client, table)),
        fits_or_changes_nothing(
            run, lambda: attach_table(run.client, table[: rows - 200], related="old")
        ),
    ]
    assert all(fitted) or rows > 700
    names = ["a", *(f"reagent {i}" for i in range(900))]
    fits_or_changes_nothing(run, lambda: set_choices(run.client, "x", names))


def test_a_split_of_many_arms_fits(lab, storage):
    strategy = bandit_strategy(budget=10**6, outcome="binary", seed=0)
    run = lab(strategy, {"x": (1, 750)}, storage=storage)
    index, split = get_split(run.client, 75_000)
    complete_split(run.client, index, split.assign(y=split.x % 7))
    assert len(split) == 750
    pd.testing.assert_frame_equal(
        report(run.reloads()[-1]), report(run.client), atol=1e-6
    )
    (saved,) = run.experiment.trials[index].generator_runs
    for column in (saved.gen_metadata, saved.candidate_metadata_by_arm_signature):
        assert len(json.dumps(column)) < 2**16
