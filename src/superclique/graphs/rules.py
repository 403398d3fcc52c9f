"""The caller's say on pairs: those that are known, those that are allowed, and a score of their own."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..errors import InputError
from ..points.checks import as_numbers, is_table
from .columns import Items
from .options import Knowledge
from .reading import GraphSide

# A known pair's score: a judgement, which must outweigh all that speaks against the pair, and whose
# exponential must be finite.
KNOWN = 500.0

OwnScores = Callable[[Ints, Ints], Floats]


@dataclass(frozen=True)
class Rules:
    """Data nodes that are `restricted`, and model nodes that are `reserved`, pair only as in `listed`.

    A pair's key is `data * len(reserved) + model`. `listed`, `known` and `banned` hold keys in ascending
    order. `classes` are the categories that must agree, (nodes, any) for each graph, with -1 for none. A
    listed pair scores its data node's `credit`.
    """

    restricted: Mask
    reserved: Mask
    listed: Ints
    known: Ints
    classes: tuple[Ints, Ints]
    own: OwnScores | None
    banned: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    credit: Floats | None = None

    @classmethod
    def read(cls, data: GraphSide, model: GraphSide, given: Knowledge) -> "Rules":
        restricted, reserved = np.zeros(len(data), bool), np.zeros(len(model), bool)
        known = data.rows(given.known, "known"), model.rows(given.known.values(), "known")
        if len(set(known[1].tolist())) < len(known[1]):
            twice = model.labels[np.bincount(known[1]).argmax()]
            raise InputError(f"known gives the model's node {twice!r} to more than one node of the data.")
        restricted[known[0]] = reserved[known[1]] = True
        listed = [np.sort(known[0] * len(model) + known[1])]
        for row, partners in zip(
            data.rows(given.candidates, "candidates"), given.candidates.values(), strict=True
        ):
            if not restricted[row]:
                restricted[row], rows = True, model.rows(partners, "candidates")
                listed.append(row * len(model) + rows[~reserved[rows]])
        classes, own = _classes(data, model, given.must_agree), _own_scores(given.unary, data, model)
        return cls(restricted, reserved, np.unique(np.concatenate(listed)), listed[0], classes, own)

    def __call__(self, data: Ints, model: Ints) -> Floats | float:
        """What the rules add to each pair's score: minus infinity if it is not allowed."""
        if self.own is None and not self.restricts:
            return 0.0
        keys, known = self.key(data, model), np.zeros(len(data), bool)
        allowed = ~(self.restricted[data] | self.reserved[model])
        limited = np.flatnonzero(~allowed)
        allowed[limited], known[limited] = (
            _among(keys[limited], self.listed),
            _among(keys[limited], self.known),
        )
        if len(self.banned):
            allowed &= ~_among(keys, self.banned)
        for first, second in zip(self.classes[0].T, self.classes[1].T, strict=True):
            allowed &= (first[data] == second[model]) | (first[data] < 0) | (second[model] < 0)
        score = np.where(
            known, KNOWN, np.where(allowed, 0.0 if self.credit is None else self.credit[data], -np.inf)
        )
        if self.own is not None:
            asked = allowed & ~known
            score[asked] += self.own(data[asked], model[asked])
        return score

    def without(self, data: Ints, model: Ints) -> "Rules":
        return replace(self, banned=np.union1d(self.banned, self.key(data, model)))

    def are_known(self, data: Ints, model: Ints) -> Mask:
        return _among(self.key(data, model), self.known)

    def key(self, data: Ints, model: Ints) -> Ints:
        return data * len(self.reserved) + model

    def pairs(self, keys: Ints) -> tuple[Ints, Ints]:
        return np.divmod(keys, len(self.reserved))

    @cached_property
    def restricts(self) -> bool:
        return bool(self.restricted.any() or len(self.banned) or self.classes[0].size)


def _among(keys: Ints, ascending: Ints) -> Mask:
    return np.append(ascending, -1)[np.searchsorted(ascending, keys)] == keys


def _classes(data: GraphSide, model: GraphSide, keys: tuple[Hashable, ...]) -> tuple[Ints, Ints]:
    codes = np.zeros((len(data) + len(model), len(keys)), np.int64)
    if keys:
        records = [side.graph.nodes[label] for side in (data, model) for label in side.labels]
        nodes = Items("node", data.labels + model.labels, records, len(data))
        codes[:] = np.column_stack([nodes.categories(key, nodes.values(key)) for key in keys])
    return codes[: len(data)], codes[len(data) :]


def _own_scores(unary: Any, data: GraphSide, model: GraphSide) -> OwnScores | None:
    if unary is None:
        return None
    return _from_function(unary, data, model) if callable(unary) else _from_matrix(unary, data, model)


def _from_function(unary: Callable[..., float], data: GraphSide, model: GraphSide) -> OwnScores:
    @cache
    def own(row: int, column: int) -> float:
        pair = data.labels[row], model.labels[column]
        score = unary(*pair)
        if not (isinstance(score, int | float | np.number) and score < np.inf):
            raise InputError(f"unary{pair!r} gave {score!r}; a score is a number or minus infinity.")
        return float(score)

    return lambda rows, columns: np.fromiter(map(own, rows.tolist(), columns.tolist()), float, len(rows))


def _from_matrix(unary: Any, data: GraphSide, model: GraphSide) -> OwnScores:
    """Rows and columns are in the graphs' own order of nodes, or those of a DataFrame are named by them."""
    matrix = as_numbers(unary, "unary, unless it is a function,")
    if matrix.shape != (len(data), len(model)):
        raise InputError(
            f"As a matrix, unary must have the shape {len(data), len(model)}, not {matrix.shape}."
        )
    if not (matrix < np.inf).all():
        raise InputError("unary has NaN or infinity; a score is a number or minus infinity.")
    labels = (unary.index, unary.columns) if is_table(unary) else (data.graph, model.graph)
    first, second = np.argsort(data.rows(labels[0], "unary")), np.argsort(model.rows(labels[1], "unary"))
    return lambda rows, columns: matrix[first[rows], second[columns]]
