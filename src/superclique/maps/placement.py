"""One image, or one set of lines, laid on the map: extracted, registered and paired."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import geopandas
import numpy as np
import pandas

from ..arrays import Ints
from ..engine.relax import Round, Settings
from ..pairing.habits import Kinds
from ..pairing.overlaps import Overlaps, feature_pairs, overlaps_of
from ..pairing.segments import Pairing, pair_segments
from ..progress import Progress
from ..registration.by_lines import register_lines
from ..registration.lines.scene import scene_of
from ..registration.types import Registered, Registration, Search
from ..segments.linework import Linework, plain_linework
from ..segments.ordered import Ordered
from .inputs import Inputs

if TYPE_CHECKING:
    from ..radar.extraction import Extraction
    from ..registration.pixels.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Observation:
    """The data of one scene. The lines of an image are extracted when they are first asked for."""

    inputs: Inputs
    executor: Executor | None
    progress: Progress

    @cached_property
    def extraction(self) -> "Extraction | None":
        if self.inputs.raster is None:
            return None
        from ..radar.extraction import extract

        return extract(self.inputs.raster, executor=self.executor, progress=self.progress)

    @cached_property
    def lines(self) -> Linework:
        return self.inputs.data_lines or plain_linework(self.extraction.segments)

    @cached_property
    def data(self) -> Ordered:
        return Ordered.of(self.lines.segments)

    @cached_property
    def model(self) -> Ordered:
        return Ordered.of(self.inputs.map_lines.segments)


@dataclass(frozen=True, eq=False)
class Placement:
    """All that is known of one scene, in work coordinates. There is a `pairing` only if it registered."""

    observation: Observation
    search: Search
    settings: Settings
    registration: Registration

    inputs = property(lambda self: self.observation.inputs)
    extraction = property(lambda self: self.observation.extraction)
    data_lines = property(lambda self: self.observation.lines)
    data = property(lambda self: self.observation.data)
    model = property(lambda self: self.observation.model)

    @cached_property
    def pairing(self) -> Pairing | None:
        if not isinstance(self.registration, Registered) or not len(self.data.segments):
            return None
        self.observation.progress("pairing", 0, 1)
        scene = scene_of(self.data.segments, self.model.segments)
        pairing = pair_segments(
            scene, self.registration, _kinds(self), self.settings, move=False, noise=self.search.noise
        )
        self.observation.progress("pairing", 1, 1)
        return pairing

    @cached_property
    def overlaps(self) -> Overlaps:
        return overlaps_of(self.pairing, self.data, self.model) if self.pairing else Overlaps.none()

    @cached_property
    def evidence(self) -> "Evidence | None":
        from ..radar.profiles import Source
        from ..registration.pixels.evidence import evidence_of

        source = Source(self.inputs.raster, self.observation.executor, self.observation.progress)
        return evidence_of(source, self.inputs.map_lines, self.data_lines.segments, self.registered)

    @property
    def registered(self) -> Registered:
        assert isinstance(self.registration, Registered)
        return self.registration

    @property
    def data_ids(self) -> pandas.Index:
        layer = self.inputs.data_layer
        return pandas.RangeIndex(len(self.data_lines)) if layer is None else layer.ids

    @cached_property
    def paired_rows(self) -> pandas.DataFrame:
        """The pairs of features, by their rows in the two layers and in work units."""
        scale = self.registration.warp.scale if isinstance(self.registration, Registered) else 1.0
        return feature_pairs(self.overlaps, self.data_lines, self.inputs.map_lines, scale)

    def pairs(self) -> pandas.DataFrame:
        """The pairs of features, by the user's ids and in the user's units."""
        pairs, inputs = self.paired_rows, self.inputs
        return pairs.assign(
            data_id=self.data_ids[pairs["data_id"]],
            map_id=inputs.map_layer.ids[pairs["map_id"]],
            length=pairs["length"] * inputs.frame.scale,
            offset=pairs["offset"] * inputs.frame.scale,
        )

    def lines(self) -> geopandas.GeoDataFrame:
        if self.inputs.data_layer is not None:
            return self.inputs.data_layer.frame
        from .extract import lines_frame

        assert self.inputs.raster is not None and self.extraction is not None
        return lines_frame(self.inputs.raster, self.extraction)

    def history(self) -> tuple[Round, ...]:
        """The engine's rounds, with the data's segments numbered as they were given."""
        rows = self.data.rows
        return tuple(
            replace(r, deleted=rows[r.deleted], reinstated=rows[r.reinstated], relabelled=rows[r.relabelled])
            for r in (self.pairing.relaxed.history if self.pairing else ())
        )


def place(
    scenes: Sequence[Inputs],
    searches: Sequence[Search],
    settings: Settings,
    executor: Executor | None,
    progress: Progress,
) -> list[Placement]:
    """Register a set of lines, or all the dates of a series together."""
    seen = [Observation(inputs, executor, progress) for inputs in scenes]
    progress("registering", 0, 1)
    if scenes[0].raster is None:
        found = [register_lines(scene_of(seen[0].data.segments, seen[0].model.segments), searches[0])]
    else:
        from ..radar.profiles import Source
        from ..registration.by_pixels import Image, register_images

        def image(each: Observation, search: Search) -> Image:
            source, inputs = Source(each.inputs.raster, executor, progress), each.inputs
            return Image(source, inputs.map_lines, inputs.frame, search, lambda: each.lines.segments)

        found = register_images(list(map(image, seen, searches)))
    progress("registering", 1, 1)
    return [Placement(*each, settings, result) for *each, result in zip(seen, searches, found, strict=True)]


def _kinds(placed: Placement) -> Kinds:
    """What else than geometry tells of a pair: the kind of an extracted line, or the user's classes."""
    if placed.extraction is not None:
        return Kinds(placed.extraction.kind[placed.data.rows])
    if placed.inputs.classes is None:
        return Kinds(np.zeros(len(placed.data.rows), int))
    ours, theirs = placed.inputs.classes
    return Kinds(
        _by_segment(ours, placed.data_lines)[placed.data.rows],
        _by_segment(theirs, placed.inputs.map_lines)[placed.model.rows],
    )


def _by_segment(classes: Ints, lines: Linework) -> Ints:
    """Each segment's class, or -1 where the features that share it differ."""
    first = np.flatnonzero(np.diff(lines.owner_segment, prepend=-1))
    low, high = (
        extreme.reduceat(classes[lines.owner_feature], first) for extreme in (np.minimum, np.maximum)
    )
    return np.where(low == high, low, -1)
