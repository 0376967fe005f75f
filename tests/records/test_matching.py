"""However a history is told again, each row is its own trial."""

from hypothesis import given, settings
from hypothesis import strategies as st

from botorch_gittins.data.goal import Goal
from botorch_gittins.data.matching import match
from botorch_gittins.data.results import Results
from botorch_gittins.data.runs import Run
from botorch_gittins.data.trial import Reading, Status, Trial
from botorch_gittins.space.parameters import Choice
from botorch_gittins.space.space import Space
from botorch_gittins.utils.errors import InputError

SPACE, GOAL = Space({"x": Choice(tuple("abc"))}), Goal({"y": 1.0})


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data(), st.text("abc", min_size=2, max_size=12), st.booleans(), st.booleans())
def test_a_grown_sheet_adds_only_its_new_rows(data, arms, indexed, coarse):
    told = data.draw(st.integers(2, len(arms)))
    asked = data.draw(st.integers(told, len(arms)))
    y = [{"y": Reading(i % 2 if coarse else i)} for i in range(len(arms))]
    trials = [
        Trial({"x": x}, *((Status.COMPLETED, y[i]) if i < told else ()), number=i)
        for i, x in enumerate(arms[:asked])
    ]
    order = data.draw(st.permutations(range(len(arms))))
    runs = [Run(i, i if indexed else None, {"x": arms[i]}, y[i], {}) for i in order]
    try:
        numbers = [run.number for run in match(runs, Results(SPACE, trials, GOAL))]
    except InputError:
        # Without an index, a row may be either an old trial or its replicate.
        assert not indexed
        return
    assert sorted(numbers) == list(range(len(arms)))
    assert not indexed or numbers == list(order)
    for run, number in zip(runs, numbers, strict=True):
        assert number >= asked or trials[number].point == run.point
        assert number >= told or trials[number].readings == run.readings
