import gzip
import signal
import sqlite3
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from ax.api.client import Client
from ax.api.configs import StorageConfig
from ax.core.parameter import ParameterType, RangeParameter
from ax.generators.torch.botorch_modular.surrogate import ModelConfig, SurrogateSpec
from ax.storage.sqa_store.db import (
    create_all_tables,
    get_engine,
    init_engine_and_session_factory,
)
from ax.storage.sqa_store.load import (
    load_experiment,
    load_generation_strategy_by_experiment_name,
)
from ax.storage.sqa_store.save import save_experiment, save_generation_strategy
from botorch.models import SingleTaskGP
from packaging.requirements import Requirement

from botorch_gittins.ax import (
    bandit_strategy,
    get_plate,
    gittins_strategy,
    pandora_strategy,
    recommend,
)

TESTS = Path(__file__).parents[1]
SPACE = {"x": (0, 20), "c": ["a", "b", "c"]}
OWN_MODEL = SurrogateSpec(model_configs=[ModelConfig(SingleTaskGP)])
STRATEGIES = {
    "budget": lambda: gittins_strategy(budget=np.int64(20), noise_variance=0.1),
    "discount": lambda: gittins_strategy(
        discount=0.9, seed=1, surrogate_spec=OWN_MODEL
    ),
    "trials": lambda: pandora_strategy(budget=20),
    "costs": lambda: pandora_strategy(cost_budget=99.0, cost_metric="t"),
    "price": lambda: pandora_strategy(price=0.01),
    "own": lambda: pandora_strategy(budget=20, seed=1, surrogate_spec=OWN_MODEL),
    "bandit": lambda: bandit_strategy(budget=20, prior=(0, 1)),
}


def result(x, c):
    return {"y": np.sin(x / 3) + (c == "b"), "t": 1.0 + x}


def database(path):
    url = f"sqlite:///{path}"
    init_engine_and_session_factory(url=url, force_init=True)
    create_all_tables(get_engine())
    return StorageConfig(url=url)


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("medium", ["json", "sql"])
def test_a_run_saved_mid_batch_continues_identically(
    lab, tmp_path, storage, name, medium
):
    storage = storage if medium == "sql" else None
    run = lab(STRATEGIES[name](), SPACE, storage=storage)
    for done in (1, 5):
        run.run(result, done)
        run.client.get_next_trials(2)
        if storage is None:
            run.client.save_to_json_file(str(tmp_path / "ax.json"))
            loaded = Client.load_from_json_file(str(tmp_path / "ax.json"))
        else:
            loaded = Client.load_from_database("lab", storage)
        original, restored = (
            client._generation_strategy.gen(client._experiment)[0][0]
            for client in (run.client, loaded)
        )
        assert restored.arms[0].parameters == original.arms[0].parameters
        before, after = (
            r.gen_metadata["botorch_gittins"] for r in (original, restored)
        )
        assert after["seed"] == before["seed"]
        # Ax stores outcomes to ten decimal places.
        (old,), (new,) = before["pulls"], after["pulls"]
        assert new.pop("horizon") == old.pop("horizon")
        assert new == pytest.approx(old, rel=1e-5)


def test_an_extended_budget_is_the_one_stored(lab, storage):
    run = lab(gittins_strategy(budget=4), SPACE, storage=storage)
    run.run(result, 4)
    run.client.set_generation_strategy(gittins_strategy(budget=10))
    run.client = Client.load_from_database("lab", storage)
    assert run.note(run.ask()[0])["horizon"] == 6


