"""Registering by the pixels under the drawn map, for scenes whose lines are too faint to extract."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import ndimage

from ...arrays import Floats, Ints, Mask, bounds
from ...pose.blocks import Blocks
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...radar.patches import Ballot, PatchFit, place_patch
from ...radar.profiles import Source
from ...segments.geometry import middles, within
from ..types import Coverage, PoseEvidence, Search, Unregistered
from .pieces import cut_pieces

FINEST_REACH = 70
"""The largest shift, in pixels, that is searched pixel by pixel. A wider search uses coarser cells."""

_RIM = 3  # cells searched beyond the reach, so that a peak on the limit is whole
_COARSER = 3
_PIECE = 12.0  # cells
_BLOCK = 48.0  # cells; a larger block would smear the votes in hilly ground
_BENDS = 0.3, 0.7, 1.5  # cells from block to block; with more, unrelated maps begin to find support
_CLOSE = Ballot(reach=16, cell=1, block=30.0, bends=(0.7, 1.5, 3.0))  # around a warp that has registered
_PATCH_VOTES = 600  # a patch is one task; its side in blocks times the reach is bounded, and so its memory
_PATCH_BLOCKS = 8, 24
_OVERLAP = 2  # blocks
# Unrelated real maps reached 15 nats, and led their own rivals by 9, in about 200 trials.
_ENOUGH, _LEAD = 20.0, 15.0
_LEAD_SIGMAS = 2.5  # the noise of a log likelihood ratio grows with its root
_DISOWNED = -8.0  # nats from a block and those around it, below which they do not belong to the fit
_CONFIDENT = 0.3


@dataclass(frozen=True, eq=False)
class Voted:
    """A rough warp that the pixels bear out."""

    warp: Warp
    evidence: float
    coverage: Coverage
    verdict = "registered"


def vote_with_pixels(
    source: Source, segments: Floats, start: Warp, reach: float, search: Search
) -> Voted | Unregistered:
    """Look for the map's `segments` within `reach` pixels of where `start` puts them, patch by patch.

    A refusal has evidence only if something was found: too far away, or not unique.
    """
    cell = max(int(np.ceil(reach / FINEST_REACH)), 1)
    found = _registration(source, segments, start, (reach, cell), search)
    if found.verdict != "ambiguous":
        return found
    # The two edges of a broad line are rivals, until the cells are as broad as the line.
    coarse = _registration(source, segments, start, (reach, _COARSER * cell), search)
    return coarse if coarse.verdict == "registered" else found


def _registration(
    source: Source, segments: Floats, start: Warp, grain: tuple[float, int], search: Search
) -> Voted | Unregistered:
    reach, cell = grain
    ballot = Ballot(int(np.ceil(reach / cell)) + _RIM, cell, _BLOCK, _BENDS)
    grid, fits = _vote(source, segments, start, ballot)
    # A guess from a wider search was chosen for fitting this very image, which flatters its evidence.
    guessed = search.any_pose or search.reach > 1.001 * reach * start.scale
    cost = np.log(max(len(fits), 1)) + _ENOUGH * guessed
    found = {patch: fit for patch, fit in fits.items() if fit.evidence >= _ENOUGH + cost}
    if not found:
        reason = f"no shift within {search.limit} lays the map on the pixels better than chance would"
        return Unregistered("failed", reason)
    good = {patch: fit for patch, fit in found.items() if not _objection(fit, start, search)}
    if not good:
        return _refusal(max(found.values(), key=lambda fit: fit.evidence), start, cost, search)

    held = np.isin(np.arange(len(grid)), list(good)).reshape(grid.shape)
    coverage = _supported(list(fits.values()), grid, held, start)
    evidence = sum(fit.evidence for fit in good.values()) - cost
    warp = _warp_through(list(good.values()), start)
    return Voted(warp, evidence, coverage)


def vote_again(source: Source, segments: Floats, warp: Warp) -> Warp:
    """The warp that small blocks vote for, close to one that has registered. There is no verdict."""
    _, fits = _vote(source, segments, warp, _CLOSE)
    return _warp_through(list(fits.values()), warp) if fits else warp


def _vote(
    source: Source, segments: Floats, start: Warp, ballot: Ballot
) -> tuple[Blocks, dict[int, PatchFit]]:
    """A grid of patches over the map, none of them covered yet, and the fit of each that has lines."""
    unit = ballot.cell * start.scale
    pieces = cut_pieces(segments, np.zeros(len(segments)), _PIECE * unit).ends
    placed, margin = start.inverse(pieces), _PIECE * ballot.cell
    inside = within(middles(placed), np.full(2, -margin), np.add(source.raster.shape[::-1], margin))
    if not inside.any():
        return Blocks(np.zeros(2), 1.0, (1, 1)), {}
    placed, blocks = placed[inside], np.clip(_PATCH_VOTES / ballot.reach, *_PATCH_BLOCKS)
    grid, patches = _patches(middles(pieces[inside]), ballot.block * unit, blocks)
    tasks = [(placed[rows], ballot) for rows in patches.values()]
    return grid, dict(zip(patches, source.run(place_patch, tasks, "voting with pixels"), strict=True))


def _patches(xy: Floats, block: float, blocks: float) -> tuple[Blocks, dict[int, Ints]]:
    """A grid of patches of up to `blocks` blocks a side, and the points in or near each that has any."""
    low, high = bounds(xy)
    extent = np.max(high - low) + block
    side = extent / np.ceil(extent / (blocks * block))
    count = ((high - low) / side).astype(int) + 1
    grid = Blocks((low + high - side * count) / 2, side, (count[1], count[0]))
    corners = _OVERLAP * block * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    patch = np.array([grid.number(xy + corner) for corner in corners])
    patch, point = np.divmod(np.unique(patch * len(xy) + np.arange(len(xy))), len(xy))
    numbers, first = np.unique(patch, return_index=True)
    return grid, dict(zip(numbers.tolist(), np.split(point, first[1:]), strict=True))


def _supported(fits: list[PatchFit], patches: Blocks, held: Mask, start: Warp) -> Coverage:
    """The blocks of the patches that registered, but for those whose votes go against the others'."""
    places = start(np.concatenate([fit.centre for fit in fits]))
    parts = max(int(patches.side / (fits[0].block * start.scale)), 1)
    held = held.repeat(parts, 0).repeat(parts, 1)
    grid = Blocks(patches.origin, patches.side / parts, held.shape)
    support = grid.totals(places, np.concatenate([fit.support for fit in fits]))
    held[ndimage.correlate(support, np.ones((3, 3)), mode="constant") < _DISOWNED] = False
    return Coverage(grid, held, np.zeros(grid.shape), float(held[grid.locate(places)].mean()))


