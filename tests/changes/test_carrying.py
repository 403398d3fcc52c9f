"""Attributes carried across pairs."""

import pandas as pd
import pytest

from superclique import InputError
from superclique.changes.editing.carrying import carry

SOURCE = pd.DataFrame(
    {
        "name": ["High St", "high st ", "Mill Lane", None],
        "speed": [30, 30, 50, 70],
        "oneway": ["yes", "-1", "no", "yes"],
        "left": ["kerb", "kerb", "verge", "wall"],
        "right": ["ditch", "ditch", "verge", "fence"],
        "slope": [2.0, -2.0, 0.0, 5.0],
    },
    index=list("abcd"),
)
TARGET = pd.DataFrame({"speed": [30.0, 50.0, 40.0, None]}, index=[1, 2, 3, 4])
PAIRS = pd.DataFrame(
    [
        ("a", 1, 30, True),
        ("b", 1, 30, False),
        ("c", 1, 40, True),
        ("c", 2, 95, False),
        ("a", 2, 5, True),
        ("d", 3, 9, False),
    ],
    columns=["source", "target", "length", "same_way"],
)


def test_the_value_with_most_length_wins_and_rivals_are_flagged():
    carried = carry(SOURCE, TARGET, PAIRS, ["name", "speed"], [])
    assert carried["name"].fillna("").tolist() == ["High St", "Mill Lane", "", ""]
    assert carried["name_share"].tolist() == pytest.approx([0.6, 0.95, 0, 0])
    assert carried["name_conflict"].tolist() == [True, False, False, False]
    assert carried["speed"].tolist() == [30, 50, 70, pd.NA]
    assert carried["speed_conflict"].tolist() == [True, False, True, False]


def test_one_way_values_turn_with_the_line():
    carried = carry(SOURCE, TARGET, PAIRS, [], ["oneway", "slope", ("left", "right")])
    assert carried.loc[3, ["oneway", "slope", "left", "right"]].tolist() == ["-1", -5, "fence", "wall"]
    assert carried.loc[1, ["oneway", "oneway_share", "slope"]].tolist() == ["yes", 0.6, 2]
    assert carried.loc[2, ["oneway", "slope"]].tolist() == ["no", 0]


def test_what_cannot_be_turned_or_found_is_refused():
    with pytest.raises(InputError, match="opposite is unknown"):
        carry(SOURCE, TARGET, PAIRS, [], ["name"])
    with pytest.raises(InputError, match="no field 'nmae'"):
        carry(SOURCE, TARGET, PAIRS, ["nmae"], [])
