"""From what the user gave to segments, an image and one frame to work in."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas

from ..arrays import Floats, Ints
from ..errors import CRSError, InputError, NoOverlapError
from ..io.crs import describe_reprojection
from ..io.extents import Region, box_around, describe_box, touching, widened
from ..io.frame import Frame, vector_chart
from ..io.options import ReadOptions, check_length
from ..io.ties import read_ties
from ..io.vectors import Layer, far_apart, read_layer
from ..segments.linework import POLYGONS, Linework
from .data import OpenData, default_shift, open_data
from .tracing import TracedMap, linework_of, tracing_in, tracing_notes

if TYPE_CHECKING:
    from ..io.rasters import Raster

POSES = ("near", "any")

_THINNEST_OVERLAP = 16  # pixels; a judgement


@dataclass(frozen=True, eq=False)
class Inputs:
    """The inputs of a match in work coordinates. The data is a `raster`, or a layer and its lines.

    `max_shift` is in the frame's unit, and `reach` is the same in the map's work coordinates; with tie
    points both count from where those put the data. `ties` (k, 2, 2) pairs a point of the data with one
    of the map. `classes` has a code for each data feature and each map feature: equal for the same
    class, -1 for none. `notes` tell the user what was guessed, converted or left out.
    """

    raster: "Raster | None"
    data_layer: Layer | None
    data_lines: Linework | None
    map_layer: Layer
    map_lines: Linework
    frame: Frame
    max_shift: float
    reach: float
    ties: Floats | None = None
    classes: tuple[Ints, Ints] | None = None
    notes: tuple[str, ...] = ()


def open_scenes(
    data: Any,
    reference: Any,
    options: ReadOptions | None = None,
    *,
    pose: str = "near",
    max_shift: float | None = None,
) -> tuple[Inputs, ...]:
    """Read and check the inputs, and give a scene for each date of the data, earliest first.

    Whatever is wrong with them is raised here, before any long work. All scenes have the same
    `map_layer` object. Those whose pixels lie in the same places also have the same `frame`, `map_lines`
    and `raster.georeferencing`. Either every `raster.time` is known or none is, and then the order is
    the one given. Dates that lie off the map are left out, with a note. Lines are one scene.
    """
    options = options or ReadOptions()
    _check_options(options, pose, max_shift)
    dates = open_data(data, options)
    grids = list({each.chart.grid: each for each in dates}.values())
    if pose == "near" and options.ties is None:
        laid, notes = _on_the_map(grids, reference, options, max_shift)
    else:
        layer, notes = read_layer(reference, options.for_map), []
        laid = {each: _in_two_planes(each, layer, options, max_shift) for each in grids}
    shared = {
        data.chart.grid: _with_notes(_with_lines(inputs, data, options), notes)
        for data, inputs in laid.items()
    }
    return tuple(
        _of_date(shared[each.chart.grid], each.raster) for each in dates if each.chart.grid in shared
    )


def _on_the_map(
    grids: list[OpenData], reference: Any, options: ReadOptions, max_shift: float | None
) -> tuple[dict[OpenData, Inputs], list[str]]:
    """The inputs for each grid that meets the map, and notes on the others. At least one must meet it."""
    regions = {data: data.region(max_shift) for data in grids}
    layer = read_layer(reference, options.for_map, list(regions.values()))
    laid, apart = {}, {}
    traced: list[TracedMap] = []
    for data, region in regions.items():
        try:
            laid[data] = _in_one_plane(data, region, layer, options, max_shift, traced)
        except NoOverlapError as error:
            apart[data] = error
    if not laid:
        raise apart[grids[0]]
    names = [Path(data.raster.path).name for data in apart if data.raster]
    return laid, [f"Left out {name}, and any date with its extent: it lies off the map." for name in names]


def _of_date(inputs: Inputs, raster: "Raster | None") -> Inputs:
    return replace(inputs, raster=raster, notes=(*raster.notes, *inputs.notes)) if raster else inputs


def _with_lines(inputs: Inputs, data: OpenData, options: ReadOptions) -> Inputs:
    if data.layer is None:
        return inputs
    # A length in the map's unit says nothing about data of unknown scale.
    simplify = options.simplify if data.frame.unit == inputs.frame.unit else None
    lines = linework_of(data.layer, data.chart, tracing_in(data.frame, False, options.polygons, simplify))
    return replace(inputs, data_lines=lines, classes=_class_codes(data.layer, inputs.map_layer))


def _check_options(options: ReadOptions, pose: str, max_shift: float | None) -> None:
    for name, value, choices in (("pose", pose, POSES), ("polygons", options.polygons, POLYGONS)):
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    check_length(max_shift, "max_shift", zero=True)
    check_length(options.simplify, "simplify", zero=True)


def _in_one_plane(
    data: OpenData,
    region: Region,
    layer: Layer,
    options: ReadOptions,
    max_shift: float | None,
    traced: list[TracedMap],
) -> Inputs:
    """The inputs with the map in the data's plane. It is added to `traced`, unless one of those serves."""
    max_shift = data.shift(max_shift)
    reach = data.steps(max_shift)
    _check_both_placed(data.chart.crs, layer.crs)
    frame = replace(data.frame, map=vector_chart(layer.corners, layer.crs, data.chart.grid))
    if (earlier := next((each for each in traced if each.serves(frame, region)), None)) is not None:
        lines = earlier.moved_to(frame)
    else:
        tracing = tracing_in(frame, data.raster is not None, options.polygons, options.simplify)
        lines = linework_of(layer, frame.map, tracing, region)
        traced.append(TracedMap(lines, frame, region))
    box = box_around(lines.segments)
    if not touching(box, widened(data.box, reach)):
        raise far_apart(region, layer.name, layer.corners, layer.crs)
    if data.raster is not None:
        _check_overlap(data.raster, box, reach, region, layer)
    return Inputs(data.raster, data.layer, None, layer, lines, frame, max_shift, reach)


