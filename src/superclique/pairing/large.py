"""A large scene is learnt from a few patches, and labelled tile by tile."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints, Mask, concatenated
from ..compute import in_threads
from ..segments.geometry import middles
from .model import SceneModel, Task
from .overlaps import Overlaps, overlaps_of

# A scene is learnt from so many segments of its sparser side; 8,000 gained nothing on simulated scenes.
_SAMPLE = 3000
_MOST_CLUTTER = 10  # times as many of the data's segments, at most
_PATCHES = 5  # a judgement: enough to meet several kinds of country, and each still 15 fields wide
_TILE_ROUTES = 100_000  # at most, which bounds the memory of a labelling to about 200 MB
_FIELDS = 2.0  # a judgement: beyond so many, one line has no say in another's label

_Tile = tuple[Ints, Ints, Ints]  # its own rows of the data; those with the rows around; and the map's rows


def is_large(task: Task) -> bool:
    """Whether a sample would be under half of the scene."""
    return len(task.data) > 2 * _sample_size(task)


def _sample_size(task: Task) -> int:
    return int(_SAMPLE * np.clip(len(task.data) / (task.covered.sum() + 1), 1, _MOST_CLUTTER))


def sample_of(task: Task) -> Task:
    """Square patches of the data, with the map's segments that reach into them.

    They have no margin: chance would find the map vacant there, and so be overrated.
    """
    places, count, theirs = middles(task.data.segments), _sample_size(task) // _PATCHES, task.model.boxes

    def patch(centre: Floats) -> tuple[Mask, Mask]:
        distance = np.maximum(*np.abs(places - centre).T)
        half = np.partition(distance, count)[count]
        return distance <= half, _touching(theirs, centre - half, centre + half)

    centres = places[(2 * np.arange(_PATCHES) + 1) * len(places) // (2 * _PATCHES)]
    data, model = (np.any(masks, axis=0) for masks in zip(*in_threads(patch, centres), strict=True))
    return _part(task, np.flatnonzero(data), np.flatnonzero(model))


def overlaps_by_tiles(task: Task, model: SceneModel, spacing: float, routes: float) -> Overlaps:
    """Each tile is labelled together with the lines around it, and speaks for its own.

    `routes` is how many the whole scene is expected to have.
    """
    ours, theirs, margin = task.data.boxes, task.model.boxes, _FIELDS * max(spacing, 20 * task.noise)

    def tile(own: Ints, data: Ints, near: Ints) -> _Tile:
        boxes = ours.take(own, axis=1)
        low, high = boxes[:2].min(axis=1) - margin, boxes[2:].max(axis=1) + margin
        data = data[_touching(ours.take(data, axis=1), low, high)]
        return own, data, near[_touching(theirs.take(near, axis=1), low - margin, high + margin)]

    def halves(whole: _Tile) -> list[_Tile]:
        own, data, near = whole
        corners = ours[:2].take(own, axis=1)
        along = corners[np.argmax(np.ptp(corners, axis=1))]
        first = along < np.median(along)
        return [tile(half, data, near) for half in (own[first], own[~first]) if len(half)]

    def overlaps(number: int) -> Overlaps:
        own, data, near = tiles[number]
        if not len(near):
            return Overlaps.none()
        part = _part(task, data, near)
        found = overlaps_of(model.labelling(model.candidates(*model.graphs(part)), part.covered))
        found = found[np.flatnonzero(np.isin(data, own)[found.data])]
        route = found.route * len(tiles) + number
        return replace(found, data=data[found.data], model=near[found.model], route=route)

    rows = np.arange(len(task.data))
    tiles: list[_Tile] = [(rows, rows, np.arange(len(task.model)))]
    for _ in range(int(np.ceil(np.log2(max(routes / _TILE_ROUTES, 2))))):
        tiles = [half for pair in in_threads(halves, tiles) for half in pair]
    return concatenated(in_threads(overlaps, range(len(tiles))))


def _touching(boxes: Floats, low: Floats, high: Floats) -> Mask:
    return (boxes[2] >= low[0]) & (boxes[3] >= low[1]) & (boxes[0] <= high[0]) & (boxes[1] <= high[1])


def _part(task: Task, data: Ints, model: Ints) -> Task:
    return replace(task, data=task.data[data], model=task.model[model], covered=task.covered[model])
