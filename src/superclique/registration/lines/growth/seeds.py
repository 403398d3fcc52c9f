"""Growths from the wedges of junctions that fit best."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....arrays import Ints
from ....compute import in_chunks
from ....segments.geometry import typical_length
from ....segments.grid import scratch
from .growing import Growth, GrowthSetting, nearest
from .verification import Limits, best_partners
from .wedges import wedges_of

# Judgements, unless a source is given.
_CHECKS = 12  # segments: a ring of fields
_OWN = 8  # of the segments nearest to a wedge, the most that may lie on its legs
_ON_A_LEG = 0.08  # in lengths of the other leg
_STRETCH = 0.4  # one direction may be stretched 2.3 times as much as the other
_SCALES = 2.5  # either way from the ratio of the typical lengths, which perspective can spoil by 2
_NEAR = 0.5, 1.8, _STRETCH, 0.6  # ground that is turned or scaled by more is about to fold
_FIRST_BATCH, _MOST_WEDGES = 64, 1000  # one in eight is true in a clean scene, one in a hundred in a poor one
_MOST_VERIFIED = 400_000  # as much work as a few sweeps
_MOST_SEEDS = 12  # of each batch
_CHUNK = 8  # wedges for a thread
_LEAST_SCORE = 3.0  # nats, of the checks of a wedge
# Nats of a growth. Less could not pass a trial, and few wrong growths among fields reach as much.
_ALIVE, _VIABLE = 15.0, 140.0


class GrownSeed(NamedTuple):
    """What grew from one wedge, and the `seed`: the matches around all the wedges that it bears out."""

    seed: Growth
    growth: Growth


def grown_seeds(setting: GrowthSetting, reach: float | None) -> Iterator[tuple[list[GrownSeed], float]]:
    """Batches of viable growths, best first, and the log of the number of poses verified so far.

    Wedges move by at most `reach`. If that is None, they may also turn, scale and be mirrored.
    """
    scene = setting.scene
    ours, theirs = wedges_of(setting.placed), wedges_of(scene.model)
    if reach is None:
        scale = typical_length(scene.model) / typical_length(setting.placed)
        limits = Limits(scale / _SCALES, scale * _SCALES, _STRETCH, np.inf, np.inf, hands=2)
    else:
        limits = Limits(*_NEAR, float(reach), hands=1)
    start, size, verified = 0, _FIRST_BATCH, 0
    while start < min(len(ours), _MOST_WEDGES) and len(theirs) and verified < _MOST_VERIFIED:
        if np.isinf(limits.reach):
            size = min(size, (_MOST_VERIFIED - verified) // len(theirs) + 1)
        found, count = _grown_from(setting, ours[start : start + size], theirs, limits)
        start, size, verified = start + size, 3 * size, verified + count
        yield found, float(np.log(verified + 1))


def _grown_from(
    setting: GrowthSetting, ours: np.ndarray, theirs: np.ndarray, limits: Limits
) -> tuple[list[GrownSeed], int]:
    checks, middle = _checks(setting, ours), setting.ground.middle
    affines, lines = np.zeros((len(ours), 3), complex), np.full(checks.shape, -1)
    scores = np.full(len(ours), _LEAST_SCORE)

    def search(start: int, stop: int) -> int:
        visited, found = scratch(setting.scene.grid)
        ground = setting.ground._replace(visited=visited, found=found, visitor=np.zeros(1, int))
        k = slice(start, stop)
        return best_partners(
            ground, setting.bending(), ours[k], checks[k], theirs, limits, affines[k], lines[k], scores[k]
        )

    verified = sum(in_chunks(search, len(ours), _CHUNK))
    found: list[GrownSeed] = []
    for k in np.argsort(-scores, kind="stable")[: min(_MOST_SEEDS, (scores > _LEAST_SCORE).sum())]:
        rows, partners, (place, a, b) = checks[k, lines[k] >= 0], lines[k, lines[k] >= 0], affines[k]
        z = middle[rows] - ours[k].mean()
        local = np.column_stack(np.broadcast_arrays(place + a * z + b * z.conj(), a, b))
        seed = Growth.planted(setting, rows, partners, local)
        for number, (seeds, growth) in enumerate(found):
            if 2 * (growth.matches.line[rows] == partners).sum() > len(rows):
                found[number] = GrownSeed(seeds.joined(seed), growth)
                break
        else:
            if (growth := seed.spread()).nats > _ALIVE and (growth := growth.alternated()).nats > _VIABLE:
                found.append(GrownSeed(seed, growth))
    return sorted(found, key=lambda grown: -grown.growth.nats), verified


def _checks(setting: GrowthSetting, wedges: np.ndarray) -> Ints:
    """The segments nearest to each wedge. Those on its legs fit any partner, and so check nothing."""
    centre = wedges.mean(axis=1)
    rows = nearest(setting.tree, np.column_stack([centre.real, centre.imag]), _CHECKS + _OWN)[1]
    z, (u, v) = setting.ground.middle[rows] - wedges[:, :1], (wedges[:, 1:] - wedges[:, :1]).T[..., None]
    s, t = (z * v.conj()).imag / (u * v.conj()).imag, (z * u.conj()).imag / (v * u.conj()).imag
    own = (np.minimum(np.abs(s), np.abs(t)) < _ON_A_LEG) & (s + t > 0) & (s + t < 1)
    return np.take_along_axis(rows, np.argsort(own, axis=1, kind="stable")[:, :_CHECKS], axis=1)