KILLED = """
import os, signal, sys
from ax.api.client import Client
from ax.api.configs import StorageConfig
import botorch_gittins.ax

client = Client.load_from_database("lab", StorageConfig(url=sys.argv[1]))
for _ in range(2):
    trials = client.get_next_trials(3)
    for index in list(trials)[:2]:
        client.complete_trial(index, {"y": float(trials[index]["x"])})
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_process_loses_nothing(lab, storage):
    run = lab(gittins_strategy(budget=20, seed=4), SPACE, storage=storage)
    ended = subprocess.run(
        [sys.executable, "-c", KILLED, storage.url], cwd=TESTS.parent
    )
    assert ended.returncode == -signal.SIGKILL
    run.client = Client.load_from_database("lab", storage)
    twin = lab(gittins_strategy(budget=20, seed=4), SPACE)
    for _ in range(2):
        for index, point in list(twin.client.get_next_trials(3).items())[:2]:
            twin.tell(index, float(point["x"]))
    assert run.ask() == twin.ask()
    assert run.note(6)["horizon"] == 14


@pytest.mark.parametrize("name", ["gittins", "pandora", "bandit"])
def test_experiments_saved_by_the_first_release_open(lab, name):
    """Each has a budget of 20 and seed 7, six finished trials and one running."""
    run = lab(None)
    run.client = Client.load_from_json_file(str(TESTS / "data" / f"ax_{name}_0.1.json"))
    assert len(run.experiment.lookup_data().df) == 6
    index, _ = run.ask()
    assert (index, run.note(index)["horizon"]) == (7, 13)
    assert (
        run.experiment.trials[7]
        .generator_runs[0]
        .gen_metadata["botorch_gittins"]["seed"]
        == 7
    )
    assert recommend(run.client).keys() == SPACE.keys()


def test_only_the_tested_ax_can_be_installed():
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    (ax,) = (
        r for r in map(Requirement, project["dependencies"]) if r.name == "ax-platform"
    )
    assert list(ax.specifier.filter(["1.3.0", version("ax-platform"), "1.4.0"])) == [
        "1.3.1"
    ]


@pytest.mark.parametrize("name", ["gittins", "pandora", "bandit"])
def test_databases_saved_by_the_first_release_open(lab, tmp_path, name):
    """Each has a budget of 20 and seed 7, four finished trials and one running."""
    with sqlite3.connect(tmp_path / "ax.db") as connection:
        script = gzip.decompress((TESTS / "data" / "ax_0.1.sql.gz").read_bytes())
        connection.executescript(script.decode())
    run = lab(None)
    run.client = Client.load_from_database(name, database(tmp_path / "ax.db"))
    assert len(run.experiment.lookup_data().df) == 4
    index, _ = run.ask()
    assert (index, run.note(index)["horizon"]) == (5, 15)
    run.tell(index, 0.0)
    again = Client.load_from_database(name, database(tmp_path / "ax.db"))
    assert recommend(again) == recommend(run.client)


def test_an_orchestrator_resumes_with_every_pull_and_the_seed(lab, storage):
    strategy = bandit_strategy(budget=5000, outcome="binary")
    run = lab(strategy, {"x": ["a", "b"]}, storage=storage)
    for _ in range(4):
        batch = strategy.gen_single_trial(run.experiment, n=1000)
        run.experiment.new_batch_trial(batch).mark_running(no_runner_required=True)
    save_experiment(run.experiment)
    save_generation_strategy(strategy)
    # `Orchestrator.from_stored_experiment` loads in this way.
    experiment = load_experiment("lab", reduced_state=True)
    resumed = load_generation_strategy_by_experiment_name("lab", reduced_state=True)
    note = resumed.gen_single_trial(experiment).gen_metadata["botorch_gittins"]
    assert note["pulls"][0]["horizon"] == 1000
    assert note["seed"] == batch.gen_metadata["botorch_gittins"]["seed"]


def test_an_added_parameter_keeps_the_history_through_a_json_file(lab, tmp_path):
    run = lab(gittins_strategy(budget=20, seed=0), SPACE)
    run.run(result, 5)
    extra = RangeParameter("extra", ParameterType.INT, 0, 2, backfill_value=1)
    run.experiment.add_parameters_to_search_space([extra])
    run.experiment.disable_parameters_in_search_space({"c": "b"})
    run.client.save_to_json_file(path := str(tmp_path / "ax.json"))
    loaded = Client.load_from_json_file(path)
    assert loaded.get_next_trials(2) == run.client.get_next_trials(2)


def test_a_saved_laboratory_campaign_still_opens():
    client = Client.load_from_json_file(str(TESTS / "data" / "ax_laboratory_v1.json"))
    plate = get_plate(client, 3, replicates=1)
    assert set(zip(plate.x, plate.heat, strict=True)) < {
        ("a", 30),
        ("b", 50),
        ("c", 60),
        ("c", 70),
        ("b", 99),
    }
    assert plate.heat.diff().abs().max() <= 25
    run = client._experiment.trials[plate.index[0]].generator_runs[0]
    assert run.gen_metadata["botorch_gittins"]["pulls"][0]["horizon"] == 8
    stored = client._experiment._properties["botorch_gittins"]
    assert (len(stored["related"]["earlier"]), len(stored["descriptors"]["x"])) == (
        5,
        3,
    )
