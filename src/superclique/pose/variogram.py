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
from .blocks import Blocks
from .offsets import Offsets

# The equally likely shares of the misfit that are the warp's: none, or as likely any. Chosen with
# `benchmarks/accuracy.py`: more weight on none understates short bends, and less overstates a shift.
_SHARES = np.linspace(-1, 1, 512).clip(0)


@dataclass(frozen=True, eq=False)
class SharedMisfit:
    """For each block that has measurements: a place in it, and its pairs' sums of p . p' and of trace(P P').

    `scatter` is the mean of w r^2.
    """

    places: Floats
    products: Floats
    weights: Floats
    scatter: float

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
        squares = ((possible - self.variance) / max(self.doubt, 1e-6 * most, 1e-300)) ** 2
        likelihood = np.exp((squares.min() - squares) / 2)
        return float(likelihood @ possible / likelihood.sum())


def shared_by_lines(offsets: Offsets, residual: Floats, blocks: Blocks) -> SharedMisfit:
    """The misfit that different lines share within blocks."""
    pull = (offsets.weight * residual * offsets.normal.T).T.copy()
    position, precision, line = offsets.position, offsets.precision, offsets.line
    most = min(len(blocks), len(line))
    first, sums = np.empty(most, np.intp), np.zeros((2, most))
    count, scatter = _sum_pairs(
        pull,
        precision,
        blocks.number(position),
        line,
        offsets.by_line,
        np.zeros(len(blocks), np.int32),
        first,
        sums,
    )
    return SharedMisfit(position.take(first[:count], axis=0), sums[0, :count], sums[1, :count], scatter)


@kernel
def _sum_pairs(
    pull: Floats,
    precision: Floats,
    block: Ints,
    line: Ints,
    order: Ints,
    slot: Ints,
    first: Ints,
    sums: Floats,
) -> tuple[int, float]:
    """Pair each measurement, in the `order` of the lines, with the sum of earlier lines' in its block.

    Blocks get their `slot` from 1 as they are met. Returns their number, and the scatter.
    """
    # For each block, five sums of p and P over earlier lines, then five over the present one.
    totals, present = np.zeros((len(first), 10)), np.empty(len(first), np.intp)
    count, squares, trace = 0, 0.0, 1e-300
    for k in order:
        if not slot[block[k]]:
            slot[block[k]], first[count], present[count], count = count + 1, k, line[k], count + 1
        g = slot[block[k]] - 1
        own = pull[k, 0], pull[k, 1], precision[k, 0, 0], np.sqrt(2) * precision[k, 0, 1], precision[k, 1, 1]
        for i in range(5):
            if present[g] != line[k]:
                totals[g, i], totals[g, 5 + i] = totals[g, i] + totals[g, 5 + i], 0.0
            sums[int(i >= 2), g] += own[i] * totals[g, i]
            squares += (i < 2) * own[i] * (own[i] + 2 * totals[g, 5 + i])
            totals[g, 5 + i] += own[i]
        present[g], trace = line[k], trace + own[2] + own[4]
    return count, squares / trace
