"""Arms whose rewards depend on the visitor."""

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_gittins import bandits


def test_it_learns_which_arm_suits_whom_even_if_that_is_not_linear():
    rng, belief, right = (
        np.random.default_rng(0),
        bandits.ContextualBelief(["in", "out"]),
        [],
    )
    for age, income in rng.uniform([20, 1e4], [60, 9e4], (500, 2)):
        visitor = {"age": age, "income": income}
        arm = bandits.Gittins(horizon=500).choose(belief.at(visitor), seed=0)
        inside = np.hypot((age - 40) / 20, (income - 5e4) / 4e4) < 0.8
        right.append(inside == (arm == "in"))
        belief.update(arm, right[-1], context=visitor)
    assert np.mean(right[250:]) > 0.9


def test_a_new_segment_starts_from_the_others_whatever_their_levels():
    rng, belief = np.random.default_rng(0), bandits.ContextualBelief(["a", "b"])
    # Pooled, `a` would look better: it was mostly shown to the richest segment.
    for segment, level, pulls in (
        ("x", 9, [90, 10]),
        ("y", 1, [10, 90]),
        ("z", 2, [20, 80]),
    ):
        arms = np.repeat(["a", "b"], pulls)
        belief.update(
            arms, level + (arms == "b") + rng.normal(size=100), context=segment
        )
    assert [belief.at(x).recommend() for x in ("x", "y", "new")] == ["b"] * 3
    assert belief.at("new").variance[0] > belief.at("x").variance[0]
    belief.retire("b")
    belief.add_arm("c")
    assert bandits.batch_weights(belief.at("x"), 50, discount=0.99)[1] == 0
    assert belief.at("x").mean[2].item() == pytest.approx(9.5, abs=1)


def test_a_saved_belief_goes_on_alike(tmp_path):
    rng, belief = np.random.default_rng(0), bandits.ContextualBelief(3)
    frame = pd.DataFrame({"x": rng.random(90), "kind": rng.choice(["p", "q"], 90)})
    for rows in (frame[:80], frame[80:85]):
        belief.update(rng.integers(3, size=len(rows)), rows.x.to_numpy(), context=rows)
    bandits.save(belief, tmp_path / "belief.json")
    loaded = bandits.load(tmp_path / "belief.json")
    for each in (belief, loaded):
        each.update(1, 0.3, context=frame.iloc[86])
    torch.testing.assert_close(*(b.at(frame.iloc[87]).mean for b in (belief, loaded)))
    assert loaded.pulls.sum() == 86


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"x": np.nan}, "x=nan"),
        ({"x": None}, "x=None"),
        ({"x": "1"}, r"differs.*'x'"),
        ({"x": 1, "y": 2}, r"differs.*'y'"),
    ],
)
def test_a_bad_context_is_named_and_changes_nothing(context, message):
    belief = bandits.ContextualBelief(2)
    belief.update(0, 1, context={"x": 1})
    with pytest.raises(ValueError, match=message):
        belief.update([0, 1], [1, 1], context=[{"x": 2}, context])
    assert len(belief.results) == belief.pulls.sum() == 1
