"""Where in the image a refined warp lays the map on lines that show."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, bounds
from ...pose.blocks import Blocks
from ...segments.geometry import middles, steps
from ..coverage import region_of
from ..types import CoveredRegion
from .fit import PixelFit
from .job import ImageJob
from .location import agreement
from .patches import patches_of
from .votes import votes_in_place

# Judgements, unless a source is given.
_FINER_IF_STEEP = 1.5  # steep ground is lost within less than a block
_RUGGED = 0.1  # the root mean square gradient, as in hills of 200 m without an elevation model
_TILE = 512  # cells


@dataclass(frozen=True, eq=False)
class Supported:
    """A refined warp, and the `region` in which the pixels bear it out."""

    fit: PixelFit
    region: CoveredRegion


def supported(fit: PixelFit) -> Supported:
    sample = fit.sample
    pieces, length = sample.pieces, sample.profiles.length
    nats = _nats(fit) * (length > 0)
    steep, side = fit.steep, fit.offsets.block_side * fit.warp.scale
    blocks = Blocks.over(*bounds(sample.pieces.ends), side / (_FINER_IF_STEEP if steep else 1))
    dx, dy = steps(pieces.ends).T
    level, rising = np.abs(dx) > np.abs(dy), dx * dy > 0
    subsets = (True, level, ~level, rising, ~rising) if steep else (True,)
    sums = (
        np.array([blocks.totals(pieces.places, each * some) for some in subsets]) for each in (nats, length)
    )
    return Supported(fit, region_of(blocks, *sums, rugged=steep and fit.strain > _RUGGED, bridged=not steep))


def votes_at(job: ImageJob, placed: Floats, cell: int) -> Floats:
    """The vote of each of (n, 2, 2) pieces, in pixels, for the place where it lies."""
    placed = placed / cell
    tiles, votes = patches_of(middles(placed), _TILE), np.empty(len(placed))
    parts = job.source.run(votes_in_place, [placed[rows] for rows in tiles], cell, "voting with pixels")
    votes[np.concatenate(tiles)] = np.concatenate(parts)
    return votes


def _nats(fit: PixelFit) -> Floats:
    """By how much each piece prefers the place that the warp gives it.

    The lines of a rough map may lie anywhere across their profiles, so theirs is told by their votes.
    """
    sample = fit.sample
    if not fit.locations.rough:
        return agreement(sample.curves, fit.expected, fit.locations.scatter, sample.kinds.share.sum())
    votes = votes_at(fit.job, fit.warp.inverse(sample.pieces.ends), max(fit.job.cell, sample.cell))
    return votes * max(votes.sum() / sample.profiles.length.sum(), 0) / 2
