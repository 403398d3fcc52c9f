"""The stretches of one scene's lines that run along no line of the map, and how real each looks."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas
from scipy import ndimage

from ..arrays import Floats, Ints, ranges
from ..maps.placement import Placement
from ..relations.alongside import gaps_to_crossings, parts_alongside
from ..segments.geometry import lengths, middles, points_along
from ..segments.grid import SegmentGrid, grid_of
from ..segments.linework import Linework
from .findings import weighted_means
from .footprint import in_map
from .intervals import Intervals, on_features
from .likeness import Trait, probability_real
from .moved import moved_features

if TYPE_CHECKING:
    from ..radar.lines import Extraction

SHORTEST = 2.5
"""The shortest new line, in tolerances."""

_TOLERANCE = 3.0  # times the noise: a line this close to the map's is the map's
_TOLERANCE_PIXELS = 1.8
_FURTHEST_GAP = 4.0  # tolerances from a line's end to one that it meets
_BESIDE = 4.0  # tolerances
_RAGGED_STEP = 2.0  # tolerances: a map drawn mostly in shorter segments turns faster than traced lines can
_RAGGED_REACH = 2.5  # tolerances by which a chord may stray from such an outline
_REMNANT = 0.3  # of a feature of line data; less, beside a mapped part, is a difference in drawing


@dataclass(frozen=True, eq=False)
class Unmapped:
    """Segments in the map's work coordinates; segment k is part of row `row[k]` (ascending) of `table`."""

    segments: Floats
    row: Ints
    table: pandas.DataFrame


def tolerance_of(scene: Placement) -> float:
    """How close two lines must be to count as one, in the map's work units."""
    found = scene.registered
    if scene.evidence is None:
        return _TOLERANCE * found.noise
    # The two edges of a broad line are no lines of their own.
    return max(_TOLERANCE * found.noise, _TOLERANCE_PIXELS * found.warp.scale, scene.evidence.breadth)


def unmapped_lines(scene: Placement) -> Unmapped:
    """Outside the mapped ground, or where the scene did not register, a line's probability is 0."""
    warp, lines = scene.registered.warp, scene.data_lines
    moved, model = warp(lines.segments), grid_of(scene.model.segments)
    length = lines.feature_lengths(len(scene.data_ids)) * warp.scale
    mapped, unmapped = _stretches(scene, moved, model, length)
    both, size = mapped + unmapped, len(mapped)
    segments, row = _drawn(both, lines, moved)
    extent = np.bincount(row, lengths(segments), len(both))

    grids = model, grid_of(moved[scene.data.rows])
    traits = [Trait(np.log(extent), better=1), *_meetings(segments, row, grids, tolerance_of(scene))]
    traits += [_company(segments, row, grids[1], tolerance_of(scene)), *_radar_traits(both, scene)]
    inside = weighted_means(row, in_map(middles(segments), scene), lengths(segments), len(both)) > 0.5
    if scene.extraction is None:
        at_most = 1.0 - moved_features(scene)[0][unmapped.line]
    else:
        at_most = _beyond_speckle(scene.extraction, mapped)[unmapped.line]
    table = {
        "probability": np.minimum(
            probability_real(traits, np.arange(len(both)) < size, inside)[size:], at_most
        ),
        "length": extent[size:] * scene.inputs.frame.scale,
        **_described(unmapped.line, scene),
    }
    return Unmapped(segments[row >= size], row[row >= size] - size, pandas.DataFrame(table))


def _stretches(
    scene: Placement, moved: Floats, model: SegmentGrid, length: Floats
) -> tuple[Intervals, Intervals]:
    """The parts of the data's features that lie along each map feature, and those that lie along none.

    A part of the first sort is what would be found if its feature were left off the map.
    """
    overlaps, lines, tolerance = scene.overlaps, scene.inputs.map_lines, tolerance_of(scene)
    segment, other, shares = parts_alongside(moved, model, tolerance)
    close, row, _ = on_features(scene.data_lines, segment, shares)
    paired, _, _ = on_features(
        scene.data_lines, overlaps.data[overlaps.claimed], overlaps.on_data[overlaps.claimed]
    )

    def sizeable(parts: Intervals) -> Intervals:
        return parts[parts.size * length[parts.line] > SHORTEST * tolerance]

    # Dropping tiny parts first keeps a line whole where it merely crosses the map's.
    explained = (close + paired + _chords(scene, moved, model)).merged()
    unmapped = sizeable(sizeable(explained).gaps(len(length)))
    unmapped = unmapped[explained.total(len(length))[unmapped.line] < 1 - unmapped.size / 2]
    if scene.extraction is None:
        unmapped = unmapped[unmapped.size > _REMNANT]

    owner = lines.first_feature(scene.model.rows[other[row]])
    keys, pair = np.unique(owner * len(length) + close.line, return_inverse=True)
    mapped = replace(close, line=pair).merged()
    return sizeable(replace(mapped, line=keys[mapped.line] % len(length))), unmapped


