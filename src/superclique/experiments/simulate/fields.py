"""Generated farmland: estates on a crooked lattice, halved again and again into four-sided fields.

All the plots of one generation are cut at once, so a million hedges take seconds.
"""

import numpy as np

from ...arrays import Floats, Ints
from .damage import FAR, Displacement, check_count, check_range
from .distortion import draw_distortion, rotation

# By judgement, to resemble enclosed farmland.
ESTATE = 5.0  # the side of an estate, in fields
ESTATE_JITTER = 0.23  # how far its corners stray, as a share of that side; estates stay convex
LINES_PER_FIELD = 2.2  # a low estimate, so that enough land is laid out
CROSSING = 0.2  # junctions closer than this, in fields, become one crossing
MEANDER = Displacement(shift=0, warp=0.4, wavelength=24)  # in fields: long borders are not quite straight


def simulate_fields(count: int = 2000, *, size: float = 170.0, seed: int = 0) -> Floats:
    """A map of hedges around fields, which fill a square whose lower left corner is the origin.

    Parameters
    ----------
    count : int
        The exact number of hedges.
    size : float
        About how far it is across a field.
    seed : int
        The same seed gives the same scene.

    Returns
    -------
    (count, 2, 2) array
        Segments. Each ends at a junction, where the coordinates of all that meet are equal.

    Examples
    --------
    >>> import superclique
    >>> superclique.simulate_fields(50).shape
    (50, 2, 2)
    """
    check_count("count", count)
    check_range("size", size, 1 / FAR, FAR)
    check_range("seed", seed, 0, whole=True)
    rng, count = np.random.default_rng(int(seed)), int(count)
    # The square must fit inside the estates however they are turned.
    estates_across = int(np.sqrt(2 * count / LINES_PER_FIELD) / ESTATE) + 3
    places, borders = _divide(*_estates(estates_across, rng), rng)
    places, hedges = _merge_near_junctions(places, _between_junctions(places, borders))
    places = (places - places.mean(axis=0)) @ rotation(rng.uniform(0, np.pi / 2))
    segments = draw_distortion(MEANDER, np.zeros(2), rng).to_data(places)[hedges]
    segments = segments[nearest_square(segments, np.zeros(2), count)]
    return size * (segments - segments.min(axis=(0, 1)))


def nearest_square(segments: Floats, centre: Floats, count: int) -> Ints:
    """The rows, ascending, of the `count` segments whose middles fill a square around `centre`."""
    distance = np.abs(segments.mean(axis=1) - centre).max(axis=1)
    return np.sort(np.argsort(distance)[:count])


def _estates(across: int, rng: np.random.Generator) -> tuple[Floats, Ints, Ints]:
    """The lattice's places, each estate's four corners, and the border that leaves each corner."""
    lattice = np.indices((across + 1, across + 1)).reshape(2, -1).T
    places = ESTATE * (lattice + rng.uniform(-ESTATE_JITTER, ESTATE_JITTER, lattice.shape))
    first = np.flatnonzero((lattice < across).all(axis=1))[:, None]
    corners = first + np.array([0, across + 1, across + 2, 1])
    # Two borders start at each place of the lattice: 2 i along x, and 2 i + 1 along y.
    return places, corners, 2 * corners[:, [0, 1, 3, 0]] + [0, 1, 0, 1]


def _divide(places: Floats, corners: Ints, sides: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Halve plots until all are fields. Returns the junctions' places and rows of (border, junction)."""
    borders = [np.column_stack([sides.ravel(), np.roll(corners, -end, axis=1).ravel()]) for end in (0, 1)]
    while len(corners):
        corners, sides = _too_large(places, corners, sides, rng)
        count = len(corners)
        a, b, c, d = corners.T
        share = rng.uniform(0.35, 0.65, (count, 1)) + rng.uniform(-0.06, 0.06, (2, count, 1))
        cut_ends = places[[a, d]] + share * (places[[b, c]] - places[[a, d]])
        p, q = len(places) + np.arange(2 * count).reshape(2, count)
        places = np.concatenate([places, *cut_ends])
        cut = 2 * p  # like the lattice's borders, a cut is numbered after the place where it starts
        ab, bc, cd, da = sides.T
        borders += [np.column_stack(pair) for pair in ((ab, p), (cd, q), (cut, p), (cut, q))]
        corners = np.hstack([[a, p, q, d], [p, b, c, q]]).T
        sides = np.hstack([[ab, cut, cd, da], [ab, bc, cd, cut]]).T
    return places, np.concatenate(borders)


def _too_large(places: Floats, corners: Ints, sides: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The plots that are still to be cut, each turned so that the cut crosses its first and third side."""
    lengths = np.linalg.norm(places[np.roll(corners, -1, axis=1)] - places[corners], axis=2)
    along, across = (lengths[:, :2] + lengths[:, 2:]).T / 2
    large = along * across > rng.uniform(0.8, 2.4, len(corners))
    turn = across > along * rng.lognormal(0, 0.25, len(corners))  # now and then a long strip
    order = (np.arange(4) + turn[large, None]) % 4
    return np.take_along_axis(corners[large], order, 1), np.take_along_axis(sides[large], order, 1)


def _between_junctions(places: Floats, borders: Ints) -> Ints:
    """Pairs of junctions that follow each other on a border."""
    border, junction = borders.T
    # A border is straight, so any coordinate that is not constant on it orders its junctions.
    order = np.lexsort((places[junction, 0], border))
    border, junction = border[order], junction[order]
    follows = (border[1:] == border[:-1]) & (junction[1:] != junction[:-1])
    return np.column_stack([junction[:-1], junction[1:]])[follows]


def _merge_near_junctions(places: Floats, hedges: Ints) -> tuple[Floats, Ints]:
    """Shrink each stub of a hedge to a point, so that two T junctions become a crossing."""
    stubs = hedges[np.linalg.norm(places[hedges[:, 0]] - places[hedges[:, 1]], axis=1) < CROSSING]
    leader = np.arange(len(places))
    while (leader[stubs[:, 0]] != leader[stubs[:, 1]]).any():
        np.minimum.at(leader, stubs, leader[stubs[:, ::-1]])
    hedges = np.sort(leader[hedges], axis=1)
    distinct = np.unique(hedges[hedges[:, 0] != hedges[:, 1]] @ [len(places), 1])
    return places, np.column_stack(np.divmod(distinct, len(places)))