def _in_two_planes(data: OpenData, layer: Layer, options: ReadOptions, max_shift: float | None) -> Inputs:
    given = None if options.ties is None else read_ties(options.ties)
    chart = vector_chart(layer.corners, layer.crs)
    frame = Frame(data.chart, chart, "m" if layer.crs else "units", shared=False)
    lines = linework_of(layer, chart, tracing_in(frame, False, options.polygons, options.simplify))
    if given is None:
        notes = () if max_shift in (None, np.inf) else ('max_shift has no effect with pose="any".',)
        return Inputs(data.raster, data.layer, None, layer, lines, frame, np.inf, np.inf, notes=notes)

    raster = data.raster
    on_data = (
        given.on_image(raster.georeferencing, raster.shape) if raster else data.chart.to_work(given.data)
    )
    ties = np.stack([on_data, chart.to_work(given.on_map(layer.crs))], axis=1)
    if not np.isfinite(ties).all() or not touching(box_around(ties[:, 1]), box_around(lines.segments)):
        raise NoOverlapError(
            f"The tie points ({describe_box(box_around(given.map), given.crs)}) do not lie on the map "
            f"({describe_box(box_around(layer.corners), layer.crs)}). Are they in its CRS, with x before y?"
        )
    if max_shift is None:
        spread = np.sqrt(ties.var(axis=0).sum(axis=1))
        pixel = spread[1] / spread[0] if raster else 0
        max_shift = default_shift("px" if raster and not layer.crs else frame.unit, pixel)
    return Inputs(raster, data.layer, None, layer, lines, frame, float(max_shift), float(max_shift), ties)


def _check_both_placed(data_crs: str | None, map_crs: str | None) -> None:
    if (data_crs is None) != (map_crs is None):
        placed, lacking = ("map", "data") if data_crs is None else ("data", "map")
        raise CRSError(
            f"The {placed} has a CRS and the {lacking} has none. Give it with {lacking}_crs= "
            f'(--{lacking}-crs), give tie points (--ties), or use pose="any" (--pose any).'
        )


def _check_overlap(raster: "Raster", box: Floats, reach: float, region: Region, layer: Layer) -> None:
    """Refuse an image and a map that only graze each other, and are too large for a shift to change that."""
    from ..io.rasters import read_power

    low, high = np.maximum(box[:2], 0), np.minimum(box[2:], region.box[2:])
    stretch = np.minimum(box[2:] - box[:2], region.box[2:])
    if not ((high - low < _THINNEST_OVERLAP) & (stretch > 2 * (reach + _THINNEST_OVERLAP))).any():
        return
    (column0, row0), (column1, row1) = low.round().astype(int), np.maximum(low, high).round().astype(int)
    strip = read_power(raster, (row0, row1, column0, column1))
    raise NoOverlapError(
        f"The image and the map overlap too little: by {column1 - column0} x {row1 - row0} pixels, "
        f"{np.isfinite(strip).sum() / max(strip.size, 1):.0%} of them valid. The image covers "
        f"{region.describe(layer.crs)}; the map covers {describe_box(box_around(layer.corners), layer.crs)}."
    )


def _class_codes(data: Layer, reference: Layer) -> tuple[Ints, Ints] | None:
    if data.classes is None and reference.classes is None:
        return None
    if data.classes is None or reference.classes is None:
        raise InputError("data_class_field needs class_field, the map's attribute to compare it with.")
    names = pandas.concat([data.classes, reference.classes]).astype("string").str.strip().str.casefold()
    codes = pandas.factorize(names.replace("", None), sort=True)[0]
    return codes[: len(data)], codes[len(data) :]


def _with_notes(inputs: Inputs, general: list[str]) -> Inputs:
    notes = [*general, *inputs.map_layer.notes, *inputs.notes]
    for layer, lines in ((inputs.data_layer, inputs.data_lines), (inputs.map_layer, inputs.map_lines)):
        if layer is not None and lines is not None:
            notes += tracing_notes(layer, lines)
    source, target = inputs.frame.map.crs, inputs.frame.data.crs
    if inputs.frame.shared and source and target:
        place = inputs.frame.work_to_map(inputs.map_lines.segments[0, 0])
        notes += describe_reprojection(place, source, target)
    return replace(inputs, notes=tuple(dict.fromkeys(notes)))
