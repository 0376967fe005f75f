"""One experiment is one trial however often it is reported, and no cell is misread."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.exceptions.core import UserInputError

from botorch_gittins.ax import (
    attach_table,
    bandit_strategy,
    complete_split,
    get_plate,
    get_split,
    gittins_strategy,
    pandora_strategy,
    recommend,
    report,
    set_candidates,
    set_choices,
    should_stop,
)

SPACE = {"x": (0.0, 100.0), "base": ["K", "Na", "Cs"]}
WET = ChoiceParameterConfig("kind", ["wet", "dry"], "str", False, {"wet": ["water"]})
indexed = pytest.mark.parametrize("indexed", [True, False])


@pytest.fixture
def run(lab, storage):
    return lab(gittins_strategy(budget=40, seed=0), SPACE, storage=storage)


def measured(plate, rng):
    return plate.assign(y=10 - abs(plate.x - 70) / 10 + rng.normal(0, 0.1, len(plate)))


def through_csv(table, index=True):
    return pd.read_csv(io.StringIO(table.to_csv(index=index)))


def state(client):
    table = client.summarize().drop(
        columns=["arm_name", "generation_node"], errors="ignore"
    )
    return table.sort_values("trial_index").round(8).sort_index(axis=1)


def statuses(run):
    return [trial.status.name for trial in run.experiment.trials.values()]


@indexed
def test_a_growing_sheet_is_its_trials_once(run, rng, indexed):
    sheet = pd.DataFrame()
    for _ in range(3):
        sheet = pd.concat([sheet, measured(get_plate(run.client, 8), rng)])
        shuffled = sheet.rename_axis("trial_index").sample(frac=1, random_state=0)
        attach_table(run.client, through_csv(shuffled, indexed))
    assert statuses(run) == ["COMPLETED"] * 24
    assert sorted(state(run.client).y) == pytest.approx(sorted(sheet.y))
    assert run.note(run.ask()[0])["horizon"] == 16


@pytest.mark.parametrize("row", [0, 3, 7])
def test_a_correction_and_a_late_column_update_the_same_trials(run, rng, row):
    sheet = measured(get_plate(run.client, 8), rng).assign(purity=np.nan)
    typo = sheet.copy()
    typo.loc[row, "y"] = 850
    attach_table(run.client, through_csv(typo))
    run.client.configure_tracking_metrics(["purity"])
    attach_table(run.client, through_csv(sheet.assign(purity=sheet.x)))
    for client in (run.client, *run.reloads()):
        assert state(client).y.tolist() == pytest.approx(sheet.y.tolist())
        assert state(client).purity.tolist() == pytest.approx(sheet.x.tolist())


def test_a_late_column_needs_no_index(run, rng):
    sheet = measured(get_plate(run.client, 8), rng)
    attach_table(run.client, through_csv(sheet, False))
    run.client.configure_tracking_metrics(["purity"])
    attach_table(run.client, through_csv(sheet.assign(purity=sheet.x), False))
    assert state(run.client).purity.tolist() == pytest.approx(sheet.x.tolist())


def test_a_corrected_setting_moves_its_trial(run, rng):
    sheet = measured(get_plate(run.client, 6), rng)
    attach_table(run.client, through_csv(sheet))
    sheet.loc[2, ["x", "base"]] = 3.0, "Cs"
    attach_table(run.client, through_csv(sheet))
    for client in (run.client, *run.reloads()):
        assert state(client).x.tolist() == pytest.approx(sheet.x.tolist())
        assert state(client).y.tolist() == pytest.approx(sheet.y.tolist())


EDITS = {
    "a result": lambda t: t.assign(y=t.y.where(t.index != 0, 850)),
    "a setting": lambda t: t.assign(x=t.x.where(t.index != 2, 3.0)),
    "rounded": lambda t: t.round(1),
    "other units": lambda t: t.assign(y=t.y * 100),
    "every setting": lambda t: t.assign(x=t.x / 2),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_sheet_with_no_indices_is_refused(run, rng, edit):
    sheet = measured(get_plate(run.client, 6), rng)
    attach_table(run.client, through_csv(sheet, False))
    before = state(run.client)
    with pytest.raises(UserInputError, match="Add a trial_index column"):
        attach_table(run.client, through_csv(edit(sheet).sort_values("y"), False))
    pd.testing.assert_frame_equal(state(run.client), before)


def test_a_second_day_of_whole_numbers_never_overwrites_the_first(lab, rng):
    x, refused = np.arange(8) * 10.0, 0
    for _ in range(40):
        run = lab(None, {"x": (0.0, 100.0)})
        days = [rng.normal(x, 2).round() for _ in range(2)]
        attach_table(run.client, {"x": x, "y": days[0]})
        try:
            attach_table(run.client, {"x": x, "y": days[1]})
        except UserInputError:
            refused, days = refused + 1, days[:1]
        assert state(run.client).y.tolist() == np.concatenate(days).tolist()
    assert refused < 8


def test_a_sheet_that_numbers_itself_may_grow_and_be_corrected(run):
    sheet = pd.DataFrame(
        {"x": [10.0, 12, 14, 16, 18], "base": "K", "y": [1, np.nan, 3, 4, 5]}
    ).rename_axis("trial_index")
    for first in (1, 101):
        with pytest.raises(UserInputError, match=r"from 0 on.*rename that column"):
            attach_table(run.client, sheet.set_axis(sheet.index + first).reset_index())
    for rows in (1, 1, 4, 4):
        attach_table(run.client, sheet[:rows])
    sheet["y"] = [1, 2, 30, 4, 5]
    for client in run.reloads():
        attach_table(client, sheet)
        found = state(client).sort_values("x")[["x", "y"]].to_numpy()
        assert found.tolist() == sheet[["x", "y"]].to_numpy().tolist()


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_rounded_plate_with_no_indices_is_refused(lab, is_finished):
    run = lab(gittins_strategy(budget=20, seed=0), dict.fromkeys("xz", (0.0, 10.0)))
    sheet = get_plate(run.client, 6).reset_index(drop=True).eval("y = 3.14 * x + z")
    if is_finished:
        attach_table(run.client, sheet)
    more = pd.DataFrame({"x": range(9), "z": 0, "y": -1})
    with pytest.raises(UserInputError, match="Add a trial_index column"):
        attach_table(run.client, pd.concat([sheet.round(), more]))


def test_late_readings_told_twice_are_the_same_trials(lab):
    run = lab(None, {"x": (0.0, 10.0)}, limits=["g <= 5"])
    attach_table(run.client, {"x": [1, 2, 3], "y": [1, 2, 3]})
    late = {"x": [3, 1], "y": None, "g": [4, 5]}
    for _ in range(2):
        assert attach_table(run.client, late).tolist() == [2, 0]


def test_a_second_plate_numbered_from_0_is_refused(run, rng):
    attach_table(run.client, measured(get_plate(run.client, 4), rng))
    get_plate(run.client, 4)
    with pytest.raises(UserInputError, match="still await theirs"):
        attach_table(run.client, {"trial_index": range(4), "y": [1, 2, 3, 4]})
    attach_table(run.client, {"trial_index": [1, 2], "y": [8.5, 7.2]})
    assert state(run.client).y[1:3].tolist() == [8.5, 7.2]


def test_history_can_be_made_free_afterwards(lab):
    run = lab(gittins_strategy(budget=3), {"x": (0.0, 10.0)})
    sheet = {"trial_index": [0, 1, 2], "x": [1, 2, 3], "y": [1, 2, 3]}
    attach_table(run.client, sheet)
    attach_table(run.client, sheet, free=True)
    assert run.note(run.ask()[0])["horizon"] == 3


@pytest.mark.parametrize(
    "edit", [{"y": [8.5, 21, 30, 43, 54, 66, 77, 88]}, {"g": [9, 1, 1, 1, 1, 1, 1, 1]}]
)
def test_no_metric_is_corrected_without_an_index(lab, edit):
    run = lab(None, {"x": (0.0, 100.0)}, limits=["g <= 5"])
    sheet = {"x": np.arange(8) * 10.0, "y": [850, 22, 31, 44, 55, 66, 77, 88], "g": 1}
    attach_table(run.client, pd.DataFrame(sheet))
    with pytest.raises(UserInputError, match="may be corrections"):
        attach_table(run.client, pd.DataFrame(sheet | edit))


def test_a_run_whose_constraint_was_read_is_recommended_first(lab):
    run = lab(None, {"x": (0.0, 10.0)}, limits=["purity >= 95"])
    sheet = {"x": [1, 2, 9], "y": [1, 2, 3], "purity": ["99", "98", "n.d."]}
    attach_table(run.client, sheet)
    assert recommend(run.client) == {"x": 2}


def test_shifted_indices_are_refused(run, rng):
    sheet = measured(get_plate(run.client, 12), rng)
    attach_table(run.client, sheet)
    with pytest.raises(UserInputError, match="nothing like"):
        attach_table(run.client, sheet.drop(9).set_axis(sheet.index[:11]))


def test_a_blank_setting_is_not_taken_for_the_option_none(lab):
    space = {"x": (0.0, 1.0), "metal": ["None", "Pd", "Ni"]}
    run = lab(gittins_strategy(budget=9, seed=0), space)
    plate = get_plate(run.client, 3).assign(y=[1, 2, 3])
    attach_table(run.client, plate.assign(x=np.nan, metal=np.nan))
    assert state(run.client).metal.tolist() == plate.metal.tolist()
    with pytest.raises(UserInputError, match="may be 'None', or the planned"):
        attach_table(run.client, plate.assign(metal=np.nan))


def test_a_kept_cell_that_ceases_to_be_a_number_is_not_used(run):
    sheet = pd.DataFrame({"trial_index": [0, 1], "x": [1, 2], "base": "K", "y": [1, 2]})
    for purity in (99, "<50"):
        attach_table(run.client, sheet.assign(purity=[98, purity], __type=1))
    client, *_ = run.reloads()
    client.configure_optimization("y", ["purity >= 95"])
    with pytest.warns(UserWarning, match="'purity' was not a number"):
        recommend(client)
    assert state(client).purity.isna().tolist() == [False, True]


def test_a_run_with_no_result_still_has_its_cost(lab):
    run = lab(pandora_strategy(cost_metric="cost", cost_budget=100, seed=0))
    plate = get_plate(run.client, 3)
    attach_table(run.client, plate.assign(y=[1, 2, None], cost=[10, 10, 500]))
    run.client.mark_trial_failed(2)
    assert should_stop(run.client)


def test_a_corrected_control_is_not_the_baseline(lab):
    run = lab(gittins_strategy(budget=9))
    run.tell(run.client.attach_baseline({"x": 0.5}), {"y": 10})
    for x in (0.5, 0.8):
        attach_table(run.client, {"trial_index": [1], "x": [x], "y": [11]})
    assert run.experiment.status_quo.parameters == {"x": 0.5}


def test_a_plate_is_completed_at_the_settings_really_used(run, rng):
    plate = get_plate(run.client, 8)
    used = measured(plate.assign(x=plate.x.round(-1)), rng)
    attach_table(run.client, through_csv(used.sort_values("y")))
    assert statuses(run) == ["COMPLETED"] * 8
    for client in (run.client, *run.reloads()):
        assert state(client).x.tolist() == used.x.tolist()
        assert state(client).y.tolist() == pytest.approx(used.y.tolist())
    assert run.note(run.ask()[0])["horizon"] == 32


@pytest.mark.parametrize("restart", [False, True])
def test_the_settings_used_outlast_the_next_ask(run, restart):
    run.client.get_next_trials(2)
    run.client = run.reloads()[-1] if restart else run.client
    attach_table(run.client, {"trial_index": [0, 1], "x": [51, 33], "y": [1, 2]})
    run.ask()
    for client in run.reloads():
        assert state(client)[["x", "y"]][:2].to_numpy().tolist() == [[51, 1], [33, 2]]


def test_an_index_and_a_result_are_enough(run):
    get_plate(run.client, 3)
    attach_table(run.client, {"trial_index": [2, 0], "y": [5, 7]})
    assert statuses(run) == ["COMPLETED", "RUNNING", "COMPLETED"]


def test_a_corrected_baseline_is_still_the_baseline(lab, storage):
    run = lab(
        gittins_strategy(budget=9), limits=["c <= 1.5 * baseline"], storage=storage
    )
    run.client.attach_baseline({"x": 0.2})
    attach_table(run.client, {"trial_index": [0], "x": [0.25], "y": [1], "c": [1]})
    for client in run.reloads():
        assert client.get_next_trials(1)[1]["x"] == pytest.approx(0.25, abs=0.021)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(index={5: 50}), r"trial_index \[50\].*from 6 on"),
        (lambda t: t.rename(index={5: 4}), "both have trial_index=4"),
        (lambda t: t.rename(index={5: 4.5}), "trial_index=4.5"),
        (lambda t: t.assign(x=(t.x + 50) % 100, y=-t.y), "nothing like"),
    ],
)
def test_indices_that_cannot_be_right_change_nothing(run, rng, change, message):
    sheet = measured(get_plate(run.client, 6), rng)
    attach_table(run.client, sheet)
    before = state(run.client)
    with pytest.raises(UserInputError, match=message):
        attach_table(run.client, change(sheet))
    pd.testing.assert_frame_equal(state(run.client), before)


def test_a_failed_trial_stays_failed(run, rng):
    sheet = measured(get_plate(run.client, 3), rng)
    run.client.mark_trial_failed(1)
    with pytest.raises(UserInputError, match="marked failed"):
        attach_table(run.client, sheet)
    attach_table(run.client, sheet.assign(y=[1, None, 2]))
    assert statuses(run) == ["COMPLETED", "FAILED", "COMPLETED"]


def test_a_sheet_rebuilds_a_lost_experiment(lab, rng):
    sheet = pd.DataFrame({"trial_index": [2, 0, 1], "x": [5.0, 50, 90], "base": "K"})
    sheet, run = measured(sheet, rng), lab(None, SPACE)
    for _ in range(2):
        assert attach_table(run.client, sheet).tolist() == [2, 0, 1]


def test_results_that_repeat_by_chance_are_not_taken_for_old_ones(lab, rng):
    run = lab(gittins_strategy(budget=99), {"x": list("abc")})
    days = [
        pd.DataFrame({"x": list("abc") * 6, "y": rng.integers(2, size=18)})
        for _ in "12"
    ]
    attach_table(run.client, days[0])
    with pytest.raises(UserInputError, match="number new runs from 18 on"):
        attach_table(run.client, days[1])
    attach_table(run.client, days[1].assign(trial_index=range(18, 36)))
    plate = get_plate(run.client, 9).reset_index(drop=True)
    assert attach_table(run.client, plate.assign(y=1)).tolist() == list(range(36, 45))


@indexed
def test_a_blank_objective_leaves_its_trial_running(lab, indexed):
    run = lab(gittins_strategy(budget=20, seed=0), limits=["c <= 5"])
    sheet = get_plate(run.client, 3).assign(y=[1, None, 2], c=1)
    with pytest.warns(UserWarning, match=r"\[1\].*no result"):
        attach_table(run.client, through_csv(sheet, indexed))
    assert statuses(run) == ["COMPLETED", "RUNNING", "COMPLETED"]
    attach_table(run.client, through_csv(sheet.fillna(3), indexed))
    assert state(run.client).y.tolist() == [1, 3, 2]


@pytest.mark.parametrize("related", [None, "earlier"])
def test_a_column_can_be_constrained_later(lab, storage, related):
    run = lab(gittins_strategy(budget=20, seed=0), storage=storage)
    x = np.linspace(0, 1, 11)
    table = pd.DataFrame({"x": x, "y": x, "Purity": 100 - 9 * x})
    attach_table(run.client, table)
    attach_table(run.client, table, related=related)
    run.client.configure_optimization("y", ["purity >= 95"])
    for client in (*run.reloads(), run.client):
        assert recommend(client) == {"x": 0.5}
        assert 0.4 < get_plate(client, 1).x.item() <= 5 / 9


def test_a_cost_may_be_a_column(lab):
    run = lab(pandora_strategy(cost_metric="euros", cost_budget=10))
    attach_table(run.client, {"x": [0.1, 0.9], "y": [1, 2], "euros": [4, 7]})
    assert should_stop(run.client).reason == "The budget is spent."


@pytest.mark.parametrize(("third", "best"), [(33.3, 33.3), (33, 33), (30, 50)])
def test_a_mixture_within_rounding_is_inside(lab, third, best):
    sums = ["a + b + c <= 100", "a + b + c >= 100"]
    run = lab(
        gittins_strategy(budget=9),
        dict.fromkeys("abc", (0.0, 100.0)),
        parameter_constraints=sums,
    )
    table = pd.DataFrame([[third] * 3 + [9], [50, 25, 25, 1]], columns=list("abcy"))
    with warnings.catch_warnings(record=True) as caught:
        attach_table(run.client, table)
    assert any("outside" in str(w.message) for w in caught) == (third != best)
    assert recommend(run.client)["a"] == best
    assert sum(run.ask()[1].values()) == pytest.approx(100, abs=1e-8)
    set_candidates(run.client, table)
    assert set(get_plate(run.client, 2, replicates=1).a) == {best, 50}


def test_a_few_results_among_many_pending_rows(run):
    table = pd.DataFrame({"x": np.linspace(0, 100, 1719), "base": "K", "y": "PENDING"})
    table.loc[:9, "y"] = [f"{80 + i}%" for i in range(9)] + ["n.d."]
    with pytest.warns(UserWarning, match="1,702 more") as caught:
        attach_table(run.client, table)
    assert state(run.client).y.tolist() == list(range(80, 89))
    assert max(len(str(w.message)) for w in caught if w.category is UserWarning) < 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;base;y\n1;;2", "Give its value"),
        ("x;base;y\n1;-;2", "Give its value"),
        ("x;base;y\n1;NA;2", "keep_default_na"),
        ("x;base;y\n1;K;10³", "10³"),
        ("x;base;y\n1;K;1_0", "1_0"),
        ("x;base;y\n1;K;2,5\n2;K;1.250", "thousands"),
        ("x;base;y\n1.000;K;2,5\n-;;", "thousands"),
        ("x;base;y\n1;K;0.7\n2;K;85%", "one way"),
        ("x;base;y;y\n1;K;2;3", "'y' twice"),
        ("x;base;Y (%)\n1;K;2", r"rename\(columns=\{'Y \(%\)': 'y'\}\)"),
        ("x;base;y;cost ($)\n1;K;2;3", r"'cost \(\$\)'"),
    ],
)
def test_a_doubtful_cell_or_header_is_refused(lab, text, message):
    run = lab(None, SPACE, limits=["cost <= 9"])
    with pytest.raises(UserInputError, match=message):
        attach_table(run.client, pd.read_csv(io.StringIO(text), sep=";"))
    assert not run.experiment.trials


def test_options_and_headers_that_look_alike_are_told_apart(lab):
    run = lab(None, {"v": ["1.1", "1.10", "007"], "T": (0, 9), "t": (0, 9)})
    text = "v,T,t,y\n1.10,1,2,0\n007,3,4,1"
    with pytest.raises(UserInputError, match="dtype=str"):
        attach_table(run.client, pd.read_csv(io.StringIO(text)))
    table = pd.read_csv(io.StringIO(text), dtype=str)
    with pytest.raises(UserInputError, match=r"Add \['t'\]"):
        attach_table(run.client, table.drop(columns="t"))
    attach_table(run.client, table)
    assert run.experiment.trials[0].arm.parameters == {"v": "1.10", "T": 1, "t": 2}


def test_a_constraint_with_no_column_is_warned_of(lab):
    with pytest.warns(UserWarning, match=r"no column for \['cost'\]"):
        attach_table(lab(None, limits=["cost <= 9"]).client, {"x": [0.5], "y": [1]})


@pytest.mark.parametrize("header", ["x", "code"])
def test_options_left_in_a_column_are_refused(lab, header):
    run = lab(None, {"x": [1, 2, 30]})
    table = pd.DataFrame({header: [1, 2, 30], "size": [1.0, 2.0, 4.0]})
    with pytest.raises(UserInputError, match="set_index"):
        set_choices(run.client, "x", table)
    set_choices(run.client, "x", table.set_index(header))
    assert run.experiment.search_space["x"].values == [1, 2, 30]


@pytest.mark.parametrize("options", [list("abcd"), [4, 1, 3, 2]])
def test_unordered_options_stay_so_through_two(lab, storage, options):
    start = options[:2] if isinstance(options[0], str) else options
    run = lab(None, {"x": start}, storage=storage)
    set_choices(run.client, "x", options[:2])
    run.client = run.reloads()[-1]
    set_choices(run.client, "x", options)
    assert not any(c._experiment.search_space["x"].is_ordered for c in run.reloads())


def test_a_retired_level_keeps_its_place_and_its_results(lab):
    x = ChoiceParameterConfig("x", ["low", "mid", "high"], "str", True)
    run = lab(gittins_strategy(budget=11, seed=0), {"x": x, "z": (0.0, 1.0)})
    z = np.linspace(0, 1, 10)
    attach_table(run.client, {"x": "mid", "z": z, "y": -((z - 0.2) ** 2)})
    set_choices(run.client, "x", ["low", "high"])
    point = run.reloads()[0].get_next_trials(1)[10]
    assert point["x"] != "mid"
    assert point["z"] == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize("count", [5, 700])
def test_a_clone_keeps_its_candidates(lab, storage, rng, count):
    run = lab(None, dict.fromkeys("abcde", (0.0, 1.0)), storage=storage)
    table = pd.DataFrame(rng.random((count, 5)), columns=list("abcde"))
    set_candidates(run.client, table)
    for original in run.reloads():
        client = Client()
        client.set_experiment(original._experiment.clone_with())
        client.set_generation_strategy(gittins_strategy(budget=9))
        assert len(get_plate(client, 3).merge(table)) == 3


def test_candidates_may_rule_out_a_branch(lab):
    run = lab(gittins_strategy(budget=9), {"kind": WET, "water": (0.0, 1.0)})
    table = pd.DataFrame({"kind": ["dry", "wet"], "water": [None, 0.3]})
    set_candidates(run.client, table)
    assert len(get_plate(run.client, 4, replicates=1).merge(table)) == 2


def test_a_step_of_a_tenth_gives_tenths(lab, storage):
    x = RangeParameterConfig("x", (0, 1), "float", step_size=0.1)
    run = lab(pandora_strategy(budget=11, seed=0), {"x": x}, storage=storage)
    points = run.run(lambda x: x, 5)
    run.client = run.reloads()[-1]
    points += run.run(lambda x: x, 6)
    assert sorted(point["x"] for point in points) == [i / 10 for i in range(11)]
    assert run.client.predict([{"x": 0.3}])[0]["y"][0] == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    "told",
    [
        lambda table: table,
        lambda table: table.groupby(["kind", "water"], dropna=False).sum(),
        lambda table: table.astype({"water": "float32", "y": "float32"}),
        lambda table: through_csv(table.rename(columns=str.upper)).astype(str),
    ],
)
def test_a_split_is_read_as_any_table_is(lab, told):
    space = {"kind": WET, "water": [0.1, 0.2, 0.7]}
    client = lab(bandit_strategy(budget=9000, outcome="binary"), space).client
    index, split = get_split(client, 4000)
    complete_split(
        client, index, told(split.assign(y=100 + 100 * (split.water == 0.2)))
    )
    assert report(client).pulls.sum() == 4000
    assert recommend(client) == {"kind": "wet", "water": 0.2}
