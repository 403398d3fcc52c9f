"""The misfit that neighbours share.

A residual is the warp's error, which neighbours have in common, plus a noise of its own, which they do not.
So for two measurements that lie close together, with pulls p = sum(w r n) and precisions P = sum(w n n'),

    E[p . p'] = C trace(P P'),

where C is the variance of each component of the error, whatever the noise.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..compute import kernel


@dataclass(frozen=True, eq=False)
class SharedMisfit:
    """For each group, the sums over its pairs of p . p' and of trace(P P'). `scatter` is the mean w r^2."""

    products: Floats
    weights: Floats
    scatter: float

    @classmethod
    def of(cls, pull: Floats, precision: Floats, group: Ints) -> "SharedMisfit":
        """From the (n, 2) pulls and (n, 2, 2) precisions of measurements whose noise is independent."""
        products, weights = np.zeros((2, group.max() + 1))
        _sum_pairs(pull, precision, group, products, weights)
        return cls(products, weights, float(np.square(pull).sum() / np.einsum("kii->", precision)))

    @property
    def variance(self) -> float:
        """The mean square of the shared error vector; by chance it may be negative."""
        return float(2 * self.products.sum() / self.weights.sum()) if self.weights.any() else 0.0

    @property
    def doubt(self) -> float:
        """The standard error of `variance` if nothing is shared. A few wild pairs raise it with them."""
        total = self.weights.sum()
        spread = max(self.scatter**2 * total, np.square(self.products).sum())
        return float(2 * np.sqrt(spread) / total) if total else np.inf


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
