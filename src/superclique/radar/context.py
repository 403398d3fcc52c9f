"""What a tile's lines say about one another: where they end, and which faint ones to believe."""

import numpy as np
from scipy import ndimage, special

from ..arrays import Floats, Mask
from ..relations.ends import crossings_ahead, lengthened
from ..segments.geometry import divided, middles, steps
from ..segments.grid import grid_of

# Judgements. On simulated fields, grain, junction odds and moved ends each add up to 0.02 to the F1.
_CELL = 8  # pixels a side of the cells in which directions are pooled
_NEIGHBOURHOOD = 1.5  # cells: the standard deviation of the pooling
_LEAST_VOTES = 0.1  # lines a cell: with fewer around, the grain counts for less and less
_CONCENTRATION = 4.0  # of the von Mises law of four times a line's angle to a perfect grain
_ASKEW = 0.1  # the share of real lines that ignore the grain
_SHORT, _BEYOND = 10.0, 3.0  # pixels by which an end may fall short of a junction, or run beyond it
_OVERHANG = 3.5  # pixels by which the line that it meets may fall short in its turn
_SQUARE = 0.18  # the standard deviation of the cosine of the angle at which real lines meet
_LOOSE_END, _SQUARE_END = -0.4, 1.6  # log odds of a real line, from an end that meets none, or one squarely


def grain_odds(segments: Floats, sure: Mask, shape: tuple[int, int]) -> Floats:
    """How much likelier each segment's direction is for a real line than for speckle.

    Fields are mostly square-cornered, so real lines run along or across the `sure` ones around them. The
    odds average 1 over directions, so weighing by them leaves the count of false lines as it was.
    """
    step = steps(segments) @ [1, 1j]
    heading = (step / np.abs(step)) ** 4
    parts, line = divided(segments, _CELL / 2)
    column, row = (middles(parts) / _CELL).astype(int).T
    grid = shape[0] // _CELL, shape[1] // _CELL
    cell = np.ravel_multi_index((row, column), grid, mode="clip")

    def pooled(values: Floats) -> Floats:
        """The mean along each segment of the sure segments' values around it."""
        votes = np.bincount(cell, (values * sure)[line] / 2, grid[0] * grid[1]).reshape(grid)
        around = ndimage.gaussian_filter(votes, _NEIGHBOURHOOD, mode="constant").ravel()
        return np.bincount(line, around[cell]) / np.bincount(line)

    grain = (pooled(heading.real) + 1j * pooled(heading.imag)) / (pooled(np.ones(len(step))) + _LEAST_VOTES)
    density = np.exp(_CONCENTRATION * (grain * heading.conj()).real) / special.i0(_CONCENTRATION * abs(grain))
    return _ASKEW + (1 - _ASKEW) * density


def junction_odds(cosines: Floats) -> Floats:
    """How much likelier each segment's ends are for a real line than for speckle. See `end_at_junctions`."""
    squareness = np.exp(-0.5 * (cosines / _SQUARE) ** 2)
    return np.exp((_LOOSE_END + (_SQUARE_END - _LOOSE_END) * squareness).sum(axis=1))


def end_at_junctions(segments: Floats, sure: Mask) -> tuple[Floats, Floats]:
    """The segments, with each end moved along its line to a `sure` segment that crosses close by.

    Speckle blurs where a line ends by several pixels, but not where the line that it meets runs.
    Also returns the (n, 2) cosines of the angles at those junctions, with 1 for an end that meets nothing.
    """
    if not sure.any():
        return segments, np.ones((len(segments), 2))
    distances, cosines = crossings_ahead(
        segments, grid_of(segments[sure]), ahead=_SHORT, behind=_BEYOND, overhang=_OVERHANG
    )
    return lengthened(segments, distances), cosines
