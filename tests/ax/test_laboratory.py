"""A chemist's campaign: spreadsheets, reagents, plates and earlier work."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from ax.api.configs import ChoiceParameterConfig
from ax.exceptions.core import UnsupportedError, UserInputError

from botorch_gittins.ax import (
    attach_table,
    bandit_strategy,
    get_plate,
    get_split,
    gittins_strategy,
    pandora_strategy,
    recommend,
    set_candidates,
    set_choices,
    set_range,
)

SPACE = {"ligand": ["XPhos", "dppf", "None"], "heat": (20.0, 120.0), "hours": (1, 24)}
SHEET = """\ufeffRun; Ligand ;HEAT;hours;Y;notes
1; xphos ;80;2;41,5;ok
;;;;;
2;None;" 95.5";3.0;\u22123;
3;DPPF\u00a0;60;4;n/a;spilt
4;XPhos;80;2;43;repeat
"""


@pytest.fixture
def run(lab):
    return lab(gittins_strategy(budget=20, seed=0), SPACE)


def yields(plate):
    return plate.assign(
        y=30 * (plate.ligand == "dppf") - abs(plate.heat - 90) + plate.hours
    )


@pytest.mark.parametrize("dtype", [None, str])
def test_a_real_spreadsheet_is_understood(run, dtype):
    table = pd.read_csv(io.StringIO(SHEET), sep=";", dtype=dtype)
    with pytest.warns(UserWarning, match=r"Rows \[3\].*no result"):
        assert attach_table(run.client, table).to_dict() == {0: 0, 2: 1, 4: 2}
    assert run.experiment.trials[1].arm.parameters == {
        "ligand": "None",
        "heat": 95.5,
        "hours": 3,
    }
    assert run.experiment.lookup_data().df["mean"].tolist() == [41.5, -3, 43]
    run.tell(run.ask()[0], 1.0)
    assert run.note(3)["horizon"] == 17
    assert len(run.client.summarize()) == 4


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("ligand", "SPhos", "Row 'b'.*ligand='SPhos'.*set_choices"),
        ("heat", "80 C", "Row 'b'.*heat='80 C'.*number"),
        ("heat", None, "Row 'b'.*heat.*drop the row"),
        ("hours", 2.5, "Row 'b'.*hours=2.5.*whole"),
        ("y", "1,250", "Row 'b'.*y='1,250'"),
        ("y", np.inf, "Row 'b'.*y=inf"),
        ("y_sem", -1, "Row 'b'.*y_sem=-1"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_attached(run, column, cell, message):
    good = {"ligand": "dppf", "heat": 50, "hours": 2, "y": 1.0, "y_sem": 0.1}
    with pytest.raises(UserInputError, match=message):
        attach_table(
            run.client,
            pd.DataFrame([good, good | {column: cell}], ["a", "b"], dtype=object),
        )
    with pytest.raises(UserInputError, match=r"Add \['hours'\]"):
        attach_table(run.client, pd.DataFrame([good]).drop(columns="hours"))
    assert not run.experiment.trials


def test_a_plate_comes_back_rounded_and_completes_its_trials(run):
    plate = get_plate(run.client, 6)
    results = yields(plate).round(1).reset_index(drop=True)[::-1]
    assert attach_table(run.client, results).to_dict() == {i: i for i in range(6)}
    assert all(trial.status.is_completed for trial in run.experiment.trials.values())


def test_a_plate_caps_replicates_shares_a_value_and_exploits_at_the_end(lab):
    run = lab(gittins_strategy(budget=32, seed=0), SPACE)
    for _ in range(3):
        plate = get_plate(run.client, 8, replicates=2, shared="heat")
        assert (len(plate), plate.heat.nunique()) == (8, 1)
        assert plate.value_counts().max() <= 2
        attach_table(run.client, yields(plate))
    last = get_plate(run.client, 8)
    assert [run.note(index)["bonus"] for index in last.index] == pytest.approx(
        [0] * 8, abs=1e-9
    )
    assert (last.ligand == "dppf").all()
    with pytest.raises(UserInputError, match=r"`shared` names \['oven'\]"):
        get_plate(run.client, 2, shared=["oven"])


def test_near_repeats_count_as_replicates_and_a_small_space_gives_a_short_plate(lab):
    run = lab(gittins_strategy(budget=13, seed=0)).attach_grid(lambda x: x)
    assert np.diff(np.sort(get_plate(run.client, 5, replicates=1).x)).min() > 0.01
    small = lab(gittins_strategy(budget=30, seed=0), {"x": ["a", "b", "c"]})
    assert sorted(get_plate(small.client, 10, replicates=2).x) == list("aabbcc")


def test_the_last_of_equal_calls_to_the_client_exploits_too(lab):
    run = lab(gittins_strategy(budget=8, seed=0))
    for _ in range(2):
        for index, point in run.client.get_next_trials(4).items():
            run.tell(index, np.sin(7 * point["x"]))
    assert [run.note(i)["bonus"] for i in range(4, 8)] == pytest.approx(
        [0] * 4, abs=1e-9
    )


def reagents(rng):
    table = pd.DataFrame(
        rng.random((30, 3)) * [200, 1, 5],
        [f"L{i}" for i in range(30)],
        ["angle", "charge", "idle"],
    )
    return table, -((table.angle / 200 - 0.7) ** 2) - (table.charge - 0.3) ** 2


def test_an_untried_reagent_is_predicted_from_its_neighbours(lab, rng):
    table, truth = reagents(rng)
    run = lab(gittins_strategy(budget=40, seed=0), {"x": list(table.index)})
    set_choices(run.client, "x", table)
    attach_table(run.client, pd.DataFrame({"x": table.index[:15], "y": truth[:15]}))
    run.ask()
    predicted = [
        p["y"][0] for p in run.client.predict([{"x": x} for x in table.index[15:]])
    ]
    assert np.corrcoef(predicted, truth[15:])[0, 1] > 0.8
    with pytest.raises(UserInputError, match=r"Row 'L0'.*idle"):
        set_choices(run.client, "x", table.assign(idle=np.nan))


@pytest.mark.parametrize("strategy", [gittins_strategy, pandora_strategy])
def test_only_candidates_are_tried_and_they_can_change(lab, rng, strategy):
    mixes = pd.DataFrame(rng.dirichlet([1, 1, 1], 200), columns=list("abc"))
    run = lab(
        strategy(budget=30, seed=0),
        {**dict.fromkeys("abc", (0.0, 1.0)), "kind": ["p", "q"]},
    )
    for allowed in (mixes[:100], mixes[100:]):
        set_candidates(run.client, allowed.assign(name="ignored"))
        for _ in range(3):
            plate = get_plate(run.client, 5)
            assert len(plate.merge(allowed)) == 5
            attach_table(run.client, plate.assign(y=plate.a + (plate.kind == "q")))
        assert recommend(run.client)["a"] in set(allowed.a)
    assert recommend(run.client)["a"] >= allowed.a.quantile(0.9)
    with pytest.raises(UserInputError, match=r"Row 0.*a=2"):
        set_candidates(run.client, mixes.assign(a=2))


def test_a_retired_option_is_not_served_and_its_results_still_count(run):
    heats = np.linspace(20, 120, 11)
    attach_table(
        run.client,
        yields(pd.DataFrame({"ligand": "dppf", "heat": heats, "hours": 24})),
        free=True,
    )
    set_choices(run.client, "ligand", ["XPhos", "SPhos"])
    set_range(run.client, "hours", 20, 48)
    plate = get_plate(run.client, 20, fixed_parameters={"hours": 24})
    assert set(plate.ligand) <= {"XPhos", "SPhos"}
    assert abs(plate.heat - 90).max() < 20
    set_choices(run.client, "ligand", ["dppf", "None"])
    with pytest.warns(UserWarning, match="outside the search space"):
        assert list(attach_table(run.client, yields(plate))) == list(plate.index)
    attach_table(run.client, yields(plate).assign(ligand="BINAP"), related="another")
    assert set(get_plate(run.client, 2, fixed_parameters={"hours": 24}).ligand) <= {
        "dppf",
        "None",
    }
    with pytest.raises(ValueError, match=r"`high`.*got 3"):
        set_range(run.client, "hours", 5, 3)


@pytest.mark.parametrize(("sign", "ratio"), [(1, 0.5), (-1, 1.1)])
def test_an_earlier_campaign_helps_and_a_reversed_one_does_little_harm(
    lab, rng, sign, ratio
):
    def loss(a, b, c, d):
        return abs(a - 0.85) + abs(b - 0.2) + abs(c - 0.75) + abs(d - 0.1)

    earlier, totals = (
        pd.DataFrame(rng.random((80, 4)), columns=list("abcd")),
        np.zeros(2),
    )
    for warm, seed in itertools.product((0, 1), range(2)):
        run = lab(
            gittins_strategy(budget=16, seed=seed),
            dict.fromkeys("abcd", (0.0, 1.0)),
            "-y",
        )
        if warm:
            attach_table(
                run.client,
                earlier.assign(y=7 + 40 * sign * loss(**earlier)),
                related="old",
            )
        totals[warm] += sum(loss(**point) for point in run.run(loss, 16))
    assert totals[1] < ratio * totals[0]


@pytest.mark.parametrize("kind", ["json", "sql"])
def test_everything_saves_and_reloads(lab, rng, tmp_path, storage, kind):
    storage = storage if kind == "sql" else None
    table, truth = reagents(rng)
    space = {"x": list(table.index), "heat": (20.0, 120.0)}
    client = lab(
        gittins_strategy(budget=9, max_step={"heat": 50}, seed=0),
        space,
        storage=storage,
    ).client
    runs = pd.DataFrame(
        {
            "x": table.index,
            "heat": rng.integers(20, 120, 30),
            "y": truth.to_numpy().round(4),
        }
    )
    set_choices(client, "x", table)
    set_candidates(client, runs)
    set_range(client, "heat", 10, 130)
    attach_table(client, runs[:12], free=True)
    attach_table(client, runs[10:], related="größer")
    get_plate(client, 2)
    client.save_to_json_file(path := str(tmp_path / "run.json"))
    loaded = (
        client.load_from_database("lab", storage)
        if storage
        else client.load_from_json_file(path)
    )
    assert loaded._experiment.search_space["heat"].upper == 130
    assert loaded._experiment._properties == client._experiment._properties
    expected = get_plate(client.load_from_json_file(path) if storage else client, 3)
    pd.testing.assert_frame_equal(get_plate(loaded, 3), expected)


def test_a_hierarchy_needs_only_the_cells_that_apply(lab):
    kind = ChoiceParameterConfig(
        "kind", ["wet", "dry"], "str", False, {"wet": ["water"]}
    )
    run = lab(gittins_strategy(budget=9), {"kind": kind, "water": (0.0, 1.0)})
    attach_table(
        run.client, {"kind": ["dry", "wet"], "water": [None, 0.5], "y": [1, 2]}
    )
    assert [t.arm.parameters for t in run.experiment.trials.values()] == [
        {"kind": "dry"},
        {"kind": "wet", "water": 0.5},
    ]


def test_a_bandit_refuses_what_it_cannot_use(lab):
    client = lab(bandit_strategy(budget=9), {"x": list("abc")}).client
    set_candidates(client, pd.DataFrame({"x": ["a"]}))
    with pytest.raises(UnsupportedError, match="candidates"):
        get_split(client, 5)
    with pytest.raises(UserInputError, match="gittins_strategy"):
        get_plate(client, 5)


def test_a_shared_value_keeps_to_its_step_and_to_its_branch(lab):
    kind = ChoiceParameterConfig(
        "kind", ["wet", "dry"], "str", False, {"wet": ["water"]}
    )
    space = {"kind": kind, "water": (0.0, 1.0), "heat": (0.0, 1.0)}
    run, heats = (
        lab(gittins_strategy(budget=40, max_step={"heat": 0.05}, seed=0), space),
        [],
    )
    for _ in range(4):
        plate = get_plate(run.client, 6, shared=["heat", "water"])
        assert plate.reindex(columns=["heat", "water"]).nunique().max() == 1
        attach_table(
            run.client, plate.assign(y=plate.heat + (plate.kind == "wet") / 50)
        )
        heats.append(plate.heat.iloc[0])
    assert abs(np.diff(heats)).max() <= 0.05 + 1e-9


@pytest.mark.parametrize("width", [0, 1e-9, 1e-5])
def test_a_related_campaign_that_hardly_varied_does_no_harm(lab, width):
    run = lab(gittins_strategy(budget=12, seed=0))
    x = 0.3 + width * np.arange(6)
    attach_table(run.client, {"x": x, "y": x}, related="narrow")
    assert run.run(lambda x: -((x - 0.7) ** 2), 12)[-1]["x"] == pytest.approx(
        0.7, abs=0.1
    )
