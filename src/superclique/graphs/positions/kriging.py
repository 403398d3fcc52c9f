"""A smooth warp between two graphs, as a Gaussian process through the nodes that are already matched.

With places as complex numbers, a node at `z` lies in the other graph at `a + b * (z + g(z) + noise)`: a
similarity, and a departure `g` from it that is part shear and part bending. A node is predicted from the few
matched nodes nearest to it, and never from itself. So the cost is linear, any rotation and scale is free, and
each prediction knows its own variance. Pieces of a graph that moved separately each have their own warp.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...compute import in_chunks, kernel, vector_kernel
from ...engine.spatial import STACK_SIZE, BoxTree, search

# These were chosen on bent random points, the CMU House and contours of cars.
# The stretch and shear of a neighbourhood, as a share of its size.
_SHEAR = 0.2
# The ratios of bending to noise that are tried, and its lengths.
_SHAPES = np.array(
    [(bend * (length / 2) ** 1.5, length) for bend in (1, 2, 4, 8, 16, 32) for length in (2, 3.5)]
)
# True pairs may agree exactly.
LEAST_NOISE = 1e-3
# A prediction rests on this many matched nodes, and a piece with fewer than that makes none.
_ANCHORS, _FEWEST_ANCHORS = 20, 3
# Where this many pieces meet, further ones are not asked.
PIECES_AT_A_NODE = 3
_CHUNK = 256


class GaussianProcess(NamedTuple):
    """Standard deviations, in each coordinate: of a node's own `noise`, of bending, and of shear.

    Bending is correlated over a distance of `length`. All are in spacings of the small graph's nodes.
    """

    noise: float
    bend: float
    shear: float = _SHEAR
    length: float = 2.0


class Anchors(NamedTuple):
    """Small node `i`, if `held`, lies at `place[i]` with this `probability`, and belongs to `piece[i]`."""

    held: Mask
    place: np.ndarray
    probability: Floats
    piece: Ints


class Predictions(NamedTuple):
    """By the warp of `piece[k]`, small node `node[k]` lies at `place[k]`, give or take `deviation[k]`.

    `share[k]` is the probability that the node belongs to that piece.
    """

    node: Ints
    piece: Ints
    place: np.ndarray
    deviation: Floats
    share: Floats


def predict(tree: BoxTree, anchors: Anchors, process: GaussianProcess, nodes: Ints) -> Predictions:
    """Where each of some small nodes lies, by each piece that has anchors around it."""
    size = len(nodes) * PIECES_AT_A_NODE
    found = Predictions(
        np.repeat(nodes, PIECES_AT_A_NODE), np.full(size, -1), np.empty(size, complex), *np.empty((2, size))
    )
    in_chunks(_predict, len(nodes), _CHUNK, tree, anchors, process, found)
    made = np.flatnonzero(found.piece >= 0)
    return Predictions._make(field[made] for field in found)


@vector_kernel
def fill_covariance(z: np.ndarray, count: int, process: GaussianProcess, covariance: Floats) -> None:
    """The lower triangle of the covariance of the first `count` departures. Any common shift is allowed."""
    for row in range(count):
        for column in range(row + 1):
            apart = (z[row].real - z[column].real) ** 2 + (z[row].imag - z[column].imag) ** 2
            shear = process.shear**2 * (z[row].real * z[column].real + z[row].imag * z[column].imag)
            covariance[row, column] = 1 + shear + process.bend**2 / np.sqrt(1 + apart / process.length**2)
        covariance[row, row] += process.noise**2


@vector_kernel
def whiten(covariance: Floats, values: np.ndarray, count: int) -> complex:
    """Replace the covariance by its Cholesky factor, and the values by independent ones of variance 1.

    Returns what the earlier values predict for the last.
    """
    expected = 0j
    # A column at a time, since its entries need not wait for each other.
    for column in range(count):
        variance, expected = covariance[column, column], 0j
        for inner in range(column):
            variance -= covariance[column, inner] ** 2
            expected += covariance[column, inner] * values[inner]
        covariance[column, column] = np.sqrt(variance)
        inverse = 1 / covariance[column, column]
        values[column] = (values[column] - expected) * inverse
        for row in range(column + 1, count):
            rest = covariance[row, column]
            for inner in range(column):
                rest -= covariance[row, inner] * covariance[column, inner]
            covariance[row, column] = rest * inverse
    return expected


@kernel
def remove_similarity(z: np.ndarray, y: np.ndarray, count: int) -> tuple[complex, complex]:
    """Fit `y = a + b z` to `count` places, leave the departures `(y - a) / b - z` in `y`, return a, b."""
    z_mean, y_mean, product, spread = 0j, 0j, 0j, 1e-300
    for row in range(count):
        z_mean, y_mean = z_mean + z[row] * (1 / count), y_mean + y[row] * (1 / count)
    for row in range(count):
        product += (y[row] - y_mean) * (z[row] - z_mean).conjugate()
        spread += (z[row].real - z_mean.real) ** 2 + (z[row].imag - z_mean.imag) ** 2
    b = product * (1 / spread) if product else 1 + 0j
    a, inverse = y_mean - b * z_mean, 1 / b
    for row in range(count):
        y[row] = (y[row] - a) * inverse - z[row]
    return a, b


@kernel
def _predict(
    start: int, stop: int, tree: BoxTree, anchors: Anchors, process: GaussianProcess, found: Predictions
) -> None:
    size = _ANCHORS + 2
    near, squared, stack = np.empty(size - 1, np.int64), np.empty(size - 1), np.empty(STACK_SIZE, np.int64)
    z, y, doubt = np.empty(size, np.complex128), np.empty(size, np.complex128), np.empty(size)
    covariance, xy = np.empty((size, size)), tree.xy
    for first in range(start * PIECES_AT_A_NODE, stop * PIECES_AT_A_NODE, PIECES_AT_A_NODE):
        node, row, total = found.node[first], first, 0.0
        count = search(tree, xy[node, 0], xy[node, 1], anchors.held, np.inf, near, squared, stack)
        for leader in range(count):
            if near[leader] == node or row == first + PIECES_AT_A_NODE:
                continue
            # Gather the anchors of the nearest piece that is left, and strike them off.
            piece, members, closeness = anchors.piece[near[leader]], 0, 0.0
            for rank in range(leader, count):
                anchor = near[rank]
                if anchor != node and anchors.piece[anchor] == piece:
                    z[members] = complex(xy[anchor, 0] - xy[node, 0], xy[anchor, 1] - xy[node, 1])
                    y[members], doubt[members] = anchors.place[anchor], anchors.probability[anchor] ** -2 - 1
                    closeness += 1 / (1 + squared[rank]) ** 2
                    near[rank], members = node, members + 1
            if members < _FEWEST_ANCHORS:
                continue
            a, b = remove_similarity(z, y, members)
            z[members] = y[members] = 0
            fill_covariance(z, members + 1, process, covariance)
            for member in range(members):
                covariance[member, member] += doubt[member] * process.noise**2
            found.place[row] = a + b * whiten(covariance, y, members + 1)
            found.deviation[row] = abs(b) * covariance[members, members]
            found.piece[row], found.share[row] = piece, closeness
            row, total = row + 1, total + closeness
        for made in range(first, row):
            found.share[made] /= total


def pose_of(z: np.ndarray, y: np.ndarray) -> complex:
    """The rotation and scale, as one number, that best carry places `z` to `y`."""
    return remove_similarity(z, y.copy(), len(z))[1]


def fit_process(z: np.ndarray, y: np.ndarray) -> GaussianProcess:
    """The likeliest noise and bending for a few dozen pairs."""
    noise, bend, length = _likeliest(z - z.mean(), y.copy(), _SHAPES)
    return GaussianProcess(noise, bend, _SHEAR, length)


@kernel
def _likeliest(z: np.ndarray, y: np.ndarray, shapes: Floats) -> tuple[float, float, float]:
    """For each shape, the noise has a closed form. Any shear is allowed."""
    count, best, likeliest = len(z), -np.inf, (1.0, 0.0, 1.0)
    remove_similarity(z, y, count)
    covariance, freedom = np.empty((count, count)), max(count - 3, 1)
    for bend, length in shapes:
        fill_covariance(z, count, GaussianProcess(1.0, bend, 1000.0, length), covariance)
        white, squares, log_density = y.copy(), 0.0, 0.0
        whiten(covariance, white, count)
        for row in range(count):
            squares += white[row].real ** 2 + white[row].imag ** 2
            log_density -= 2 * np.log(covariance[row, row])
        noise = max(np.sqrt(squares / (2 * freedom)), LEAST_NOISE)
        log_density -= 2 * freedom * np.log(noise)
        if log_density > best:
            best, likeliest = log_density, (noise, bend * noise, length)
    return likeliest