def _chords(scene: Placement, moved: Floats, model: SegmentGrid) -> Intervals:
    """The parts of an image's lines that cut across the bays of the map's outlines, if those are ragged."""
    tolerance = tolerance_of(scene)
    if scene.extraction is None or np.median(lengths(scene.model.segments)) > _RAGGED_STEP * tolerance:
        return Intervals.none()
    segment, _, shares = parts_alongside(moved, model, _RAGGED_REACH * tolerance)
    return on_features(scene.data_lines, segment, shares)[0]


def _drawn(parts: Intervals, lines: Linework, moved: Floats) -> tuple[Floats, Ints]:
    """The segments of parts of features, in order along each, and the part that each belongs to."""
    low, high = (2 * lines.owner_feature + end for end in np.sort(lines.owner_span, axis=1).T)
    order = np.argsort(low, kind="stable")
    first = np.searchsorted(high[order], 2 * parts.line + parts.start + 1e-7)
    count = np.maximum(np.searchsorted(low[order], 2 * parts.line + parts.end - 1e-7) - first, 1)
    row, owner = ranges(first, count)
    owner = order[owner]
    start, end = lines.owner_span[owner].T
    shares = np.clip((parts.shares[row] - start[:, None]) / (end - start)[:, None], 0, 1)
    return points_along(points_along(moved[lines.owner_segment[owner]], lines.owner_part[owner]), shares), row


def _meetings(segments: Floats, row: Ints, grids: tuple[SegmentGrid, ...], tolerance: float) -> list[Trait]:
    """How far each line's ends are from a line that crosses: hedges end on hedges, plough lines do not."""
    first = np.flatnonzero(np.diff(row, prepend=-1))
    last = np.r_[first[1:], len(row)][: len(first)] - 1
    gaps = np.min([gaps_to_crossings(segments, grid, _FURTHEST_GAP * tolerance) for grid in grids], axis=0)
    ends = gaps[first, 0], gaps[last, 1]
    return [Trait(np.minimum(*ends), better=-1), Trait(np.maximum(*ends), better=-1)]


def _company(segments: Floats, row: Ints, data: SegmentGrid, tolerance: float) -> Trait:
    """How many of the data's lines run close beside each line, itself included: furrows come in rows."""
    segment, _, shares = parts_alongside(segments, data, _BESIDE * tolerance)
    length = lengths(segments)
    beside = np.bincount(segment, shares[:, 1] - shares[:, 0], len(segments))
    return Trait(np.maximum(np.bincount(row, beside * length) / np.bincount(row, length), 1), better=-1)


def _radar_traits(parts: Intervals, scene: Placement) -> list[Trait]:
    """The contrast under each part itself tells a line from where a neighbour's was drawn too far."""
    if scene.extraction is None or scene.evidence is None:
        return []
    kind, significance = scene.extraction.kind[parts.line], scene.extraction.significance[parts.line]
    ridge, step = scene.evidence.contrasts_along(parts.line, parts.shares).T
    contrast = np.choose(kind, [ridge, -ridge, np.abs(step)])
    graded = [Trait(each, better=1) for each in (contrast, np.log(significance), parts.size)]
    return graded + [Trait(kind == each) for each in np.unique(kind)]


def _beyond_speckle(extraction: "Extraction", mapped: Intervals) -> Floats:
    """The probability that each extracted line is no speckle: one less the local false discovery rate.

    Speckle's lines are all among those that are off the map, so they are counted against those alone.
    """
    from ..radar.lines import false_lines

    probability = np.ones(len(extraction.kind))
    off_map = mapped.total(len(probability)) < _REMNANT
    for kind in np.unique(extraction.kind[off_map]):
        rows = np.flatnonzero(off_map & (extraction.kind == kind))
        rows = rows[np.argsort(-extraction.significance[rows], kind="stable")]
        expected = false_lines(kind, extraction.significance[rows], extraction.pixels)
        # Between each line and the next stronger one, speckle accounts for this many.
        rate = ndimage.uniform_filter1d(np.diff(expected, prepend=0), int(4 * np.sqrt(len(rows))))
        probability[rows] = 1 - np.minimum(np.maximum.accumulate(rate), 1)
    return probability


def _described(feature: Ints, scene: Placement) -> dict[str, Any]:
    if scene.extraction is None:
        return {"data_id": scene.data_ids[feature]}
    from ..radar.sections import KINDS

    return {
        "kind": np.array(KINDS)[scene.extraction.kind[feature]],
        "contrast": scene.extraction.contrast[feature],
    }
