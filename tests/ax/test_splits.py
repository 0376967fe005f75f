"""A/B tests through the public calls, as an analyst runs them."""

import numpy as np
import pandas as pd
import pytest
from ax.api.configs import DerivedParameterConfig
from ax.core.analysis_card import ErrorAnalysisCard
from ax.core.data import Data
from ax.core.parameter import ChoiceParameter, ParameterType
from ax.exceptions.core import UserInputError

from botorch_gittins.ax import (
    ABTestReport,
    bandit_strategy,
    complete_split,
    get_split,
    recommend,
    report,
    set_choices,
    should_stop,
)

RATES = {"old": 0.02, "new": 0.04, "<b>": 0.01}
ARMS = {"x": list(RATES)}


def day(client, rng, level=1.0, n=3000, **options):
    index, split = get_split(client, n, **options)
    split["y"] = rng.binomial(split.pulls, level * split.x.map(RATES).fillna(0.08))
    complete_split(client, index, split)
    return split.set_index("x").probability


@pytest.fixture
def site(lab):
    return lab(bandit_strategy(budget=60_000, outcome="binary", seed=0), ARMS).client


def test_a_test_ends_in_a_decision_that_a_reload_repeats(lab, rng, tmp_path):
    strategy = bandit_strategy(budget=60_000, outcome="binary", floor=0.2, seed=0)
    site = lab(strategy, ARMS).client
    assert not should_stop(site)
    for level in (0.5, 0.5, 1, 1) * 3:
        day(site, rng, level)
    assert "'new' is best with a chance" in should_stop(site).reason
    assert should_stop(site).winner == {"x": "new"}
    assert should_stop(site, error_rate=1e-40).winner is None
    table = report(site)
    assert table.lift_low["new"] < 0.75 * 0.02 < table.lift_high["new"]
    assert table.gain.sum() > 0 == table.lift["old"]
    site.save_to_json_file(path := str(tmp_path / "site.json"))
    pd.testing.assert_frame_equal(
        report(site.load_from_json_file(path)), table, atol=1e-6
    )


def test_a_database_keeps_splits_results_and_new_arms(lab, rng, storage):
    strategy = bandit_strategy(budget=60_000, outcome="binary", control_floor=0.3)
    site = lab(strategy, ARMS, storage=storage).client
    day(site, rng)
    set_choices(site, "x", ["old", "new", "newer"])
    day(site, rng)
    loaded = site.load_from_database("lab", storage)
    pd.testing.assert_frame_equal(report(loaded), report(site), atol=1e-6)
    assert day(loaded, rng)["old"] >= 0.299


def test_a_minimised_rate_is_reported_as_itself(lab, rng):
    site = lab(
        bandit_strategy(budget=60_000, outcome="binary", seed=0), ARMS, "-y"
    ).client
    for _ in range(3):
        day(site, rng)
    best = report(site).loc["<b>"]
    assert best.low < 0.01 < best.high
    assert best.lift_low < best.lift < best.lift_high
    assert best.chance_best > 0.9


def test_arms_are_added_retired_and_served_from_a_subset(site, rng):
    day(site, rng)
    assert set(day(site, rng, among=[{"x": "old"}, {"x": "<b>"}]).index) <= {
        "old",
        "<b>",
    }
    set_choices(site, "x", ["old", "<b>", "newer"])
    assert "new" not in (shares := day(site, rng))
    assert shares["newer"] > 0.2
    assert recommend(site) == {"x": "newer"}
    assert report(site).pulls["new"] > 0
    with pytest.raises(UserInputError, match="`among`"):
        get_split(site, 10, among=[{"x": "new"}])


def test_floors_and_probabilities(lab, rng):
    options = {"outcome": "binary", "floor": 0.02, "control_floor": 0.1, "seed": 0}
    run = lab(bandit_strategy(budget=15_001, **options), ARMS)
    shares = [day(run.client, rng) for _ in range(5)][-1]
    assert shares.to_dict() == pytest.approx(
        {"old": 0.1, "new": 0.88, "<b>": 0.02}, abs=1e-3
    )
    index, point = run.ask()
    assert run.note(index)["probability"] == pytest.approx(shares[point["x"]], abs=1e-3)


