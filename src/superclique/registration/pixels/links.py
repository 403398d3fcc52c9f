"""How one date lies on another, by correlating their pixels. That needs no map, and no line to be plain."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from ...arrays import Floats
from ...io.tiles import Window, grown, tiles
from ...radar.pictures import Picture
from ...segments.geometry import thinned
from ..verdict import ENOUGH, RIVAL_SHARE
from .patches import PEAK, best_shift
from .pool import Member
from .source import PixelSource

# Judgements, unless a source is given.
_TILE, _MOST_TILES = 256, 12  # cells on a side of a window, and windows
_WIDEST = 128  # cells
_DETAIL, _BACKGROUND = 0.8, 4.0  # cells: the band of the image that is compared
_LOUDEST = 2.5  # standard deviations
_LUCK = 5.0  # nats: long edges make the correlations' tails heavier than a Gaussian's
_LEAST_ERROR = 0.3  # cells, since crops and shadows change


@dataclass(frozen=True, eq=False)
class Link:
    """A date as a `member` of another's picture, with the `evidence` in nats and the `error` in pixels."""

    member: Member
    evidence: float
    error: float


def link(source: PixelSource, member: Member, reach: float, cell: int) -> Link | None:
    """Shift a member by up to `reach` pixels onto the source's picture. None unless it fits in one way."""
    windows = thinned(np.array(tiles(replace(source.picture, factor=cell).shape, _TILE)), _MOST_TILES)
    cells = int(np.clip(reach / cell + 3, 4 * PEAK, _WIDEST))
    tasks = [(member, tuple(window), cells, cell) for window in windows.tolist()]
    found = np.array(source.run(_correlated, tasks, cell, "linking dates"))
    found = found[found[:, 2] >= ENOUGH]
    if not len(found):
        return None
    shift = np.average(found[:, :2], axis=0, weights=found[:, 2])
    error = np.sqrt(np.square(found[:, :2] - shift).sum(axis=1).mean() + _LEAST_ERROR**2)
    matrix = member.matrix @ np.vstack([np.column_stack([np.eye(2), cell * shift]), (0, 0, 1)])
    return Link(
        Member(member.picture, matrix, float(np.median(found[:, 3]))), found[:, 2].max(), cell * error
    )


def _correlated(picture: Picture, task: tuple[Member, Window, int, int]) -> list[float]:
    """The member's shift in a window, its evidence (0 if it has a rival), and the gain that levels it."""
    member, window, reach, cell = task
    ours, theirs = picture.amplitude(window), member.amplitude(grown(window, reach), cell)
    (a, a_valid), (b, b_valid) = _detail(ours), _detail(theirs)
    overlap = _correlation(b_valid, a_valid)
    if overlap.max() < _TILE:
        return [0.0, 0.0, 0.0, 1.0]
    z = _correlation(b, a) / np.sqrt(np.maximum(overlap, overlap.max() / 4))
    z /= np.quantile(np.abs(z), 0.95) / 1.96 + 1e-12  # the peak's own flanks are no noise
    shift, nats, cost = best_shift(z)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    second = z[np.hypot(x - shift[0], y - shift[1]) > PEAK].max()
    unique = second**2 / 2 < RIVAL_SHARE * nats
    return [
        *shift.tolist(),
        float((nats - cost - _LUCK) * unique),
        float(np.nanmedian(ours) / np.nanmedian(theirs)),
    ]


def _correlation(large: Floats, small: Floats) -> Floats:
    """`scipy.signal.correlate` in its mode "valid". Importing that would take longer than a small match."""
    shape = [fft.next_fast_len(side, real=True) for side in large.shape]
    rows, columns = np.subtract(large.shape, small.shape) + 1
    return fft.irfft2(fft.rfft2(large, shape) * fft.rfft2(small, shape).conj(), shape)[:rows, :columns]


def _detail(amplitude: Floats) -> tuple[Floats, Floats]:
    """The fine detail of the log amplitude, clipped so that no few points rule; and where it is valid."""
    valid = np.isfinite(amplitude).astype(np.float32)
    level = np.log(np.where(valid, amplitude, 1))
    fine, broad = (
        ndimage.gaussian_filter(level, sigma) / (ndimage.gaussian_filter(valid, sigma) + 1e-6)
        for sigma in (_DETAIL, _BACKGROUND)
    )
    detail = (fine - broad) * valid
    loudest = _LOUDEST * np.sqrt(np.square(detail).sum() / max(valid.sum(), 1))
    return np.clip(detail, -loudest, loudest), valid
