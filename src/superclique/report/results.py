"""`write_results`: everything that a match leaves in its folder."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, UnreadableError
from ..io.companions import files_of
from ..io.geopackage import write_geopackage
from ..io.paths import PathLike, as_path, check_vector_path
from ..io.spreadsheet import write_csv
from ..io.staging import check_output, whole_folder
from ..io.text import printable
from ..maps.view import view_of
from ..plot.backdrop import read_backdrop
from ..plot.captions import captions_of
from ..plot.overlay import draw_overlay
from ..progress import Progress, silent
from .html import render_report
from .layers import layers_of
from .listing import list_changes

if TYPE_CHECKING:
    from ..maps.result import MatchResult

BY_IMAGE = "by-image"
NAMES = (
    "report.html",
    "overlay.png",
    "result.gpkg",
    "matches.csv",
    "transform.json",
    "corrected.vrt",
    "corrected.points",
    "corrected.tif",
    BY_IMAGE,
    "summary.json",  # the last to arrive, so it marks a complete result
)
_STAGE = "writing results"
_DECIMALS = 5  # in matches.csv


def check_results_folder(folder: PathLike, *, overwrite: bool, inputs: Iterable[PathLike]) -> None:
    """Raise now what `write_results` would raise after a long match."""
    folder, inputs = as_path(folder, "The output"), list(inputs)
    check_vector_path(folder / "result.gpkg")
    for name in NAMES:
        check_output(folder / name, overwrite=overwrite, inputs=inputs)


def write_results(
    result: "MatchResult",
    folder: PathLike,
    *,
    overwrite: bool = False,
    resample: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Write a result's files into a folder, all of them or none, and return their paths.

    Every result has `report.html`, `overlay.png`, `result.gpkg`, `matches.csv` and `summary.json`. A
    registered one adds `transform.json`, and for an image `corrected.vrt` and `corrected.points`; with
    `resample`, also `corrected.tif`. Of several images, each has its own under `by-image/`.

    Parameters
    ----------
    result : MatchResult
    folder : path
    overwrite : bool
        Whether earlier results may be replaced. A `result.gpkg` that has been edited is kept beside them.
    resample : bool
        Also write the image resampled onto the map.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.

    Returns
    -------
    list of pathlib.Path

    Raises
    ------
    OutputError
        If the folder holds earlier results and `overwrite` is not set, a file would replace an input or is
        open in a GIS, or the disk is full. Earlier results are then as they were.
    """
    if resample and result.raster is None:
        raise InputError("Only an image can be resampled. Move lines onto the map with `superclique apply`.")
    folder = as_path(folder, "The output")
    check_vector_path(folder / "result.gpkg")
    progress = progress or silent
    progress("judging changes", 0, 1)
    summary = result.summary()
    with whole_folder(folder, NAMES, overwrite=overwrite, inputs=_input_files(summary)) as stage:
        _write_pictures(result, summary, stage, progress)
        progress(_STAGE, 0, 2)
        write_geopackage(stage / "result.gpkg", layers_of(result))
        progress(_STAGE, 1, 2)
        _write_scene(result, stage, resample and not result.scenes, progress)
        for number, (scene, described) in enumerate(zip(result.scenes, summary["scenes"], strict=True), 1):
            own = stage / BY_IMAGE / f"{number}-{printable(Path(described['data']['name']).stem)}"
            own.mkdir(parents=True)
            _write_scene(scene, own, resample, progress)
        (stage / "summary.json").write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
        return [folder / name for name in NAMES if (stage / name).exists()]


def _write_pictures(result: "MatchResult", summary: dict[str, Any], folder: Path, progress: Progress) -> None:
    view = view_of(result)
    backdrop = read_backdrop(view.raster, progress) if view.raster else None
    # Speckle hardly compresses, so the quickest level loses little.
    draw_overlay(view, captions_of(summary), backdrop).save(folder / "overlay.png", compress_level=1)
    page = render_report(summary, view, list_changes(result, view), backdrop, progress)
    (folder / "report.html").write_text(page, "utf-8", "replace")


def _write_scene(result: "MatchResult", folder: Path, resample: bool, progress: Progress) -> None:
    """The pairs of one scene, and its correction if it has one."""
    measures = result.pairs.columns.drop(["data_id", "map_id"])
    write_csv(result.pairs.round(dict.fromkeys(measures, _DECIMALS)), folder / "matches.csv")
    if result.verdict != "registered":
        return
    result.transform.save(folder / "transform.json")
    if result.raster is not None:
        from ..io.vrt import is_in_files
        from ..maps import corrected

        try:
            corrected.write_points(result.raster, result.transform, folder / "corrected.points")
            if is_in_files(result.raster.stored):
                corrected.write_vrt(result.raster, result.transform, folder / "corrected.vrt")
        except UnreadableError as error:  # the match itself no longer needs its file
            warnings.warn(f"There is no corrected.vrt or corrected.points: {error}", stacklevel=3)
        if resample:
            corrected.write_geotiff(result.raster, result.transform, folder / "corrected.tif", progress)


def _input_files(summary: dict[str, Any]) -> list[PathLike]:
    sources = [summary["map"], *(scene["data"] for scene in [summary, *summary["scenes"]])]
    paths = [source["path"] for source in sources] + [
        summary["settings"].get(name) for name in ("mask", "ties")
    ]
    return [
        file
        for path in dict.fromkeys(p for p in paths if isinstance(p, str | os.PathLike))
        for file in files_of(path)
    ]