def _objection(
    fit: PatchFit, start: Warp, search: Search
) -> tuple[Literal["ambiguous", "failed"], str] | None:
    """Why a fit that beats chance is no registration, if it is none."""
    if not _leads(fit, fit.sliding):
        return "ambiguous", f"the lines that show fix only one direction of a shift within {search.limit}"
    if not all(_leads(fit, evidence) for _, evidence in fit.rivals):
        return "ambiguous", "another pose fits the pixels about as well: the map repeats itself"
    if not search.any_pose and search.ties is None:
        shift = np.median(start(fit.centre) - fit.centre - fit.shift, axis=0)
        if not search.allows(shift * max(1 - 0.5 / max(np.hypot(*shift), 1e-9), 0)):  # half a pixel's grace
            return "failed", f"the pixels agree with the map at a shift beyond {search.limit}"
    return None


def _leads(fit: PatchFit, other: float) -> bool:
    return fit.evidence - other >= max(_LEAD, _LEAD_SIGMAS * np.sqrt(fit.evidence))


def _refusal(fit: PatchFit, start: Warp, cost: float, search: Search) -> Unregistered:
    others = [
        (fit.shift, fit.evidence),
        *fit.rivals,
        *((fit.shift + way * fit.slide, fit.sliding) for way in (-1, 1)),
    ]
    rivals = tuple(
        PoseEvidence(_warp_through([replace(fit, shift=shift)], start), evidence, cost, evidence, np.zeros(2))
        for shift, evidence in others
        if not _leads(fit, evidence)
    )
    objection = _objection(fit, start, search)
    assert objection is not None
    return Unregistered(*objection, rivals)


def _warp_through(fits: list[PatchFit], start: Warp) -> Warp:
    """`start` moved by the blocks' shifts. Four points in each block keep the finer bends that it had."""
    block = fits[0].block
    quarters = block / 4 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    places = np.concatenate([fit.centre[:, None] + quarters for fit in fits]).reshape(-1, 2)
    shift = np.concatenate([fit.shift for fit in fits]).repeat(4, axis=0)
    confidence = np.concatenate([fit.confidence for fit in fits]).repeat(4)
    weight = np.where(confidence > _CONFIDENT, confidence, 1e-3) / (2 * start.scale) ** 2
    offsets = Offsets.of_points(places + shift, start(places), weight)
    rigid = Stiffness("shift" if np.allclose(start.linear, np.eye(2)) else "affine")
    spread = np.sqrt(
        np.average(offsets.residuals(fit_warp(offsets, start, rigid)) ** 2, weights=offsets.weight)
    )
    return fit_warp(offsets, start, replace(rigid, amplitude=float(spread), length=1.4 * block))