def test_an_immature_batch_only_compares_its_arms_and_can_be_revised(site):
    def tell(index, split, rate, **options):
        split["y"] = (split.pulls * rate * split.x.map(RATES)).round()
        complete_split(site, index, split, **options)

    for _ in range(2):
        tell(*get_split(site, 3000), 1)
    late = get_split(site, 30_000, among=[{"x": "new"}])
    tell(*late, 0.1, final=False)
    assert recommend(site) == {"x": "new"}
    assert report(site).estimate["new"] == pytest.approx(0.04, rel=0.15)
    tell(*late, 1)
    assert report(site).pulls.sum() == 36_000
    assert report(site).estimate["new"] == pytest.approx(0.04, rel=0.05)


def test_a_guardrail_keeps_an_arm_from_winning(lab, rng):
    strategy = bandit_strategy(budget=60_000, outcome="binary", seed=0)
    site = lab(strategy, ARMS, limits=["wait <= 1.1 * baseline"]).client
    for _ in range(4):
        index, split = get_split(site, 3000)
        waits = (
            np.where(split.x == "new", 300, 200)
            + 50 * rng.normal(size=len(split)) / split.pulls**0.5
        )
        sales = rng.binomial(split.pulls, split.x.map(RATES))
        complete_split(
            site, index, split.assign(y=sales, wait=waits * split.pulls, wait_sd=50)
        )
    assert "new" not in split.x.tolist()
    assert recommend(site) == {"x": "old"}
    assert report(site).chance_safe["new"] == report(site).chance_best["new"] == 0


@pytest.mark.parametrize("outcome", ["revenue", "gaussian"])
@pytest.mark.parametrize("seed", range(3))
def test_a_first_batch_with_no_sales_is_not_certainty(lab, outcome, seed):
    rng = np.random.default_rng(seed)
    site = lab(bandit_strategy(budget=30_000, outcome=outcome, seed=seed), ARMS).client
    for first in [True, *[False] * 9]:
        index, split = get_split(site, 150 if first else 3000)
        sales = [
            (rng.random(n) < RATES[x] * (not first or x != "new"))
            * rng.exponential(100, n)
            for x, n in zip(split.x, split.pulls, strict=True)
        ]
        complete_split(
            site,
            index,
            split.assign(y=list(map(np.sum, sales)), y_sd=list(map(np.std, sales))),
        )
    assert recommend(site) == {"x": "new"}


def test_traffic_that_does_not_match_the_split_is_flagged(site):
    index, _ = get_split(site, 3000)
    with pytest.warns(UserWarning, match="'new'.*was to get 33.3%"):
        complete_split(
            site, index, {"x": list(RATES), "pulls": [1000, 700, 1000], "y": [9, 9, 9]}
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, "many", 1]}, "Row 1.*y='many'"),
        ({"y": [1, 2000, 1]}, r"Trial 0 reports 2\.0.*'new'"),
        ({"y": [0.02, 0.04, 0.01]}, "number of events, not their rate"),
        ({"pulls": [1000, -1, 1000]}, "pulls=.*-1"),
        ({"x": ["old", "old", "new"]}, "Row 1"),
        ({"x": ["old", "nwe", "<b>"]}, "nwe"),
    ],
)
def test_bad_results_are_named_and_not_attached(site, change, message):
    index, split = get_split(site, 3000)
    with pytest.raises(UserInputError, match=message):
        complete_split(site, index, split.assign(**{"y": 1, **change}))
    assert site._experiment.lookup_data().empty


