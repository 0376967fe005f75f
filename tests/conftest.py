from pathlib import Path

import numpy as np
import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture
def outside():
    """Path of a third-party data file that the project may not redistribute."""

    def find(name):
        path = Path(__file__).parents[2] / "shared" / "outside" / name
        if not path.exists():
            pytest.skip(f"{name} is third-party data, read from ../shared/outside")
        return path

    return find


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
