"""A large scene is learnt from a few patches, and labelled strip by strip."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints, Mask, bounds, concatenated
from ..compute import in_threads
from ..segments.geometry import middles
from .model import SceneModel, Task
from .overlaps import Overlaps, overlaps_of

# A scene is learnt from so many segments of its sparser side; 8,000 gained nothing on simulated scenes.
_SAMPLE = 3000
_MOST_CLUTTER = 10  # times as many of the data's segments, at most
_PATCHES = 5  # a judgement: enough to meet several kinds of country, and each still 15 fields wide
# n segments make sqrt(n / this) strips. Each is then some 60 fields wide, and its margins add an eighth.
_STRIP = 8000
_FIELDS = 2.0  # a judgement: beyond so many, one line has no say in another's label


def is_large(task: Task) -> bool:
    """Whether a sample would be under half of the scene."""
    return len(task.data) > 2 * _sample_size(task)


def _sample_size(task: Task) -> int:
    return int(_SAMPLE * np.clip(len(task.data) / (task.covered.sum() + 1), 1, _MOST_CLUTTER))


def sample_of(task: Task) -> Task:
    """Square patches of the data, with the map's segments that reach into them.

    They have no margin: chance would find the map vacant there, and so be overrated.
    """
    places, count = middles(task.data.segments), _sample_size(task) // _PATCHES
    centres = places[(2 * np.arange(_PATCHES) + 1) * len(places) // (2 * _PATCHES)]
    low, high = (
        np.minimum(*task.model.segments.swapaxes(0, 1)),
        np.maximum(*task.model.segments.swapaxes(0, 1)),
    )

    def patch(centre: Floats) -> tuple[Mask, Mask]:
        distance = np.maximum(*np.abs(places - centre).T)
        half = np.partition(distance, count)[count]
        return distance <= half, np.maximum(*np.maximum(low - centre, centre - high).T) <= half

    data, model = (np.any(masks, axis=0) for masks in zip(*in_threads(patch, centres), strict=True))
    return _part(task, np.flatnonzero(data), np.flatnonzero(model))


def overlaps_by_strips(task: Task, model: SceneModel, spacing: float) -> Overlaps:
    """Each strip is labelled together with the lines around it, and speaks for its own."""
    low, high = bounds(task.data.segments)
    axis, margin = int(np.argmax(high - low)), _FIELDS * max(spacing, 20 * task.noise)
    ours, theirs = (np.sort(side.segments[..., axis], axis=1) for side in (task.data, task.model))
    count = int(np.ceil(np.sqrt(len(ours) / _STRIP)))
    edges = np.r_[-np.inf, np.quantile(ours[:, 0], np.arange(1, count) / count), np.inf]

    def strip(number: int) -> Overlaps:
        own = (ours[:, 0] >= edges[number]) & (ours[:, 0] < edges[number + 1])
        data = _touching(ours, ours[own], margin)
        near = _touching(theirs, ours[data], margin)
        if not len(near):
            return Overlaps.none()
        part = _part(task, data, near)
        found = overlaps_of(model.labelling(model.candidates(part), part.covered))
        found = found[np.flatnonzero(own[data[found.data]])]
        return replace(
            found, data=data[found.data], model=near[found.model], route=found.route * count + number
        )

    return concatenated(in_threads(strip, range(count)))


def _touching(spans: Floats, others: Floats, margin: float) -> Ints:
    """The rows of the ascending (n, 2) spans that come within `margin` of the range of some others."""
    low, high = others.min(initial=np.inf) - margin, others.max(initial=-np.inf) + margin
    return np.flatnonzero((spans[:, 1] >= low) & (spans[:, 0] <= high))


def _part(task: Task, data: Ints, model: Ints) -> Task:
    return replace(task, data=task.data[data], model=task.model[model], covered=task.covered[model])