def test_a_count_that_cannot_be_known_is_asked_for(lab):
    run = lab(bandit_strategy(discount=0.99, outcome="binary"), ARMS)
    run.attach(
        lambda x: (0.0, 0.0) if x == "old" else (0.015, 0.002),
        [{"x": "old"}, {"x": "new"}] * 3,
    )
    with pytest.raises(UserInputError, match=r"Trial 0.*Give the counts.*'old'"):
        recommend(run.client)


@pytest.mark.parametrize("row", [{"mean": 1.0, "n": 0}, {"mean": np.inf, "n": 5}])
def test_a_bad_gaussian_row_names_its_trial_and_arm(lab, row):
    run = lab(bandit_strategy(budget=99), ARMS)
    run.client.attach_trial({"x": "new"})
    labels = {
        "trial_index": 0,
        "arm_name": "0_0",
        "metric_name": "y",
        "metric_signature": "y",
        "sem": None,
    }
    run.experiment.attach_data(Data(df=pd.DataFrame([labels | row])))
    with pytest.raises(UserInputError, match=r"Trial 0.*'new'"):
        run.ask()


def test_abandoned_disabled_added_and_derived_as_for_the_gp(lab):
    space = {"x": (0, 3), "z": (0, 1), "d": DerivedParameterConfig("d", "2 * x", "int")}
    strategy = bandit_strategy(budget=30, noise_variance=0.01, seed=0)
    run = lab(strategy, space)
    index, dropped = run.ask()
    run.client.mark_trial_abandoned(index)
    assert dropped not in run.run(lambda x, z, d: d + z / 2, 12)
    best, before = recommend(run.client), run.experiment.lookup_data()
    extra = ChoiceParameter(
        "w",
        ParameterType.STRING,
        ["p", "q"],
        False,
        sort_values=False,
        backfill_value="p",
    )
    run.experiment.add_parameters_to_search_space([extra])
    assert recommend(run.client) == {**best, "w": "p"}
    run.experiment.disable_parameters_in_search_space({"z": 0})
    assert run.ask()[1]["z"] == 0
    flipped = Data(df=before.df.assign(mean=-before.df["mean"]))
    runs = [
        strategy.gen_single_trial(run.experiment, data=data, n=16)
        for data in (None, flipped)
    ]
    assert runs[0].arm_weights != runs[1].arm_weights


def test_axs_own_questions_are_answered(site, rng):
    for _ in range(3):
        day(site, rng)
    mean, sem = site.predict([{"x": "new"}])[0]["y"]
    row = report(site).loc["new"]
    assert (mean, 3.92 * sem) == pytest.approx(
        (row.estimate, row.high - row.low), rel=0.1
    )
    (card,) = site.compute_analyses([ABTestReport()], display=False)
    assert "&lt;b&gt;" in card.get_figure().data[0].y[2]
    assert card.df.arm.tolist() == list(RATES)
    cards = [
        c for group in site.compute_analyses(display=False) for c in group.flatten()
    ]
    assert [
        (c.name, c.subtitle) for c in cards if isinstance(c, ErrorAnalysisCard)
    ] == []


def test_a_test_goes_on_when_every_tried_arm_is_retired(site, rng):
    day(site, rng)
    set_choices(site, "x", ["video", "quiz"])
    assert day(site, rng).to_dict() == {"video": 0.5, "quiz": 0.5}


def test_and_when_every_arm_breaks_a_guardrail(site):
    site.configure_optimization("y", outcome_constraints=["errors <= 0.005"])
    index, split = get_split(site, 9000)
    complete_split(site, index, split.assign(y=[30, 90, 30], errors=[60, 270, 200]))
    with pytest.warns(UserWarning, match="Every arm breaks"):
        assert get_split(site, 3000)[1].x.tolist() == ["old"]
    assert not should_stop(site)


