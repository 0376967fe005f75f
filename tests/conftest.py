import os
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.properties.databases import empty_database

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


@pytest.fixture
def storage(tmp_path):
    """An empty database: SQLite, or the server that `make test-databases` started."""
    return empty_database(
        os.environ.get("TEST_DATABASE_URL", f"sqlite:///{tmp_path}/ax.db")
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "storage" in item.fixturenames:
            item.add_marker(pytest.mark.database)
