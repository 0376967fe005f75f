import json
import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from botorch_gittins import bandits

DATA = Path(__file__).parents[1] / "data"
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
samples = st.sampled_from(sorted(DATA.glob("belief_*.json")))
plain_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=6,
)


def test_a_reloaded_experiment_continues_exactly(belief, tmp_path):
    policy, path = bandits.Thompson(), tmp_path / "belief.json"
    reloaded = belief.copy()
    for step in range(12):
        bandits.save(reloaded, path)
        reloaded = bandits.load(str(path))
        for each in (belief, reloaded):
            each.add_pending(policy.choose(each, seed=1))
            each.update("abc"[step % 3], step % 2)
    assert type(reloaded) is type(belief)
    assert bandits.to_dict(reloaded) == bandits.to_dict(belief)
    assert os.listdir(tmp_path) == ["belief.json"]


@pytest.mark.parametrize(
    ("kind", "mean"),
    [("beta", [2 / 3, 1 / 3, 0.5]), ("gaussian", [0.6, 0.2, 0]), ("correlated", None)],
)
def test_format_1_still_opens(kind, mean):
    belief = bandits.load(DATA / f"belief_{kind}_v1.json")
    assert belief.arms == ("control", "größer", 7)
    assert belief.pulls.tolist() == [4, 4, 0]
    assert belief.pending.tolist() == [0, 0, 2]
    if kind == "correlated":
        prior = torch.tensor([[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]]).double()
        covariance = (prior.inverse() + belief.pulls.diag()).inverse()
        assert torch.allclose(belief.covariance, covariance)
        mean = (covariance @ belief.totals).tolist()
    assert belief.mean.tolist() == pytest.approx(mean)


def test_format_3_still_opens():
    drifted = bandits.load(DATA / "belief_beta_v3.json")
    assert (drifted.recommend(), drifted.pulls.tolist()) == ("größer", [400, 400])
    assert drifted.drift[0] > 0
    contextual = bandits.load(DATA / "belief_contextual_v3.json")
    assert [contextual.at({"age": 30, "plan": x}).recommend() for x in "pq"] == ["a", 7]


@pytest.mark.parametrize(("version", "best"), [(3, "new"), (4, "old")])
def test_periods_and_late_rewards_still_open(version, best):
    path = DATA / f"belief_counts_v{version}.json"
    saved, belief = json.loads(path.read_text()), bandits.load(path)
    assert belief.pulls.tolist() == [3001, 3001]
    assert belief.recommend() == best
    assert bandits.to_dict(belief)["periods"] == saved["periods"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_another_tool_opens(encoding, tmp_path):
    original = DATA / "belief_correlated_v1.json"
    data = json.loads(original.read_text())
    data["pulls"] = [int(count) for count in data["pulls"]]
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False)
    (tmp_path / "b.json").write_text(text, encoding=encoding, newline="\r\n")
    assert refused_or_intact(lambda: bandits.load(tmp_path / "b.json"), original)
    assert bandits.load(tmp_path / "b.json").pulls.sum() == 8


@seeded
@given(samples, st.data())
def test_a_truncated_file_is_refused(tmp_path, sample, data):
    content = sample.read_bytes().rstrip()
    path = tmp_path / "cut.json"
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(ValueError, match=r"cut\.json.*restore"):
        bandits.load(path)


def refused_or_intact(read, sample):
    try:
        belief = read()
    except ValueError:
        return True
    return bandits.to_dict(belief) == bandits.to_dict(bandits.load(sample))


@seeded
@given(samples, st.data(), st.binary(max_size=3) | st.sampled_from([b"7", b"-", b"e9"]))
def test_a_damaged_file_is_never_misread(tmp_path, sample, data, damage):
    content, path = bytearray(sample.read_bytes()), tmp_path / "damaged.json"
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 3))] = damage
    path.write_bytes(content)
    assert refused_or_intact(lambda: bandits.load(path), sample)


@seeded
@given(samples, st.data(), plain_data)
def test_a_damaged_field_is_never_misread(sample, data, value):
    saved = json.loads(sample.read_text())
    saved[data.draw(st.sampled_from(sorted(saved)))] = value
    assert refused_or_intact(lambda: bandits.from_dict(saved), sample)


def test_data_may_be_edited_on_purpose():
    data = bandits.to_dict(bandits.BetaBelief(2)) | {"pending": [5, 1]}
    with pytest.raises(ValueError, match="delete that field"):
        bandits.from_dict(data)
    del data["checksum"]
    assert bandits.from_dict(data).pending.tolist() == [5, 1]
    with pytest.raises(ValueError, match=r"`pending`.*-5"):
        bandits.from_dict(data | {"pending": [-5, 1]})
    with pytest.raises(ValueError, match=r"`format_version` is 5.*Upgrade"):
        bandits.from_dict(data | {"format_version": 5})


def test_a_failed_save_keeps_the_old_file(belief, tmp_path, monkeypatch):
    path = tmp_path / "belief.json"
    bandits.save(belief, path)
    belief.update("a", 1)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*belief\.json"):
        bandits.save(belief, path)
    assert bandits.load(path).pulls.sum() == 0
    assert os.listdir(tmp_path) == ["belief.json"]
