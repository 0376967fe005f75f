import pytest

from benchmarks.random_experiment import RandomExperiment


@pytest.mark.parametrize("seed", range(30))
def test_a_random_experiment_keeps_its_invariants(seed):
    assert RandomExperiment(seed).run(12) > 0
