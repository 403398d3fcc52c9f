"""The caller's say on pairs: those that are known, those that are allowed, and a score of their own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..errors import InputError
from .options import Knowledge
from .reading import Side

# A known pair's score. Its nodes have no other candidates, so it need only outweigh all that speaks against
# it.
_KNOWN = 500.0


@dataclass(frozen=True)
class Rules:
    """Data nodes that are `restricted`, and model nodes that are `reserved`, pair only as in `listed`.

    A pair's key is `data * len(reserved) + model`. `listed` and `known` hold keys in ascending order.
    """

    restricted: Mask
    reserved: Mask
    listed: Ints
    known: Ints
    own: Callable[[int, int], float] | None

    @classmethod
    def read(cls, data: Side, model: Side, given: Knowledge) -> "Rules":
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
        own = given.unary and _checked(given.unary, data, model)
        return cls(restricted, reserved, np.unique(np.concatenate(listed)), listed[0], own)

    def __call__(self, data: Ints, model: Ints) -> Floats | float:
        """What the rules add to each pair's score: minus infinity if it is not allowed."""
        if self.own is None and not self._restricts:
            return 0.0
        keys, known = self.key(data, model), self.are_known(data, model)
        allowed = ~(self.restricted[data] | self.reserved[model]) | _among(keys, self.listed)
        score = np.where(allowed, _KNOWN * known, -np.inf)
        if self.own is not None:
            asked = allowed & ~known
            score[asked] = list(map(self.own, data[asked].tolist(), model[asked].tolist()))
        return score

    def are_known(self, data: Ints, model: Ints) -> Mask:
        return _among(self.key(data, model), self.known)

    def key(self, data: Ints, model: Ints) -> Ints:
        return data * len(self.reserved) + model

    def pairs(self, keys: Ints) -> tuple[Ints, Ints]:
        return np.divmod(keys, len(self.reserved))

    @cached_property
    def _restricts(self) -> bool:
        return bool(self.restricted.any())


def _among(keys: Ints, ascending: Ints) -> Mask:
    return np.append(ascending, -1)[np.searchsorted(ascending, keys)] == keys


def _checked(unary: Callable[..., float], data: Side, model: Side) -> Callable[[int, int], float]:
    @cache
    def own(row: int, column: int) -> float:
        pair = data.labels[row], model.labels[column]
        score = unary(*pair)
        if not (isinstance(score, int | float | np.number) and score < np.inf):
            raise InputError(f"unary{pair!r} gave {score!r}; a score is a number or minus infinity.")
        return float(score)

    return own
