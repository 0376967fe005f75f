import pandas as pd
import pytest
from ax.core.data import Data
from ax.exceptions.core import UnsupportedError, UserInputError

from botorch_gittins.ax import bandit_strategy, recommend

RATES = {"a": 0.2, "b": 0.7, "c": 0.4}
ARMS = {"x": list(RATES)}


def run_batch(run, size, reading):
    """Run one weighted batch; `reading(x, pulls)` gives an arm's columns of data."""
    ((generated,),) = run.client._generation_strategy.gen(run.experiment, n=size)
    trial = run.experiment.new_batch_trial(generated).mark_running(
        no_runner_required=True
    )
    shares = {
        arm.parameters["x"]: int(weight) for arm, weight in trial.arm_weights.items()
    }
    labels = {
        "trial_index": trial.index,
        "metric_name": "y",
        "metric_signature": "y",
        "sem": None,
    }
    rows = [
        {**labels, "arm_name": arm.name, **reading(arm.parameters["x"], int(weight))}
        for arm, weight in trial.arm_weights.items()
    ]
    run.experiment.attach_data(Data(df=pd.DataFrame(rows)))
    trial.mark_completed()
    assert sum(shares.values()) == size
    return shares


@pytest.mark.parametrize("outcome", ["binary", "gaussian"])
@pytest.mark.parametrize(("objective", "best"), [("y", "b"), ("-y", "a")])
def test_single_trials_settle_on_the_best_arm(lab, rng, outcome, objective, best):
    def result(x):
        rate = {"a": 0.05, "b": 0.95, "c": 0.5}[x]
        return (
            float(rng.random() < rate)
            if outcome == "binary"
            else 1e4 + rate + rng.normal() / 5
        )

    run = lab(bandit_strategy(budget=40, outcome=outcome, seed=0), ARMS, objective)
    assert run.run(result, 40)[-15:].count({"x": best}) >= 13
    assert recommend(run.client) == {"x": best}
    assert run.client.get_best_parameterization()[0] == {"x": best}


def test_batches_of_binary_pulls(lab, rng):
    run = lab(bandit_strategy(budget=1500, outcome="binary", seed=0), ARMS)
    shares = [
        run_batch(
            run, 300, lambda x, pulls: {"mean": rng.binomial(pulls, RATES[x]) / pulls}
        )
        for _ in range(4)
    ]
    assert min(shares[0].values()) > 50
    assert shares[-1]["b"] > 290
    assert run.note(run.ask()[0])["horizon"] == 300


@pytest.mark.parametrize("size", [1, 5, 20])
def test_evidence_accumulates_however_it_is_batched(lab, rng, size):
    def reading(x, pulls):
        sem = 0.3 / pulls**0.5
        return {"mean": x / 4 + sem * rng.normal(), "sem": sem}

    run = lab(bandit_strategy(budget=100, seed=0), {"x": [0, 4, 1, 2, 3]})
    shares = [run_batch(run, size, reading) for _ in range(80 // size)]
    assert sum(share.get(4, 0) for share in shares[-(20 // size) :]) >= 17


def test_a_rate_with_its_sem_counts_as_its_samples(lab):
    run = lab(bandit_strategy(discount=0, outcome="binary", prior=(2, 8)), ARMS, "-y")
    run.attach(lambda x: (0.1, (0.1 * 0.9 / 90) ** 0.5), [{"x": "c"}])
    index, point = run.ask()
    assert (point, run.note(index)["mean"]) == (
        {"x": "c"},
        pytest.approx((2 + 9) / 100),
    )


def test_a_lucky_arm_is_not_recommended(lab):
    run = lab(bandit_strategy(budget=200, prior=(0, 1), noise_variance=1), ARMS)
    run.attach(lambda x: 1.5 if x == "a" else 1.0, [{"x": "a"}] + [{"x": "b"}] * 100)
    assert recommend(run.client) == {"x": "b"}


def test_pending_pulls_spread_over_the_arms_that_are_allowed(lab):
    run = lab(
        bandit_strategy(budget=50, outcome="binary"),
        {"x": (0, 3), "z": (0, 3)},
        parameter_constraints=["x + z <= 3"],
    )
    points = run.client.get_next_trials(3, {"z": 1}).values()
    assert sorted((point["x"], point["z"]) for point in points) == [
        (0, 1),
        (1, 1),
        (2, 1),
    ]


def test_what_it_cannot_do_is_refused(lab):
    with pytest.raises(UnsupportedError, match="finite set of arms"):
        lab(bandit_strategy(budget=9)).ask()
    with pytest.raises(UnsupportedError, match="at most 100,000"):
        lab(bandit_strategy(budget=9), {"x": (0, 10**9)}).ask()
    with pytest.raises(UnsupportedError, match="not one counts metric"):
        lab(bandit_strategy(budget=9, outcome="counts"), ARMS, "y + z").ask()
    with pytest.raises(UserInputError, match=r"Trial 0 reports 0\.4"):
        lab(bandit_strategy(budget=9, outcome="binary"), ARMS).run(lambda x: 0.4, 2)
