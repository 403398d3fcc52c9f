"""The map that a scene is made from, and how its lines meet."""

from numbers import Real
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...errors import EmptyInputError, InputError
from .damage import check_range
from .fields import simulate_fields


def generators(seed: int, count: int) -> list[np.random.Generator]:
    """Independent streams, one for each kind of damage, so that changing one leaves the others alone."""
    check_range("seed", seed, 0, whole=True)
    return np.random.default_rng(int(seed)).spawn(count)


def landscape(source: Any, seed: int) -> Floats:
    """Segments (n, 2, 2) from a number of generated hedges or from the user's own."""
    if isinstance(source, Real):
        return simulate_fields(source, seed=seed)  # type: ignore[arg-type]
    segments = np.asarray(source, dtype=float)
    if segments.shape[1:] != (2, 2) or not np.isfinite(segments).all():
        raise InputError(f"a map must be an (n, 2, 2) array of finite numbers; this one is {segments.shape}")
    if not len(segments):
        raise EmptyInputError("the map has no lines")
    return segments


def lengths_of(segments: Floats) -> Floats:
    return np.hypot(*(segments[:, 1] - segments[:, 0]).T)


def split_evenly(counts: Ints) -> tuple[Ints, Ints]:
    """For items that split into `counts` parts: each part's item, and its rank within that item."""
    item = np.repeat(np.arange(len(counts)), counts)
    return item, np.arange(len(item)) - (np.cumsum(counts) - counts)[item]


def stretches(segments: Floats, shares: Floats) -> Floats:
    """The part of each segment that lies between two shares (n, 2) of its length."""
    return segments[:, :1] * (1 - shares[..., None]) + segments[:, 1:] * shares[..., None]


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


def scatter_beside(segments: Floats, count: int, rng: np.random.Generator) -> Floats:
    """`count` false lines. Half run beside a true line, as furrows do; the others lie at any angle."""
    if not count:
        return np.empty((0, 2, 2))
    neighbour = segments[rng.integers(len(segments), size=count)]
    step, length = neighbour[:, 1] - neighbour[:, 0], lengths_of(segments)
    stray = np.where(rng.random(count) < 0.5, rng.normal(0, 0.1, count), rng.uniform(0, np.pi, count))
    angle = np.arctan2(step[:, 1], step[:, 0]) + stray
    half = rng.choice(length, count) * rng.uniform(0.3, 0.5, count)
    arm = half[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    middle = neighbour.mean(axis=1) + np.median(length) * rng.uniform(-1, 1, (count, 2))
    return np.stack([middle - arm, middle + arm], axis=1)
