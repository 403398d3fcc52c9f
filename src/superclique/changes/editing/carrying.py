"""Attributes carried from one map to another, across the pairs of their features."""

from collections.abc import Sequence

import numpy as np
import pandas

from ...arrays import Mask
from ...errors import InputError
from ...io.attributes import check_single

OneWay = str | tuple[str, str]

_RIVAL = 0.1  # a judgement: a value on a smaller share of the paired length is an overrun at a junction
_OPPOSITES = (  # the words of OpenStreetMap, of ArcGIS and of TomTom's and HERE's road files
    ("yes", "-1"),
    ("forward", "backward"),
    ("left", "right"),
    ("up", "down"),
    ("ft", "tf"),
    ("f", "t"),
)
_REVERSED = {"true": "-1", "reverse": "yes"} | dict(_OPPOSITES) | {b: a for a, b in _OPPOSITES}
_EITHER_WAY = {"", "no", "false", "both", "b", "n", "none", "reversible", "alternating"}


def carry(
    source: pandas.DataFrame,
    target: pandas.DataFrame,
    pairs: pandas.DataFrame,
    fields: Sequence[str],
    one_way: Sequence[OneWay],
) -> pandas.DataFrame:
    """For each feature of `target`, the values that its partners in `source` have along most of it.

    `pairs` has their ids in `source` and `target`, the `length` that they share, and `same_way`. Each field
    comes with `_share`, the share of the paired length that has the value, and `_conflict`.
    """
    sides = [(each, each) if isinstance(each, str) else tuple(each) for each in one_way]
    names = [*fields, *(name for side in sides for name in side)]
    for table in (source, target):
        check_single(table, names, "one of the maps")
    if unknown := [name for name in names if name not in source or source[name].dtype.name == "geometry"]:
        known = ", ".join(map(str, source.select_dtypes(exclude="geometry"))) or "none"
        raise InputError(f"There is no field {unknown[0]!r} to carry. The fields are: {known}.")
    if not names or any(len(side) != 2 for side in sides):
        raise InputError(
            "Name the fields to carry. A one-way field is one name, or a pair of opposite names."
        )
    given = source.loc[pairs["source"], list(dict.fromkeys(names))].reset_index(drop=True)
    same_way = pairs["same_way"].to_numpy(bool)
    values = {name: given[name] for name in fields}
    for ahead, behind in sides:
        if ahead == behind:
            values[ahead] = _turned(given[ahead], ~same_way)
        else:
            values[ahead] = given[ahead].where(same_way, given[behind])
            values[behind] = given[behind].where(same_way, given[ahead])
    votes = pairs[["target", "length"]].reset_index(drop=True)
    return pandas.concat([_elected(votes, value, name, target) for name, value in values.items()], axis=1)


def _elected(
    votes: pandas.DataFrame, value: pandas.Series, name: str, target: pandas.DataFrame
) -> pandas.DataFrame:
    """The longest value of each feature. It is in conflict with a rival, or with the feature's own value."""
    paired = votes.groupby("target")["length"].sum()
    value = value.convert_dtypes() if value.dtype.kind in "biu" else value  # to admit empty cells
    votes = votes.assign(value=value, text=_compared(value))[lambda table: table["text"] != ""]
    votes["share"] = votes.groupby(["target", "text"])["length"].transform("sum") / votes["target"].map(
        paired
    )
    votes = votes.sort_values(["share", "text"], ascending=[False, True]).drop_duplicates(["target", "text"])
    is_rival = votes.duplicated("target")
    best = votes[~is_rival].set_index("target").reindex(target.index)
    conflict = target.index.isin(votes["target"][is_rival & (votes["share"] >= _RIVAL)])
    if name in target:
        own, carried = _compared(target[name]), best["text"].fillna("").to_numpy(object)
        conflict |= (own != "") & (carried != "") & (own != carried)
    share = best["share"].astype(float).fillna(0)
    return pandas.DataFrame({name: best["value"], f"{name}_share": share, f"{name}_conflict": conflict})


def _compared(values: pandas.Series) -> np.ndarray:
    """Values as text that is the same for "High St " and "high st", or for 30 and 30.0."""
    text = values.astype(object).where(values.notna(), "").map(str).astype("string")
    return text.str.strip().str.casefold().str.removesuffix(".0").to_numpy(object)


def _turned(values: pandas.Series, against: Mask) -> pandas.Series:
    """A one-way field, as it reads where the line is drawn the other way. True is 1, and so becomes -1."""
    if pandas.api.types.is_numeric_dtype(values):
        numbers = values.astype("Int64" if values.dtype.kind in "biu" else float)
        return numbers.where(~against, 0 - numbers)
    words = _compared(values)
    # The opposite of "-1" is "yes" where the field speaks in words, and "1" where it speaks in numbers.
    table = _REVERSED | ({"-1": "1"} if "1" in words and "yes" not in words else {})
    turned = values.to_numpy(object).copy()
    for row in np.flatnonzero(against & ~np.isin(words, list(_EITHER_WAY))):
        turned[row] = _opposite(str(turned[row]).strip(), table, values.name)
    return pandas.Series(turned, dtype=object)


def _opposite(word: str, table: dict[str, str], field: object) -> str:
    if (opposite := table.get(word.casefold())) is not None:
        return opposite.upper() if word.isupper() else opposite.capitalize() if word.istitle() else opposite
    if word[0] in "+-0123456789":
        return word[1:] if word[0] == "-" else "-" + word.removeprefix("+") if word.strip("0.%") else word
    raise InputError(
        f"The one-way field {field!r} holds {word!r}, whose opposite is unknown. It may hold signed numbers, "
        f"or {', '.join('/'.join(pair) for pair in _OPPOSITES)}. Carry other fields as plain ones."
    )
