"""Registering by the pixels under the drawn map, for scenes whose lines are too faint to extract."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...radar.patches import LARGEST_BLOCK, PatchFit, place_patch
from ...radar.profiles import Source
from ...segments.geometry import bounds, lengths, middles, within
from ..registration import Coverage, Registration, RivalPose, Search, Verdict
from .pieces import cut_pieces

FINEST_REACH = 70
"""The largest shift, in pixels, that is searched pixel by pixel. A wider search uses coarser cells."""

_RIM = 3  # cells searched beyond the reach, so that a peak on the limit is whole
_PIECE = 12.0  # cells
_PATCH = 18  # blocks on a side of a patch, which is one task
_OVERLAP = 2  # blocks
# Unrelated real maps reached 15 nats, and led their own rivals by 9, in some hundreds of trials.
_ENOUGH, _LEAD = 20.0, 15.0
_LEAD_SIGMAS = 2.5  # the noise of a log likelihood ratio grows with its root
_CONFIDENT = 0.3


def vote_with_pixels(
    source: Source, segments: Floats, start: Warp, reach: float, search: Search
) -> Registration:
    """Look for the map's `segments` within `reach` pixels of where `start` puts them, patch by patch."""
    cell = max(int(np.ceil(reach / FINEST_REACH)), 1)
    pieces = cut_pieces(segments, np.zeros(len(segments)), _PIECE * cell * start.scale).ends
    placed = start.inverse(pieces)
    margin = min(reach, _PIECE * cell)
    inside = within(middles(placed), np.full(2, -margin), np.add(source.raster.shape[::-1], margin))
    if not inside.any():
        return Registration("failed", _nothing_found(search))
    pieces, placed = pieces[inside], placed[inside]
    grid, patches = _patches(middles(pieces), LARGEST_BLOCK * cell * start.scale)
    tasks = [(placed[rows], int(np.ceil(reach / cell)) + _RIM, cell) for rows in patches.values()]
    fits: list[PatchFit] = source.run(place_patch, tasks, "voting with pixels")

    # A guess from a search of the whole map was chosen for fitting this very image.
    cost = np.log(len(fits)) + _ENOUGH * (search.any_pose or search.reach > reach * start.scale)
    verdicts = [_judge(fit, cost, search) for fit in fits]
    good = [k for k, (verdict, _) in enumerate(verdicts) if verdict == "registered"]
    if not good:
        best = int(np.argmax([fit.evidence for fit in fits]))
        return _refusal(fits[best], *verdicts[best], start, cost)
    grid.mask.flat[np.array(list(patches))[good]] = True
    share = np.average(grid.contains(middles(pieces)), weights=lengths(pieces))
    evidence = sum(fits[k].evidence for k in good) - cost
    reason = f"held-out blocks of the map agree with the pixels by {evidence:,.0f} nats more than chance"
    warp = _warp_through([fits[k] for k in good], start)
    return Registration("registered", reason, warp, evidence, coverage=replace(grid, share=float(share)))


def _patches(xy: Floats, block: float) -> tuple[Coverage, dict[int, Ints]]:
    """A grid of patches with none covered yet, and the points in or near each patch that has any."""
    low, high = bounds(xy)
    side = (np.max(high - low) + 1e-6 * block) / np.ceil(np.max(high - low) / (_PATCH * block) + 1e-6)
    side = max(side, block)
    columns, rows = ((high - low) / side).astype(int) + 1
    grid = Coverage(
        (low + high - side * np.array([columns, rows])) / 2, side, np.zeros((rows, columns), bool)
    )
    corners = _OVERLAP * block * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    patch = [np.ravel_multi_index(grid.blocks(xy + corner), grid.mask.shape) for corner in corners]
    patch, point = np.divmod(np.unique(np.array(patch) * len(xy) + np.arange(len(xy))), len(xy))
    numbers, first = np.unique(patch, return_index=True)
    return grid, dict(zip(numbers.tolist(), np.split(point, first[1:]), strict=True))


def _judge(fit: PatchFit, cost: float, search: Search) -> tuple[Verdict, str]:
    if fit.evidence < _ENOUGH + cost:
        return "failed", _nothing_found(search)
    if not _allowed(fit.shift, fit, search):
        return "failed", f"the pixels agree with the map at a shift beyond {search.limit}"
    if not _leads(fit, fit.sliding):
        return "ambiguous", (
            f"the lines that show fix the shift in one direction only, and leave the other open within "
            f"{search.limit}"
        )
    if not _leads(fit, fit.rival):
        return "ambiguous", "another pose fits the pixels about as well: the map repeats itself"
    return "registered", ""


def _leads(fit: PatchFit, other: float) -> bool:
    return fit.evidence - other >= max(_LEAD, _LEAD_SIGMAS * np.sqrt(max(fit.evidence, 0)))


def _allowed(shift: Floats, fit: PatchFit, search: Search) -> bool:
    if search.any_pose or search.ties is not None or fit.reach < search.reach:
        return True
    typical = np.median(shift, axis=0)
    return bool(search.allows(typical * max(1 - 0.5 / max(np.hypot(*typical), 1e-9), 0)))


def _nothing_found(search: Search) -> str:
    return f"no shift within {search.limit} lays the map on the pixels better than chance would"


def _refusal(fit: PatchFit, verdict: Verdict, reason: str, start: Warp, cost: float) -> Registration:
    rivals = []
    if verdict == "ambiguous" and not _leads(fit, fit.rival):
        rivals.append((fit.rival_shift, fit.rival))
    if verdict == "ambiguous" and not _leads(fit, fit.sliding):
        rivals += [(fit.shift + way * fit.slide, fit.sliding) for way in (-1, 1)]
    poses = [
        RivalPose(_warp_through([replace(fit, shift=shift)], start), nats - cost) for shift, nats in rivals
    ]
    return Registration(
        verdict, reason, _warp_through([fit], start), max(fit.evidence - cost, 0), tuple(poses)
    )


def _warp_through(fits: list[PatchFit], start: Warp) -> Warp:
    """A smooth warp through the blocks' shifts, each good to about a pixel."""
    centre, shift, confidence = (
        np.concatenate([getattr(fit, name) for fit in fits]) for name in ("centre", "shift", "confidence")
    )
    weight = np.where(confidence > _CONFIDENT, confidence, 1e-3) / start.scale**2
    offsets = Offsets.of_points(centre + shift, start(centre), weight)
    pose = "shift" if np.allclose(start.linear, np.eye(2)) else "affine"
    spread = np.sqrt(
        offsets.residuals(fit_warp(offsets, start, Stiffness(pose))) ** 2
        @ offsets.weight
        / offsets.weight.sum()
    )
    return fit_warp(offsets, start, Stiffness(pose, float(spread), 1.4 * fits[0].block))
