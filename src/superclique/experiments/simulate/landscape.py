"""The map that a scene is made from, and how its lines meet."""

from numbers import Real
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...errors import EmptyInputError, InputError
from ...segments.geometry import lengths
from .damage import check_range
from .fields import simulate_fields

# As in maps/tracing.py, the values with which `match` traces a map of lines.
TOLERANCE = 2.0  # metres by which a straight segment may stray from a winding line
WIDEST_HEDGE = 25.0  # metres; thinner polygons become their centre lines

CRS = "EPSG:32631"
CENTRE = np.array([500_000.0, 6_200_000.0])  # in the North Sea, so that generated fields are nobody's land


def generators(seed: int, count: int) -> list[np.random.Generator]:
    """Independent streams, one for each kind of damage, so that changing one leaves the others alone."""
    check_range("seed", seed, 0, whole=True)
    return np.random.default_rng(int(seed)).spawn(count)


def landscape(source: Any, seed: int) -> tuple[Floats, str | None]:
    """Segments (n, 2, 2) and their CRS, from a number of generated hedges or from the user's own map."""
    if isinstance(source, Real):
        return simulate_fields(source, seed=seed), None  # type: ignore[arg-type]
    if not isinstance(source, np.ndarray | list | tuple):
        return traced(source)
    return checked(source, "a map", (2, 2)), None


def checked(rows: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """The user's array of one or more rows of that shape."""
    rows = np.asarray(rows, dtype=float)
    if rows.shape[1:] != shape or not len(rows) or not np.isfinite(rows).all():
        wanted = ", ".join(map(str, shape))
        raise InputError(f"{name} must be an (n, {wanted}) array of finite numbers; this one is {rows.shape}")
    return rows


def georeferenced(fields: Floats) -> Floats:
    """Generated fields, moved from the origin to their place in `CRS`."""
    return fields + CENTRE - np.round(fields.max(axis=(0, 1)) / 2)


def traced(source: Any) -> tuple[Floats, str | None]:
    """The straight segments of a vector file or a GeoDataFrame. A CRS that is not in metres is replaced."""
    from ...io.frame import vector_chart
    from ...io.vectors import read_layer
    from ...segments.linework import Tracing, trace

    layer = read_layer(source)
    chart = vector_chart(layer.corners, layer.crs)
    tracing = Tracing(TOLERANCE, WIDEST_HEDGE) if layer.crs else Tracing()
    segments = trace(layer.geometry, tracing, chart.to_work).segments
    if not len(segments):
        raise EmptyInputError(f"there are no lines or polygons in {layer.name}")
    return chart.grid.to_coordinates(segments), chart.grid.crs


def next_around(segments: Floats) -> tuple[Ints, Floats]:
    """For end e of segment s, numbered 2 s + e: the next end anticlockwise at the same point.

    Also returns the angle in which each segment leaves from that end.
    """
    x, y = segments.reshape(-1, 2).T
    away = (segments[:, ::-1] - segments).reshape(-1, 2)
    angle = np.arctan2(away[:, 1], away[:, 0])
    order = np.lexsort((angle, y, x))
    first = np.flatnonzero(np.diff(x[order] + 1j * y[order], prepend=np.nan) != 0)
    successor = np.arange(1, len(order) + 1)
    successor[np.roll(first, -1) - 1] = first  # the last at a point is followed by the first
    following = np.empty_like(order)
    following[order] = order[successor]
    return following, angle


def collinear_ends(segments: Floats, angle: float) -> Ints:
    """Pairs of ends, (k, 2), at which one segment continues another to within `angle` radians."""
    following, leaving = next_around(segments)
    end = np.tile(np.arange(len(leaving)), 2)
    other = np.concatenate([following, following[following]])  # the next but one, at a crossing
    opposite = np.cos(leaving[end] - leaving[other]) < -np.cos(angle)
    return np.unique(np.sort(np.column_stack([end, other])[opposite]), axis=0)


def scatter_beside(segments: Floats, count: int, rng: np.random.Generator) -> Floats:
    """`count` false lines. Half run beside a true line, as furrows do; the others lie at any angle."""
    if not count:
        return np.empty((0, 2, 2))
    neighbour = segments[rng.integers(len(segments), size=count)]
    step, length = neighbour[:, 1] - neighbour[:, 0], lengths(segments)
    stray = np.where(rng.random(count) < 0.5, rng.normal(0, 0.1, count), rng.uniform(0, np.pi, count))
    angle = np.arctan2(step[:, 1], step[:, 0]) + stray
    half = rng.choice(length, count) * rng.uniform(0.3, 0.5, count)
    arm = half[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    middle = neighbour.mean(axis=1) + np.median(length) * rng.uniform(-1, 1, (count, 2))
    return np.stack([middle - arm, middle + arm], axis=1)
