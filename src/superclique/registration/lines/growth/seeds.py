"""Growths from the wedges of junctions that fit best."""

from collections.abc import Iterator

import numpy as np

from ....arrays import Ints
from ....compute import in_chunks
from ....segments.geometry import typical_length
from ....segments.grid import scratch
from .growing import Growth, Soil
from .hearing import Limits, best_partners
from .wedges import wedges_of

_JURY = 12  # segments: a ring of fields
_OWN = 8  # of the segments nearest to a wedge, the most that may lie on its legs
_ON_A_LEG = 0.08  # in lengths of the other leg
_STRETCH = 0.4  # one direction may be stretched 2.3 times as much as the other
_SCALES = 2.5  # either way from the ratio of the sides' typical lengths, which perspective alone can spoil by 2
_NEAR = 0.5, 1.8, _STRETCH, 0.6  # ground that is turned or scaled by more is about to fold
_FIRST_BATCH, _MOST_WEDGES = 64, 1000  # one in eight is true in a clean scene, one in a hundred in a poor one
_MOST_HEARINGS = 1_000_000
_SPROUTS = 12  # of each batch
_CHUNK = 8
_LEAST_SCORE = 3.0
VIABLE = 60.0
"""The nats of a growth that is worth a trial. Few wrong ones reach it, and a smaller one could not pass."""


def sprouts(soil: Soil, sown_in: Soil, reach: float | None) -> Iterator[tuple[list[Growth], float]]:
    """Batches of viable growths in the soil `sown_in`, and the log of the number of poses heard so far.

    Wedges move by at most `reach`. If that is None, they may also turn, scale and be mirrored.
    """
    scene = soil.scene
    ours, theirs = wedges_of(scene.data), wedges_of(scene.model)
    if reach is None:
        scale = typical_length(scene.model) / typical_length(scene.data)
        limits = Limits(scale / _SCALES, scale * _SCALES, _STRETCH, np.inf, np.inf)
    else:
        limits = Limits(*_NEAR, float(reach))
    start, size, heard = 0, _FIRST_BATCH, 0
    while start < min(len(ours), _MOST_WEDGES) and len(theirs) and heard < _MOST_HEARINGS:
        if np.isinf(limits.reach):
            size = min(size, _MOST_HEARINGS // len(theirs) // 2 + 1)
        found, count = _sprouted(soil, sown_in, ours[start : start + size], theirs, limits)
        start, size, heard = start + size, 3 * size, heard + count
        yield found, float(np.log(heard + 1))


def _sprouted(
    soil: Soil, sown_in: Soil, ours: np.ndarray, theirs: np.ndarray, limits: Limits
) -> tuple[list[Growth], int]:
    juries, middle = _juries(soil, ours), soil.ground.middle
    affines, lines = np.zeros((len(ours), 3), complex), np.full(juries.shape, -1)
    scores = np.full(len(ours), _LEAST_SCORE)

    def search(start: int, stop: int) -> int:
        visited, found = scratch(soil.scene.grid)
        ground, k = soil.ground._replace(visited=visited, found=found, visitor=np.zeros(1, int)), slice(start, stop)
        return best_partners(ground, soil.bending(), ours[k], juries[k], theirs, limits, affines[k], lines[k], scores[k])

    heard = sum(in_chunks(search, len(ours), _CHUNK))
    growths: list[Growth] = []
    for k in np.argsort(-scores, kind="stable")[: min(_SPROUTS, (scores > _LEAST_SCORE).sum())]:
        kept = (lines[k] >= 0) & np.isfinite(sown_in.ground.chance[lines[k]])
        rows, (place, a, b) = juries[k, kept], affines[k]
        if any(2 * (other.matches.line[rows] == lines[k, kept]).sum() > len(rows) for other in growths):
            continue
        z = middle[rows] - ours[k].mean()
        local = np.column_stack(np.broadcast_arrays(place + a * z + b * z.conj(), a, b))
        growth = Growth.planted(sown_in, rows, lines[k, kept], local).spread()
        if growth.nats > VIABLE / 3 and (growth := growth.matured()).nats > VIABLE:
            growths.append(growth)
    return sorted(growths, key=lambda growth: -growth.nats), heard


def _juries(soil: Soil, wedges: np.ndarray) -> Ints:
    """The segments nearest to each wedge. Those on its legs fit any partner, and so do not sit."""
    centre, count = wedges.mean(axis=1), min(_JURY + _OWN, len(soil.scene.data))
    nearest = soil.tree.query(np.column_stack([centre.real, centre.imag]), np.arange(count) + 1)[1]
    z, (u, v) = soil.ground.middle[nearest] - wedges[:, :1], (wedges[:, 1:] - wedges[:, :1]).T[..., None]
    s, t = (z * v.conj()).imag / (u * v.conj()).imag, (z * u.conj()).imag / (v * u.conj()).imag
    own = (np.minimum(np.abs(s), np.abs(t)) < _ON_A_LEG) & (s + t > 0) & (s + t < 1)
    return np.take_along_axis(nearest, np.argsort(own, axis=1, kind="stable")[:, :_JURY], axis=1)
