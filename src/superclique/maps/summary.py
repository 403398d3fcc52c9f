"""A result as plain values, which is also the content of `summary.json`."""

import platform
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..arrays import Floats
from ..io.crs import system
from ..plot.palette import STATUSES
from ..segments.geometry import steps
from .measures import Accuracy, Shift
from .outcome import Outcome
from .view import new_segments, segment_statuses

FORMAT, VERSION = "superclique-summary", 1
_LIBRARIES = ("numpy", "numba", "shapely", "pyproj", "geopandas")


def summarise(result: Outcome) -> dict[str, Any]:
    """Values that strict JSON can hold: what is unknown is None, and an infinite setting is "inf"."""
    layer, libraries = result.inputs.map_layer, {name: sys.modules.get(name) for name in _LIBRARIES}
    summary = {
        "format": FORMAT,
        "version": VERSION,
        **_scene(result),
        "map": {
            "name": _name(layer.name),
            "path": _path(layer.name),
            "crs": _crs(layer.crs),
            "features": len(layer),
        },
        **_totals(result),
        "scenes": [_scene(scene) for scene in result.scenes],
        "notes": list(dict.fromkeys(note for scene in result.scenes or [result] for note in scene.notes)),
        "settings": result.settings,
        "versions": {"superclique": __version__, "python": platform.python_version()}
        | {name: module.__version__ for name, module in libraries.items() if module},
    }
    return _plain(summary)


def _scene(result: Outcome) -> dict[str, Any]:
    """What belongs to one image, or one set of lines."""
    registered, coverage = result.verdict == "registered", result.covered
    return {
        "verdict": result.verdict,
        "reason": result.reason,
        "evidence": result.evidence,
        "unit": result.inputs.frame.unit,
        "pose": _pose(result.shift) if registered else None,
        "accuracy": _accuracy(result.accuracy) if registered else None,
        "coverage": coverage.share if coverage else None,
        "rivals": [_pose(rival.shift) | {"evidence": rival.evidence} for rival in result.rivals],
        "pairs": len(result.pairs),
        "data": _data(result),
    }


def _pose(shift: Shift) -> dict[str, Any]:
    movement = {"shift": [shift.x, shift.y] if np.isfinite(shift.distance) else None, "bend": shift.bend}
    return movement | {"rotation": shift.rotation, "scale": shift.scale, "mirrored": shift.mirrored}


def _accuracy(accuracy: Accuracy) -> dict[str, Any]:
    names = ("rmse", "ce90", "bias", "rmse_pixels", "ce90_pixels", "bias_pixels")
    return {name: getattr(accuracy, name) for name in names}


def _data(result: Outcome) -> dict[str, Any]:
    raster, layer, extraction = result.raster, result.inputs.data_layer, result.placement.extraction
    details: dict[str, Any]
    if layer is not None:
        name, details = layer.name, {"features": len(layer)}
    else:
        assert raster is not None and extraction is not None
        name, (rows, columns) = raster.path, raster.shape
        details = {"columns": columns, "rows": rows, "bands": raster.bands, "scale": raster.scale}
        details |= {"looks": round(extraction.speckle.looks, 1), "lines": len(result.segments)}
    return {"name": _name(name), "path": _path(name), "crs": _crs(result.inputs.frame.data.crs), **details}


def _totals(result: Outcome) -> dict[str, Any]:
    """Features and lengths for each status. A border that features share counts once."""
    if result.verdict != "registered":
        return {"counts": None, "lengths": None, "kilometres": None, "totals": None}
    frame = result.inputs.frame

    def on_ground(segments: Floats) -> Floats:
        return np.hypot(*(frame.ground @ steps(segments).T))

    summed = np.bincount(segment_statuses(result), on_ground(result.inputs.map_lines.segments), len(STATUSES))
    lengths = dict(zip(STATUSES, summed, strict=True)) | {"new": on_ground(new_segments(result)[0]).sum()}
    lengths["gone"] = result.gone["length"].sum()
    counts = result.features["status"].value_counts()
    return {
        "counts": {status: counts.get(status, 0) for status in STATUSES}
        | {"new": len(result.new), "gone": len(result.gone)},
        "lengths": lengths,
        "kilometres": {status: lengths[status] / 1000 for status in lengths} if frame.unit == "m" else None,
        "totals": result.totals().iloc[0].to_dict(),
    }


def _name(source: str) -> str:
    return Path(source).name


def _path(source: str) -> str | None:
    """None for an input that was no file."""
    return str(Path(source).absolute()) if Path(source).exists() else None


def _crs(wkt: str | None) -> str | None:
    if wkt is None:
        return None
    description = system(wkt).to_json_dict()  # looking a code up in the database would be slow
    code = description.get("id")
    return f"{code['authority']}:{code['code']}" if code else description["name"]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return None if np.isnan(value) else str(value) if np.isinf(value) else value
    return value
