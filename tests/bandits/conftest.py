import pytest

from botorch_gittins.bandits import BetaBelief, CorrelatedBelief, GaussianBelief

ARMS = ["a", "b", "c"]


@pytest.fixture(params=["beta", "gaussian", "correlated"])
def belief(request):
    """A new belief of each kind, in which every arm starts alike."""
    if request.param == "beta":
        return BetaBelief(ARMS)
    if request.param == "gaussian":
        return GaussianBelief(ARMS)
    return CorrelatedBelief(ARMS, [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
