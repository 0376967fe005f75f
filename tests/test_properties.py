import pytest

from benchmarks.properties.random_experiment import RandomExperiment
from benchmarks.properties.random_study import random_stream, random_study
from benchmarks.properties.run import MACHINES, run_machine


@pytest.mark.parametrize("seed", range(30))
def test_a_random_experiment_keeps_its_invariants(seed):
    assert RandomExperiment(seed).run(12) > 0


@pytest.mark.parametrize("seed", range(10))
def test_so_do_a_random_study_and_a_random_stream(seed):
    assert random_study(seed, 12) + random_stream(seed, 20) == 32


@pytest.mark.database
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("machine", MACHINES)
def test_the_meaning_holds_after_any_calls(machine, seed):
    run_machine(machine, seed, runs=5, steps=10)
