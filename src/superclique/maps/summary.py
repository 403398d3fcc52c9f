"""A result as plain values, which is also the content of `summary.json`."""

import platform
import sys
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas

from .. import __version__
from ..arrays import Floats, bounds
from ..changes.editing.chainage import segments_of
from ..io.crs import system
from ..plot.palette import STATUSES
from ..plot.view import touching
from ..segments.geometry import middles, steps
from .edition import tolerance_of
from .measures import Accuracy, Shift
from .outcome import Outcome
from .scenes import LineData
from .view import gaps_of, judged_parts

FORMAT, VERSION = "superclique-summary", 2  # as docs/outputs.md defines them
AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)

_LIBRARIES = ("numpy", "numba", "shapely", "pyproj", "geopandas")


def overview(result: Outcome, decisions: pandas.DataFrame) -> dict[str, Any]:
    """The summary, but for what `counted` adds, so that no image's lines are extracted or paired.

    Strict JSON can hold its values: what is unknown is None, and an infinite setting is "inf".
    """
    layer, libraries = result.inputs.map_layer, {name: sys.modules.get(name) for name in _LIBRARIES}
    summary = {
        "format": FORMAT,
        "version": VERSION,
        **_scene(result),
        "map": {
            "name": Path(layer.name).name,
            "path": _path(layer.name),
            "crs": _crs(layer.crs),
            "features": len(layer),
            "on_data": _on_data(result),
        },
        **_totals(result),
        "decisions": _decisions(decisions),
        "scenes": [_scene(scene) for scene in result.scenes],
        "notes": list(dict.fromkeys(note for scene in result.scenes or [result] for note in scene.notes)),
        "settings": result.settings,
        "versions": {"superclique": __version__, "python": platform.python_version()}
        | {name: module.__version__ for name, module in libraries.items() if module},
    }
    # The advice on a match that did not register goes by the lines that were found.
    return _plain(summary if result.verdict == "registered" else counted(summary, result))


def counted(described: dict[str, Any], result: Outcome) -> dict[str, Any]:
    """A summary, or one of its `scenes`, with the number of its pairs, and an image's looks and lines."""
    data, found = result.scene.data, {}
    if not isinstance(data, LineData):
        found = {"looks": _plain(round(data.extraction.speckle.looks, 1)), "lines": len(data.lines)}
    return described | {"pairs": len(result.pairs), "data": described["data"] | found}


def passing(result: Outcome, scene: AnyOutcome) -> AnyOutcome:
    """One of a result's `scenes` as a copy, so that the lines and pairs of a long series do not pile up."""
    if scene.scene is result.scene:
        return scene
    return replace(scene, scene=replace(scene.scene, data=copy(scene.scene.data)))


def _scene(result: Outcome) -> dict[str, Any]:
    """What belongs to one image, or one set of lines."""
    registered, coverage = result.verdict == "registered", result.covered
    return {
        "verdict": result.verdict,
        "reason": result.reason,
        "evidence": result.evidence,
        "unit": result.inputs.frame.unit,
        "pose": _pose(result.shift) if registered else None,
        "viewing": vars(result.viewing) if np.isfinite(result.viewing.incidence) else None,
        "accuracy": _accuracy(result.accuracy) if registered else None,
        "coverage": coverage.share if coverage else None,
        "rivals": [_pose(rival.shift) | {"evidence": rival.evidence} for rival in result.rivals],
        "pairs": None,
        "data": _data(result),
    }


def _pose(shift: Shift) -> dict[str, Any]:
    movement = {"shift": [shift.x, shift.y] if np.isfinite(shift.distance) else None, "bend": shift.bend}
    return movement | {"rotation": shift.rotation, "scale": shift.scale, "mirrored": shift.mirrored}


def _accuracy(accuracy: Accuracy) -> dict[str, Any]:
    names = ("rmse", "ce90", "bias", "rmse_pixels", "ce90_pixels", "bias_pixels")
    return {name: getattr(accuracy, name) for name in names}


def _data(result: Outcome) -> dict[str, Any]:
    data = result.scene.data
    details: dict[str, Any]
    if isinstance(data, LineData):
        name, details = data.layer.name, {"features": len(data.layer)}
    else:
        raster = data.raster
        name, (rows, columns) = raster.path, raster.shape
        details = {"columns": columns, "rows": rows, "bands": raster.bands, "scale": raster.scale}
        details |= {"date": raster.time and raster.time.isoformat(), "looks": None, "lines": None}
    return {
        "name": Path(name).name,
        "path": _path(name),
        "crs": _crs(result.inputs.frame.data.crs),
        **details,
    }


def _totals(result: Outcome) -> dict[str, Any]:
    """Features and lengths for each status. A border that features share counts once."""
    if result.verdict != "registered":
        return dict.fromkeys(("counts", "lengths", "kilometres", "totals", "tolerance"))
    frame = result.inputs.frame

    def on_ground(segments: Floats) -> Floats:
        return np.hypot(*(frame.ground @ steps(segments).T))

    segment, shares, codes = judged_parts(result)
    length = on_ground(result.inputs.map_lines.segments)[segment] * (shares[:, 1] - shares[:, 0])
    summed = np.bincount(codes, length, len(STATUSES))
    lengths = dict(zip(STATUSES, summed, strict=True))
    stretches = {"new": result.new, "gap": gaps_of(result), "gone": result.gone}
    for name, table in stretches.items():
        segments = frame.map_to_work(segments_of(table.geometry.to_numpy())[0])
        is_repeated = pandas.Index(middles(segments).round(4) @ [1, 1j]).duplicated()
        lengths[name] = on_ground(segments[~is_repeated]).sum()
    counts = result.features["status"].value_counts()
    return {
        "counts": {status: counts.get(status, 0) for status in STATUSES}
        | {name: len(table) for name, table in stretches.items()},
        "lengths": lengths,
        "kilometres": {status: lengths[status] / 1000 for status in lengths} if frame.unit == "m" else None,
        "totals": result.totals().iloc[0].to_dict(),
        "tolerance": tolerance_of(result),
    }


def _on_data(result: Outcome) -> int | None:
    """How many of the map's segments lie within the data's extent as it was given, if that is known."""
    if not result.inputs.frame.shared:
        return None
    box = np.array([(0, 0), result.raster.shape[::-1]] if result.raster else bounds(result.segments))
    return int(touching(result.inputs.map_lines.segments, box).sum())


def _decisions(decisions: pandas.DataFrame) -> list[dict[str, Any]]:
    table = pandas.DataFrame(decisions).drop(columns="geometry")
    return table.assign(decided=table["decided"].dt.strftime("%Y-%m-%d")).to_dict("records")


def _path(source: str) -> str | None:
    """None for an input that was no file."""
    return str(Path(source).absolute()) if Path(source).exists() else None


def _crs(wkt: str | None) -> str | None:
    if wkt is None:
        return None
    code = system(wkt).to_json_dict().get("id")  # looking it up in the database would be slow
    return f"{code['authority']}:{code['code']}" if code else system(wkt).name


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return None if np.isnan(value) else str(value) if np.isinf(value) else value
    return value
