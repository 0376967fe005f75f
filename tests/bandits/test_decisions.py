"""The report is right at any traffic, and what is not known holds back the verdict."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.bandits.calibration import COVERED, calibration_run
from benchmarks.bandits.verdicts import verdict_run
from botorch_gittins import bandits


def hourly(wins, pulls):
    belief = bandits.BetaBelief(2)
    for row in wins:
        belief.update([0, 1], row, pulls=pulls)
    return belief


def adaptive(rates, rng, visitors=10_000):
    belief = bandits.BetaBelief(2)
    for today in rates:
        weights = bandits.batch_weights(belief, visitors, horizon=visitors * len(rates))
        pulls = rng.multinomial(visitors, weights)
        belief.update([0, 1], rng.binomial(pulls, today), pulls=pulls)
    return belief


def test_intervals_cover_over_the_whole_grid():
    runs = pd.DataFrame([calibration_run(2 * 10**6 + seed) for seed in range(150)])
    assert (runs[COVERED].mean() > 0.89).all()
    assert runs.means.mean() < 0.99


@pytest.mark.parametrize("pulls", [5, 50, 200])
def test_steady_counts_say_the_same_however_they_are_cut(pulls, rng):
    alike = []
    for _ in range(10):
        wins = rng.binomial(pulls, [0.02, 0.03], (336, 2))
        cut, whole = hourly(wins, pulls), hourly([wins.sum(0)], 336 * pulls)
        a, b = bandits.report(cut), bandits.report(whole)
        width = b.high - b.low
        alike.append(
            (abs(a.estimate - b.estimate) < 0.1 * width / 3.92).all()
            and (a.high - a.low < 1.15 * width).all()
            and not cut.drift.any()
        )
    assert sum(alike) >= 8


def test_rare_single_pulls_are_seldom_taken_for_drift(rng):
    found = 0
    for _ in range(10):
        belief = bandits.BetaBelief(2)
        for i, luck in enumerate(rng.random(2000)):
            belief.update(i % 2, luck < 0.005)
        found += bool(belief.drift.any())
    assert found <= 2


def test_equal_arms_show_no_gain(rng):
    tables = [bandits.report(adaptive([[0.05] * 2] * 14, rng)) for _ in range(15)]
    gains = pd.DataFrame([table.sum() for table in tables])
    assert gains.gain.abs().median() < 30
    assert ((gains.gain_low <= 0) & (gains.gain_high >= 0)).sum() >= 13


@pytest.mark.parametrize(
    "name",
    [
        "Conversions, 28 days",
        "Counts of mean 5 and variance 55",
        "Skewed totals, no spread",
    ],
)
def test_equal_arms_seldom_have_a_winner(name):
    runs = [verdict_run(name, "even", 2 * 10**6 + seed) for seed in range(15)]
    assert sum(run["declared"] for run in runs) <= 2


def test_a_clear_lift_wins_and_a_stricter_level_takes_more():
    belief = hourly([[100, 128]] * 5, 5000)
    assert bandits.should_stop(belief).winner == 1
    assert not bandits.should_stop(belief, error_rate=1e-6)
    with pytest.raises(ValueError, match=r"`error_rate`.*0\.95.*such as 0\.05"):
        bandits.should_stop(belief, error_rate=0.95)


def test_the_verdict_and_the_intervals_wait_for_late_conversions():
    belief = bandits.BetaBelief(2)
    belief.update([0, 1], [150, 82], pulls=5000, batch=0, final=False)
    assert "still arriving" in bandits.should_stop(belief).reason
    assert bandits.report(belief).lift_high[1] > 0.01
    belief.revise([0, 1], [160, 290], pulls=5000, batch=0)
    assert bandits.should_stop(belief).winner == 1


def test_a_stated_spread_widens_a_rate():
    plain, repeats = bandits.BetaBelief(2), bandits.BetaBelief(2)
    plain.update([0, 1], [1000, 1250], pulls=10_000)
    repeats.update([0, 1], [1000, 1250], pulls=10_000, noise_variance=[0.81, 0.98])
    widths = [(t.high - t.low)[0] for t in map(bandits.report, (plain, repeats))]
    assert widths[1] / widths[0] == pytest.approx(3, rel=0.12)
    assert [bandits.should_stop(b).winner for b in (plain, repeats)] == [1, None]


def test_totals_with_no_spread_ask_for_one():
    belief = bandits.GaussianBelief(2)
    belief.update([0, 1], [200_000, 210_000], pulls=1000)
    assert "Give the spread" in bandits.should_stop(belief).reason


def test_when_every_arm_breaks_a_guardrail_the_least_bad_is_served():
    errors, belief = hourly([[900, 100]], 10_000), hourly([[900, 100]], 10_000)
    rail = bandits.Guardrail(errors, at_most=0.005)
    with pytest.warns(UserWarning, match="Every arm breaks"):
        assert rail.allowed() == [1]
    assert "Every arm breaks" in bandits.should_stop(belief, [rail]).reason
    table = bandits.report(belief, guardrails=[rail])
    assert table.guardrail_1_mean.tolist() == pytest.approx([0.09, 0.01], rel=0.03)


def test_a_rare_segment_is_not_judged_by_a_common_ones_noise():
    belief = bandits.ContextualBelief(2)
    belief.update([0, 1], [14_000, 14_000], pulls=70_000, context="common")
    belief.update([0, 1], [140, 280], pulls=70_000, context="rare")
    row = bandits.report(belief.at("rare")).loc[1]
    assert row.chance_best > 0.99
    assert 0 < row.low < 0.004 < row.high < 0.01
    with pytest.raises(TypeError, match=r"belief\.at\(context\)"):
        bandits.report(belief)


def test_a_lift_that_decays_is_seldom_still_believed(rng):
    rates = 0.05 * np.c_[np.ones(28), np.linspace(1.3, 0.9, 28)]
    beliefs = [adaptive(rates, rng) for _ in range(10)]
    assert sum(belief.recommend() == 0 for belief in beliefs) >= 6
    assert sum(bandits.should_stop(belief).winner == 1 for belief in beliefs) <= 1


def test_one_huge_order_leaves_the_control_alone(rng):
    sales = (rng.random((7, 2, 5000)) < 0.02) * rng.exponential(50, (7, 2, 5000))
    tables = []
    for huge in (0, 50_000):
        belief, sales[-1, 1, 0] = bandits.RevenueBelief(2), huge
        for x in sales:
            belief.update([0, 1], x.sum(-1), pulls=5000, noise_variance=x.var(-1))
        tables.append(bandits.report(belief))
    before, after = tables
    assert before.low[0] < after.estimate[0] < before.high[0]
    assert after.high[0] == pytest.approx(before.high[0], rel=0.03)
    assert after.low[1] < 1 < 2.4 < after.high[1]


def test_logged_chances_are_true_between_updates():
    belief, policy = hourly([[20, 60]], 1000), bandits.Gittins(horizon=1e4)
    log = [policy.assign(belief, seed=0, floor=0.2) for _ in range(300)]
    assert dict(log) == pytest.approx({0: 0.2, 1: 0.8})
    assert np.mean([arm for arm, _ in log]) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("policy", [bandits.Gittins(horizon=1e4), bandits.Thompson()])
def test_a_visitor_keeps_their_arm(policy):
    belief = hourly([[20, 60]], 1000)
    again = bandits.from_dict(bandits.to_dict(belief))

    def arms(belief, floor, **seed):
        calls = (
            policy.assign(belief, key=f"u{i}", floor=floor, **seed) for i in range(200)
        )
        return np.array([arm for arm, _ in calls])

    first = arms(belief, 0.3)
    assert first.mean() == pytest.approx(0.7, abs=0.1)
    assert (arms(again, 0.3) == first).all()
    assert (arms(belief, 0.2) >= first).all()
    assert (arms(belief, 0.3, seed=1) != first).any()


def test_a_period_is_never_named_for_a_blank():
    for blank in (None, np.nan, pd.NaT):
        with pytest.raises(ValueError, match=r"`batch`.*another call"):
            bandits.BetaBelief(2).update([0, 1], [1, 0], batch=["mon", blank])


@pytest.mark.parametrize(
    "kind",
    [
        bandits.BetaBelief,
        bandits.GaussianBelief,
        bandits.CountBelief,
        bandits.RevenueBelief,
    ],
)
def test_any_family_can_be_minimised(kind, rng):
    belief, rates = kind(3, maximize=False), np.array([0.2, 0.1, 0.3])
    for _ in range(8):
        pulls = rng.multinomial(
            1000, bandits.batch_weights(belief, 1000, horizon=1e4, floor=0.1)
        )
        spread = rates * (1 - rates)
        belief.update(
            [0, 1, 2], rng.binomial(pulls, rates), pulls=pulls, noise_variance=spread
        )
    belief = bandits.from_dict(bandits.to_dict(belief))
    table = bandits.report(belief)
    assert belief.pulls.argmax() == belief.recommend() == 1
    assert bandits.Thompson().choose(belief) == bandits.should_stop(belief).winner == 1
    assert table.relative_lift[1] == pytest.approx(-0.5, abs=0.1)
    assert table.gain.sum() > 0


def test_single_pulls_that_await_the_ledger_are_saved_and_reported(rng):
    belief = hourly([[300, 300]], 2000)
    for _ in range(60):
        belief.update(1, 1)
    loaded = bandits.from_dict(bandits.to_dict(belief))
    assert loaded.recent
    assert loaded.mean.tolist() == belief.mean.tolist()
    assert bandits.report(loaded).high[1] > 0.18


def test_a_floor_is_higher_until_its_arm_is_beaten():
    shares = [
        bandits.batch_weights(
            hourly([[100, 128]] * days, 5000), 1000, horizon=6e4, floor=0.05
        )
        for days in (2, 5)
    ]
    assert [share[0].item() for share in shares] == pytest.approx([0.125, 0.05])


@pytest.mark.parametrize("later", [[0.01, 0.04], [0.04, 0.04]])
def test_a_guardrail_follows_a_metric_that_breaks_later(later, rng):
    rates, pulls = [[0.01, 0.01]] * 60 + [later] * 10, [500, 4500]
    rail = bandits.Guardrail(hourly(rng.binomial(pulls, rates), pulls), at_most=0.02)
    assert (rail.holds().mean(0) > 0.5).tolist() == [rate < 0.02 for rate in later]


def test_the_verdict_waits_for_a_guardrail_too():
    refunds = bandits.BetaBelief(2)
    refunds.update([0, 1], [5, 5], pulls=5000, final=False)
    rail = bandits.Guardrail(refunds, at_most=0.01)
    decision = bandits.should_stop(hourly([[100, 300]], 5000), [rail])
    assert not decision
    assert "guardrail 1 are still arriving" in decision.reason


def test_totals_in_another_order_are_refused():
    belief, log = (
        bandits.BetaBelief(["old", "new"]),
        pd.DataFrame({"arm": ["old", "new"], "y": [1, 0]}),
    )
    totals = log.groupby("arm").y.sum()
    with pytest.raises(ValueError, match=r"Pass `reward\.index`"):
        belief.update(belief.arms, totals)
    belief.update(totals.index, totals)
    assert belief.totals.tolist() == [1, 0]


@pytest.mark.parametrize(("wins", "winner"), [(1050, 1), (1000, None)])
def test_a_real_lift_is_not_called_a_tie_on_its_way_to_winning(wins, winner):
    belief = bandits.BetaBelief(2)
    while not (decision := bandits.should_stop(belief)):
        belief.update([0, 1], [1000, wins], pulls=20_000)
    assert decision.winner == winner
    assert ("give the spread" in decision.reason) == (winner is not None)


def test_a_guardrail_that_is_only_probably_broken_makes_no_winner():
    rail = bandits.Guardrail(hourly([[100, 165]], 5000), at_most=0.2, relative_to=0)
    decision = bandits.should_stop(hourly([[200, 200]], 5000), [rail])
    assert rail.allowed() == [0]
    assert decision.winner is None
    assert "probably breaks a guardrail" in decision.reason


def test_a_lift_over_no_events_has_no_upper_bound():
    assert bandits.report(hourly([[0, 5]], 500)).relative_lift_high[1] == np.inf


def test_an_arm_that_converts_sooner_does_not_overturn_finished_batches():
    belief = hourly([[1000, 1200]] * 7, 20_000)
    belief.update([0, 1], [600, 328], pulls=20_000, final=False)
    assert not belief.drift.any()
    assert belief.recommend() == bandits.should_stop(belief).winner == 1


def test_rewards_that_have_never_varied_are_no_tie():
    belief = bandits.GaussianBelief(2)
    for _ in range(5):
        belief.update([0, 1], [0, 0], pulls=20)
        assert not bandits.should_stop(belief)


def test_arms_served_on_different_days_are_not_yet_compared():
    belief = bandits.BetaBelief(2)
    belief.update([0, 1], [1000, 1400], pulls=20_000, batch=["mon", "tue"])
    assert "serve both" in bandits.should_stop(belief).reason


def test_a_control_with_few_pulls_is_not_drawn_up_to_the_arms_that_break_its_limit():
    errors = bandits.BetaBelief(6)
    errors.update(errors.arms, [5, *[400] * 5], pulls=[500, *[20_000] * 5])
    rail = bandits.Guardrail(errors, at_most=0.5, relative_to=0)
    assert rail.holds()[:, 1:].mean() < 0.5


def test_small_amounts_in_contexts_are_not_taken_for_conversions(rng):
    covered = 0
    for _ in range(20):
        belief = bandits.ContextualBelief(2)
        for segment in "ab" * 14:
            totals = 50 * rng.poisson(20, 2)
            belief.update([0, 1], totals, pulls=2000, context=segment)
        row = bandits.report(belief.at("a")).loc[1]
        covered += row.lift_low <= 0 <= row.lift_high
    assert covered >= 16


def test_a_winner_needs_results_for_its_guardrails():
    errors = bandits.BetaBelief(2)
    errors.update(0, 5, pulls=5000)
    rail = bandits.Guardrail(errors, at_most=0.5)
    assert not bandits.should_stop(hourly([[100, 300]], 5000), [rail])
