"""The misfit that neighbours share.

A residual is the warp's error, which neighbours have in common, plus a noise of its own, which they do not.
So for two measurements that lie close together, with pulls p = sum(w r n) and precisions P = sum(w n n'),

    E[p . p'] = C trace(P P'),

where C is the variance of each component of the error, whatever the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..arrays import Floats, Ints
from ..compute import kernel
from .blocks import Blocks
from .offsets import Offsets

_SHARES = np.linspace(0, 1, 256) ** 3  # equally likely shares of the misfit that are the warp's: mostly small


@dataclass(frozen=True, eq=False)
class SharedMisfit:
    """For each block that has measurements: a place in it, and its pairs' sums of p . p' and of trace(P P').

    `scatter` is the mean of w r^2.
    """

    places: Floats
    products: Floats
    weights: Floats
    scatter: float

    @classmethod
    def of(cls, position: Floats, pull: Floats, precision: Floats, blocks: Blocks) -> "SharedMisfit":
        """From the (n, 2) pulls and (n, 2, 2) precisions of measurements whose noise is independent."""
        _, first, group = np.unique(blocks.number(position), return_index=True, return_inverse=True)
        products, weights = np.zeros((2, len(first)))
        _sum_pairs(pull, precision, group, products, weights)
        return cls(
            position[first], products, weights, float(np.vdot(pull, pull) / np.einsum("kii->", precision))
        )

    @property
    def variance(self) -> float:
        """The mean square of the shared error vector; by chance it may be negative."""
        return float(2 * self.products.sum() / self.weights.sum()) if self.weights.any() else 0.0

    @property
    def doubt(self) -> float:
        """The standard error of `variance`, if nothing is shared."""
        return float(2 * self.scatter / np.sqrt(self.weights.sum())) if self.weights.any() else np.inf

    def expected(self, most: float) -> float:
        """The posterior mean of the variance, which is some share of `most`.

        Where there are too few pairs to tell, that is a quarter of it.
        """
        possible = most * _SHARES
        z = (possible - self.variance) / max(self.doubt, 1e-6 * most, 1e-300)
        return float(softmax(-(z**2) / 2) @ possible)


def shared_by_lines(offsets: Offsets, residual: Floats, blocks: Blocks) -> SharedMisfit:
    """The misfit that different lines share within blocks. All the offsets must have some weight."""
    line = np.arange(len(offsets)) if offsets.line is None else offsets.line
    _, part = np.unique(blocks.number(offsets.position) * (line.max() + 1) + line, return_inverse=True)
    return SharedMisfit.of(*offsets.summed(residual, part), blocks)


@kernel
def _sum_pairs(pull: Floats, precision: Floats, group: Ints, products: Floats, weights: Floats) -> None:
    """Pair each measurement with the sum of those of its group that came before it."""
    pulls, precisions = np.zeros((len(products), 2)), np.zeros((len(products), 2, 2))
    for k in range(len(group)):
        g = group[k]
        for i in range(2):
            products[g] += pull[k, i] * pulls[g, i]
            pulls[g, i] += pull[k, i]
            for j in range(2):
                weights[g] += precision[k, i, j] * precisions[g, i, j]
                precisions[g, i, j] += precision[k, i, j]
