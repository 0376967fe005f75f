"""Running a test with the defaults, and deciding from it."""

import numpy as np
import pytest

from benchmarks.bandits.abtests import play
from botorch_gittins import bandits


@pytest.mark.parametrize("traffic", ["weekend", "delayed", "trending"])
def test_a_changing_world_does_not_name_the_wrong_winner(traffic):
    runs = [play("three rates", traffic, "Gittins", seed) for seed in range(25)]
    assert sum(run["wrong"] for run in runs) <= 3


@pytest.mark.parametrize("prior", [{}, {"mean": 0, "variance": 1}])
@pytest.mark.parametrize("seed", range(4))
def test_a_prior_far_below_the_rewards_is_no_trap(prior, seed):
    belief, rng = bandits.GaussianBelief(3, **prior), np.random.default_rng(seed)
    for _ in range(40):
        arm = bandits.Gittins(horizon=100).choose(belief, seed=seed)
        belief.update(arm, rng.normal(1000 * (arm + 1), 50))
    assert belief.recommend() == 2 == belief.pulls.argmax()


def test_a_few_pulls_with_no_win_do_not_beat_a_measured_rate():
    belief = bandits.BetaBelief(2)
    belief.update([0, 1], [0, 150], pulls=[50, 10_000])
    assert belief.recommend() == 1


def test_an_arm_never_pulled_is_not_recommended():
    belief = bandits.GaussianBelief(3)
    belief.update([0, 1], [-0.5, -0.3])
    assert belief.recommend() == 1


def test_late_rewards_and_revisions_end_where_one_report_does():
    once, late, revised = (bandits.BetaBelief(2) for _ in range(3))
    for day, wins in enumerate([[20, 30], [11, 19]]):
        once.update([0, 1], wins, pulls=1000, batch=day)
        for belief in (late, revised):
            belief.update([0, 1], [5, 4], pulls=1000, batch=day, final=False)
        late.update([0, 1], np.subtract(wins, [5, 4]), pulls=0, batch=day)
        revised.revise([0, 1], wins, pulls=1000, batch=day)
    for belief in (late, revised):
        assert belief.mean.numpy() == pytest.approx(once.mean.numpy())
        assert belief.pulls.tolist() == [2000, 2000]
    with pytest.raises(ValueError, match="Report them first"):
        late.update(0, 3, pulls=0, batch="never")


def test_an_immature_batch_does_not_cost_the_leader_its_traffic():
    belief = bandits.BetaBelief(2)
    belief.update([0, 1], [100, 140], pulls=5000)
    belief.update([0, 1], [1, 40], pulls=[200, 9800], final=False)
    assert bandits.batch_weights(belief, 5000, horizon=1e5)[1] >= 0.5


@pytest.fixture
def clear():
    belief = bandits.BetaBelief(["old", "new", "bad"])
    belief.update(belief.arms, [200, 400, 100], pulls=10_000)
    return belief


def test_subsets_and_retired_arms(clear):
    policy = bandits.Gittins(horizon=1e5)
    assert policy.choose(clear, among=["old", "bad"]) == "old"
    clear.retire("new")
    assert policy.choose(clear) == clear.recommend() == "old"
    with pytest.raises(
        ValueError, match="`among` must name an arm that is not retired"
    ):
        policy.choose(clear, among=["new"])
    clear.add_arm("new")
    assert policy.choose(clear) == "new"


@pytest.mark.parametrize("policy", [bandits.Gittins(horizon=1e5), bandits.Thompson()])
def test_logged_probabilities_are_the_frequencies(clear, policy):
    log = [policy.assign(clear, seed=i, floor={"old": 0.3}) for i in range(300)]
    assert dict(log) == pytest.approx({"old": 0.3, "new": 0.7})
    assert np.mean([arm == "old" for arm, _ in log]) == pytest.approx(0.3, abs=0.08)


def test_floors_hold_and_must_be_possible(clear):
    weights = bandits.batch_weights(clear, 1000, horizon=1e5, floor=0.05)
    assert weights.numpy() == pytest.approx([0.05, 0.9, 0.05])
    with pytest.raises(ValueError, match=r"`floor` 0\.4 adds up to 1\.2"):
        bandits.batch_weights(clear, 1000, horizon=1e5, floor=0.4)


def test_a_split_that_was_not_followed_is_flagged(clear, recwarn):
    clear.update(["old", "new"], [9, 20], pulls=[480, 520], split=[0.5, 0.5, 0])
    assert not recwarn
    with pytest.warns(UserWarning, match="was to get 50.0% of the batch"):
        clear.update(["old", "new"], [9, 20], pulls=[400, 600], split=[0.5, 0.5, 0])


def test_the_report_agrees_with_a_large_sample(clear):
    table = bandits.report(clear, control="old")
    error = 1.96 * np.sqrt((0.02 * 0.98 + 0.04 * 0.96) / 10_000)
    lifts = table.loc["new", ["lift_low", "lift", "lift_high"]].tolist()
    assert lifts == pytest.approx([0.02 - error, 0.02, 0.02 + error], abs=6e-4)
    assert table.chance_best.tolist() == [0, 1, 0]
    assert table.expected_loss.tolist() == pytest.approx([0.02, 0, 0.03], abs=6e-4)
    assert table.gain.sum() == pytest.approx(0, abs=1e-9)


def test_a_guardrail_changes_the_winner(clear):
    errors = bandits.BetaBelief(clear.arms)
    errors.update(clear.arms, [100, 300, 100], pulls=10_000)
    rail = bandits.Guardrail(errors, at_most=0.5, relative_to="old")
    assert rail.allowed() == ["old", "bad"]
    assert "'new' is best" in bandits.should_stop(clear).reason
    assert "'old' is best" in bandits.should_stop(clear, [rail]).reason


@pytest.mark.parametrize(
    ("wins", "pulls", "stop", "reason"),
    [
        ([20, 24], [1000, 1000], False, "a chance of only"),
        ([20, 0], [1000, 0], False, "no results yet"),
        ([2e6, 2e6], [1e7, 1e7], True, "as good as any"),
    ],
)
def test_stopping_says_why(wins, pulls, stop, reason):
    belief = bandits.BetaBelief(2)
    belief.update([0, 1], wins, pulls=pulls)
    decision = bandits.should_stop(belief)
    assert bool(decision) == stop
    assert reason in decision.reason


@pytest.mark.parametrize("kind", [bandits.BetaBelief, bandits.CountBelief])
@pytest.mark.parametrize("seed", range(5))
def test_outages_do_not_upset_the_comparison(kind, seed):
    rng, belief = np.random.default_rng(seed), kind(4)
    rates = np.array([0.02, 0.03, 0.025, 0.01])
    for level in (0.5, 0.05, 1, 1, 0, 1, 0.05, 0.05, 1, 0.5):
        weights = bandits.batch_weights(belief, 10**6, horizon=2e7).numpy()
        pulls = rng.multinomial(10**6, weights)
        belief.update(belief.arms, rng.binomial(pulls, level * rates), pulls=pulls)
    assert belief.mean.numpy() == pytest.approx(0.515 * rates, rel=0.15)
    assert belief.recommend() == 1
