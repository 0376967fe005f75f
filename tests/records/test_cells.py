import numpy as np
import pandas as pd
import pytest

from botorch_gittins.data.cells import CellError, Column
from botorch_gittins.data.curves import final_readings
from botorch_gittins.data.library import Library
from botorch_gittins.data.trial import Reading


def column(*cells):
    return Column(pd.Series(cells, dtype=object))


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ([" \u22123,5 "], -3.5),
        (["1.250"], 1.25),
        *(([x], 1250.5) for x in ("1,250.5", "1.250,5", "1\xa0250,5")),
        (["1,250", "2,5"], 1.25),
        (["0,250"], 0.25),
        (["1E-3"], 0.001),
        (["85 %", 70], 85),
        ([np.float32(0.1)], 0.1),
        ([True], 1),
        (["N.D."], None),
        ([pd.NA], None),
    ],
)
def test_a_number_is_what_its_cell_says(cells, value):
    assert column(*cells).number(0) == value


@pytest.mark.parametrize(
    "cells",
    [
        *([x] for x in ("1,250", "10³", "½", "<5", "1 000", "1.2.3", "inf", "12 g")),
        ["1.250", "2,5"],
        ["1.250", "1.250,5"],
        ["1.250.5"],
        ["1,250", "2.5", "3,5"],
        ["85%", 0.7],
        [pd.Timestamp("2020-01-02")],
    ],
)
def test_a_doubtful_number_is_refused(cells):
    with pytest.raises(CellError):
        column(*cells).number(0)


@pytest.mark.parametrize(
    ("cell", "option"),
    [("Na", "Na"), ("NA", None), ("-", None), (" k", "K"), (7, "007"), ("CO", "CO")],
)
def test_an_option_is_what_its_cell_says(cell, option):
    assert column(cell).option(0, ["Na", "K", "007", "Co", "CO"]) == option


def test_a_partial_curve_ends_as_whole_ones_did():
    means = {"whole": {1: 5, 2: 3, 3: 2}, "stopped": {1: 9, 2: 8}, "early": {0: 1}}
    curves = {k: {s: Reading(y) for s, y in c.items()} for k, c in means.items()}
    found = final_readings(curves, {"whole"}, {"early"})
    assert {key: r.mean for key, r in found.items()} == {"whole": 2, "stopped": 7}


@pytest.mark.parametrize("rows", [3, 3000])
def test_a_library_opens_as_it_was_saved(rng, rows):
    library = Library({"x": rng.random(rows).tolist(), "größe": ["a"] * rows})
    assert Library.from_saved(library.saved()) == library


def test_a_compressed_library_keeps_its_format():
    saved = {"zlib": "c$}+NN>0p6$xKNsNi9~gs#dB{vWhm)GcwgN&@+v#tpxz33kk6"}
    assert Library.from_saved(saved).candidates == {"x": [0.25, 0.5]}