@pytest.mark.parametrize("limit", ["errors <= 1.2 * baseline", "ok >= 0.996"])
def test_a_guardrail_on_rare_events_needs_no_spread(lab, limit):
    strategy = bandit_strategy(budget=60_000, outcome="binary")
    site = lab(strategy, {"x": ["old", "new"]}, limits=[limit]).client
    site.attach_baseline({"x": "old"})
    index, _ = get_split(site, 6000)
    results = {"x": ["old", "new"], "pulls": 3000, "y": [60, 120]}
    name, counts = ("ok", [2997, 2970]) if "ok" in limit else ("errors", [3, 30])
    complete_split(site, index, pd.DataFrame(results | {name: counts}))
    assert get_split(site, 3000)[1].x.tolist() == ["old"]
    row = report(site).loc["new"]
    assert row[f"{name}_mean_low"] < counts[1] / 3000 < row[f"{name}_mean_high"]
    (card,) = site.compute_analyses([ABTestReport()], display=False)
    assert f"{name}: 0." in card.get_figure().data[0].y[1]


def test_conversions_with_the_outcome_left_out_get_a_hint(lab):
    site = lab(bandit_strategy(budget=60_000), ARMS).client
    index, split = get_split(site, 3000)
    with pytest.warns(UserWarning, match="'y_sd'.*outcome=\"binary\""):
        complete_split(site, index, split.assign(y=[20, 40, 10]))
    assert "binary" in should_stop(site).reason


def test_a_rate_may_have_a_spread(lab):
    widths = []
    for spread in ({}, {"y_sd": 0.6}):
        site = lab(bandit_strategy(budget=60_000, outcome="binary"), ARMS).client
        index, split = get_split(site, 9000)
        complete_split(site, index, split.assign(y=300, **spread))
        widths.append(report(site).eval("high - low").mean())
    assert widths[1] / widths[0] == pytest.approx(2, rel=0.12)


@pytest.mark.parametrize("outcome", ["counts", "revenue"])
def test_counts_and_revenue_can_be_minimised(lab, rng, outcome):
    site = lab(bandit_strategy(budget=60_000, outcome=outcome), ARMS, "-y").client
    for _ in range(4):
        index, split = get_split(site, 12_000)
        rates = split.x.map(RATES)
        totals = rng.poisson(split.pulls * rates)
        complete_split(site, index, split.assign(y=totals, y_sd=np.sqrt(rates)))
    assert recommend(site) == {"x": "<b>"}
    assert report(site).pulls.idxmax() == "<b>"
    assert report(site).estimate["<b>"] == pytest.approx(0.01, rel=0.2)


def test_each_segment_has_its_own_control_and_keeps_its_retired_arms(lab, rng):
    strategy = bandit_strategy(budget=10**6, outcome="binary", floor=0.2, seed=0)
    site = lab(strategy, ARMS | {"s": ["app", "web"]}).client
    site.attach_baseline({"x": "old", "s": "app"})
    for segment, level in [("app", 1), ("web", 5)] * 3:
        day(site, rng, level, fixed_parameters={"s": segment})
    before = report(site, fixed_parameters={"s": "web"})
    assert before.index.tolist() == list(RATES)
    assert before.relative_lift.tolist() == pytest.approx([0, 1, -0.5], abs=0.45)
    set_choices(site, "x", ["old", "new"])
    after = report(site, fixed_parameters={"s": "web"})
    assert after.estimate.tolist() == pytest.approx(before.estimate.tolist(), rel=0.02)


def test_totals_grouped_in_another_order_are_refused(site):
    index, split = get_split(site, 3000)
    totals = pd.Series([20, 40, 10], split.x).sort_index()
    with pytest.raises(UserInputError, match="another order"):
        complete_split(site, index, {"x": list(split.x), "pulls": 1000, "y": totals})


def test_late_increments_in_place_of_totals_are_warned_of(site):
    index, split = get_split(site, 3000)
    complete_split(site, index, split.assign(y=[30, 40, 90]), final=False)
    with pytest.warns(UserWarning, match="report the totals so far"):
        complete_split(site, index, split.assign(y=[5, 2, 1]))
