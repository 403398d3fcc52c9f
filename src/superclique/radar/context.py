"""What a tile's lines say about one another: where they end, and which faint ones to believe."""

import numpy as np
from scipy import ndimage, special

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from ..segments.geometry import divided, middles, steps

_CELL = 8  # pixels a side of the cells in which directions are pooled
_NEIGHBOURHOOD = 1.5  # cells: the standard deviation of the pooling
_LEAST_VOTES = 0.1  # lines a cell: with fewer around, the grain counts for less and less
_CONCENTRATION = 4.0  # of the von Mises law of four times a line's angle to a perfect grain
_ASKEW = 0.1  # the share of real lines that ignore the grain
_SHORT, _BEYOND = 10.0, 3.0  # pixels by which an end may fall short of a junction, or run beyond it
_LEAST_SINE = 0.6  # of the angle at a junction: a slanting one is poorly placed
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


def end_at_junctions(segments: Floats, sure: Mask, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """The segments, with each end moved along its line to a `sure` segment that crosses close by.

    Speckle blurs where a line ends by several pixels, but not where the line that it meets runs.
    Also returns the (n, 2) cosines of the angles at those junctions, with 1 for an end that meets nothing.
    """
    ends = segments @ [1, 1j]
    owner = np.zeros(shape, np.int32)
    _draw(ends, np.flatnonzero(sure), owner)
    moved, cosines = ends.copy(), np.ones(ends.shape)
    _move_ends(ends, owner, moved, cosines)
    return np.stack([moved.real, moved.imag], axis=-1), cosines


@kernel
def _draw(ends: np.ndarray, chosen: Ints, owner: Ints) -> None:
    """Write one more than each chosen line's number on its pixels, two past its ends so that corners meet."""
    for line in chosen:
        length = abs(ends[line, 1] - ends[line, 0])
        direction = (ends[line, 1] - ends[line, 0]) / length
        for half in range(-4, int(2 * length) + 5):
            for side in (-0.4j, 0.4j):
                y, x = _pixel(ends[line, 0] + (half / 2 + side) * direction, owner.shape)
                owner[y, x] = line + 1


@kernel
def _move_ends(ends: np.ndarray, owner: Ints, moved: np.ndarray, cosines: Floats) -> None:
    for line in range(len(ends)):
        for end in range(2):
            tip, length = ends[line, end], abs(ends[line, 1] - ends[line, 0])
            outward, nearest = (tip - ends[line, 1 - end]) / length, _SHORT
            for walk in range(-int(_BEYOND), int(_SHORT) + 1):
                for side in (-1.5j, 1.5j):  # beside the line, whose own number may cover the other's
                    other = owner[_pixel(tip + (walk + side) * outward, owner.shape)] - 1
                    across = (ends[other, 1] - ends[other, 0]).conjugate()
                    if other < 0 or abs((outward * across).imag) < _LEAST_SINE * abs(across):
                        continue
                    distance = ((ends[other, 0] - tip) * across).imag / (outward * across).imag
                    if abs(distance) < nearest and -distance < min(_BEYOND, length / 3):
                        nearest, moved[line, end] = abs(distance), tip + distance * outward
                        cosines[line, end] = (outward * across).real / abs(across)


@kernel
def _pixel(place: complex, shape: tuple[int, int]) -> tuple[int, int]:
    return min(max(int(place.imag), 0), shape[0] - 1), min(max(int(place.real), 0), shape[1] - 1)
