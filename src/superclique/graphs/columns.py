"""One attribute of all the nodes, or all the edges, of both graphs as an array."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import InputError

# Squares and sums of larger values would overflow.
_LARGEST = 1e100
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
        values = [record.get(key) for record in self.records]
        if type(None) in set(map(type, values)):
            row = next(row for row, value in enumerate(values) if value is None)
            raise InputError(f"The {self.name(row)} has no attribute {key!r}.")
        return values

    def numbers(self, key: Hashable, values: list[Any]) -> Floats:
        """(items, length) finite numbers."""
        try:
            numbers = np.array(values, float)
        except (TypeError, ValueError):
            raise self._unlike(key, values) from None
        numbers = numbers.reshape(len(values), numbers[:1].size)
        usable = (np.abs(numbers) < _LARGEST).all(axis=1)
        if not usable.all():
            raise self._not_finite(key, values, int(usable.argmin()))
        return numbers

    def categories(self, key: Hashable, values: list[Any]) -> Ints:
        """A code for each item. Codes count up from 0, in an order that is not the items'."""
        try:
            distinct = sorted(set(values), key=repr)
        except TypeError:
            row = next(row for row, value in enumerate(values) if not isinstance(value, Hashable))
            raise InputError(
                f"{key!r} of the {self.name(row)} cannot be a category: {values[row]!r}."
            ) from None
        for value in distinct:
            if isinstance(value, Number) and value != value:
                raise self._not_finite(key, values, values.index(value))
        code = {value: number for number, value in enumerate(distinct)}
        return np.array([code[value] for value in values], np.int64)

    def _not_finite(self, key: Hashable, values: list[Any], row: int) -> InputError:
        return InputError(f"{key!r} of the {self.name(row)} is NaN, infinite or too large: {values[row]!r}.")

    def _unlike(self, key: Hashable, values: list[Any]) -> InputError:
        """The error for values that do not stack into an array of numbers."""
        shapes = []
        for row, value in enumerate(values):
            try:
                shapes.append(np.array(value, float).shape)
            except (TypeError, ValueError):
                return InputError(f"{key!r} of the {self.name(row)} is not numeric: {value!r}. {_HINT}")
        row = next(row for row, shape in enumerate(shapes) if shape != shapes[0])
        lengths = [" x ".join(map(str, shape)) or "a single number" for shape in (shapes[row], shapes[0])]
        return InputError(
            f"{key!r} has unequal lengths: {lengths[0]} at the {self.name(row)}, "
            f"but {lengths[1]} at the {self.name(0)}."
        )


@dataclass(frozen=True)
class Columns:
    """Attributes as `numbers` (items, any), whose columns `owner` names, and as `codes` (items, any)."""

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
        if key in categorical or (values and not any(map(_is_numeric, set(map(type, values))))):
            codes.append(items.categories(key, values)[:, None])
            continue
        column = items.numbers(key, values)
        if key in periods:
            radius = periods[key] / (2 * np.pi)
            column = radius * np.hstack([np.cos(column / radius), np.sin(column / radius)])
        numbers.append(column)
        owner += [key] * column.shape[1]
    return Columns(np.hstack(numbers), np.hstack(codes), tuple(owner))


def _is_numeric(kind: type) -> bool:
    return issubclass(kind, Number | tuple | list | np.ndarray) and kind is not bool
