"""One image, or one set of lines, laid on the map: extracted, registered and paired."""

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
class Placement:
    """All that is known of one scene, in work coordinates. There is a `pairing` only if it registered."""

    inputs: Inputs
    extraction: "Extraction | None"
    data_lines: Linework
    data: Ordered
    model: Ordered
    registration: Registration
    pairing: Pairing | None
    overlaps: Overlaps
    evidence: "Evidence | None" = None  # from the pixels of an image that registered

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
    inputs: Inputs, search: Search, settings: Settings, executor: Executor | None, progress: Progress
) -> Placement:
    extraction, lines = None, inputs.data_lines
    if inputs.raster is not None:
        from ..radar.extraction import extract

        extraction = extract(inputs.raster, executor=executor, progress=progress)
        lines = plain_linework(extraction.segments)
    assert lines is not None

    progress("registering", 0, 1)
    data, model = Ordered.of(lines.segments), Ordered.of(inputs.map_lines.segments)
    scene = scene_of(data.segments, model.segments)
    evidence = None
    if inputs.raster is None:
        found = register_lines(scene, search)
    else:
        from ..radar.profiles import Source
        from ..registration.by_pixels import Image, register_images
        from ..registration.pixels.evidence import evidence_of

        source, segments = Source(inputs.raster, executor, progress), lines.segments
        (found,) = register_images([Image(source, inputs.map_lines, inputs.frame, search, lambda: segments)])
        if isinstance(found, Registered):
            evidence = evidence_of(source, inputs.map_lines, segments, found)
    progress("registering", 1, 1)
    placed = Placement(inputs, extraction, lines, data, model, found, None, Overlaps.none(), evidence)
    if not isinstance(found, Registered) or not len(data.segments):
        return placed

    progress("pairing", 0, 1)
    pairing = pair_segments(
        scene, found, _kinds(placed), settings, move=extraction is None, noise=search.noise
    )
    progress("pairing", 1, 1)
    found = replace(found, warp=pairing.warp)
    return replace(placed, registration=found, pairing=pairing, overlaps=overlaps_of(pairing, data, model))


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
