"""One attribute of all the nodes, or all the edges, of both graphs as an array."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError

# Derived: squares and sums of larger values would overflow.
_LARGEST = 1e100
_REAL = float | np.floating
# pandas's missing values and Shapely's points, known by name so that neither library is loaded.
_FOREIGN = ("NAType", "NaTType", "Point")
_HINT = "An attribute that mixes text and numbers can be named in categorical."


@dataclass(frozen=True)
class Items:
    """The nodes or the edges (`what`) of the data graph, the first `split`, and then those of the model."""

    what: str
    labels: Sequence[Any]
    records: Sequence[Mapping[Any, Any]]
    split: int

    def name(self, row: int) -> str:
        return f"{self.what} {self.labels[row]!r} of the {'data' if row < self.split else 'model'} graph"

    def values(self, key: Hashable) -> list[Any]:
        """Each item's value, or None where it is absent or NaN. A graph without any is a mistake."""
        values = [record.get(key) for record in self.records]
        if any(issubclass(kind, _REAL) or kind.__name__ in _FOREIGN for kind in set(map(type, values))):
            values = list(map(_plain, values))
        for start, part in ((0, values[: self.split]), (self.split, values[self.split :])):
            if part and all(value is None for value in part):
                raise InputError(f"The {self.name(start)} has no attribute {key!r}, nor has any other.")
        return values

    def complete(self, key: Hashable, values: list[Any]) -> Floats:
        """`numbers`, of which none may be missing."""
        numbers = self.numbers(key, values)
        if (missing := np.isnan(numbers).any(axis=1)).any():
            row = int(missing.argmax())
            if values[row] is None:
                raise InputError(f"The {self.name(row)} has no attribute {key!r}.")
            raise self._not_finite(key, values, row)
        return numbers

    def numbers(self, key: Hashable, values: list[Any]) -> Floats:
        """(items, length) numbers that are finite, or NaN where they are missing."""
        rows = [row for row, value in enumerate(values) if value is not None]
        try:
            present = np.array(values if len(rows) == len(values) else [values[row] for row in rows], float)
        except (TypeError, ValueError):
            raise self._unlike(key, values, rows) from None
        numbers = present.reshape(len(rows), present[:1].size)
        if len(rows) < len(values):
            numbers = np.full((len(values), numbers.shape[1]), np.nan)
            numbers[rows] = present.reshape(len(rows), -1)
        if (huge := (np.abs(numbers) >= _LARGEST).any(axis=1)).any():
            raise self._not_finite(key, values, int(huge.argmax()))
        return numbers

    def categories(self, key: Hashable, values: list[Any]) -> Ints:
        """A code for each item, or -1 for none. Codes count up from 0, in an order that is not the items'."""
        # osmnx gives a merged street the list of its parts' values, in any order.
        values = [tuple(sorted(map(repr, value))) if isinstance(value, list) else value for value in values]
        try:
            distinct = sorted(set(values) - {None}, key=repr)
        except TypeError:
            row = next(row for row, value in enumerate(values) if not isinstance(value, Hashable))
            raise InputError(
                f"{key!r} of the {self.name(row)} cannot be a category: {values[row]!r}."
            ) from None
        code = {value: number for number, value in enumerate(distinct)}
        return np.array([code.get(value, -1) for value in values], np.int64)

    def _not_finite(self, key: Hashable, values: list[Any], row: int) -> InputError:
        return InputError(f"{key!r} of the {self.name(row)} is NaN, infinite or too large: {values[row]!r}.")

    def _unlike(self, key: Hashable, values: list[Any], rows: list[int]) -> InputError:
        """The error for the values in `rows`, which do not stack into an array of numbers."""
        shapes = {}
        for row in rows:
            try:
                shapes[row] = np.array(values[row], float).shape
            except (TypeError, ValueError):
                return InputError(f"{key!r} of the {self.name(row)} is not numeric: {values[row]!r}. {_HINT}")
        odd = next(row for row in rows if shapes[row] != shapes[rows[0]])
        lengths = [" x ".join(map(str, shapes[row])) or "a single number" for row in (odd, rows[0])]
        return InputError(
            f"{key!r} has unequal lengths: {lengths[0]} at the {self.name(odd)}, "
            f"but {lengths[1]} at the {self.name(rows[0])}."
        )


@dataclass(frozen=True)
class Columns:
    """Attributes as `numbers` (items, any), whose columns `owner` names, and as `codes` (items, any).

    A missing number is NaN, and a missing code -1.
    """

    numbers: Floats
    codes: Ints
    owner: tuple[Hashable, ...]

    def take(self, rows: Ints) -> "Columns":
        return Columns(self.numbers[rows], self.codes[rows], self.owner)


def read_columns(
    items: Items, keys: Sequence[Hashable], categorical: Sequence[Hashable], periods: Mapping[Any, float]
) -> Columns:
    """Text and truth values are categories. An angle becomes a point on a circle that is one period round."""
    count = len(items.labels)
    numbers: list[Floats] = [np.zeros((count, 0))]
    codes: list[Ints] = [np.zeros((count, 0), np.int64)]
    owner = []
    for key in keys:
        values = items.values(key)
        if key in categorical or (values and not any(map(_is_numeric, values))):
            codes.append(items.categories(key, values)[:, None])
            continue
        column = items.numbers(key, values)
        if key in periods:
            radius = periods[key] / (2 * np.pi)
            column = radius * np.hstack([np.cos(column / radius), np.sin(column / radius)])
        numbers.append(column)
        owner += [key] * column.shape[1]
    return Columns(np.hstack(numbers), np.hstack(codes), tuple(owner))


def _plain(value: Any) -> Any:
    """None for a missing value, and a Shapely point's coordinates."""
    if type(value).__name__ in _FOREIGN and not isinstance(value, tuple):
        return next(iter(getattr(value, "coords", ())), None)
    return None if isinstance(value, _REAL) and value != value else value


def _is_numeric(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return not any(isinstance(part, str) for part in value)
    return isinstance(value, Number | np.ndarray) and not isinstance(value, bool)
