"""`write_results`: everything that a match leaves in its folder."""

import json
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..changes.editing.carrying import OneWay
from ..errors import InputError, UnreadableError
from ..io.companions import files_of
from ..io.geopackage import write_geopackage
from ..io.paths import PathLike, as_path
from ..io.spreadsheet import write_csv
from ..io.staging import check_output, whole_folder
from ..io.text import printable
from ..maps.summary import counted, passing
from ..maps.view import view_of
from ..plot.backdrop import read_backdrop
from ..plot.captions import captions_of, date_texts
from ..plot.overlay import draw_overlay
from ..progress import Progress, silent
from .extras import Extras, totals_of
from .html import render_report
from .layers import layers_of
from .private import public, sources_in

if TYPE_CHECKING:
    from ..maps.result import MatchResult

BY_IMAGE = "by-image"
NAMES = (
    "report.html",
    "overlay.png",
    "result.gpkg",
    "matches.csv",
    "totals.csv",
    "timeline.csv",
    "transform.json",
    "corrected.vrt",
    "corrected.points",
    "corrected.tif",
    BY_IMAGE,
    "summary.json",  # the last to arrive, so it marks a complete result
)
_STAGE = "writing results"
_DECIMALS = 5  # in matches.csv: enough for a centimetre of a feature that is a kilometre long


def check_results_folder(folder: PathLike, *, overwrite: bool, inputs: Iterable[PathLike]) -> None:
    """Raise now what `write_results` would raise after a long match."""
    folder, inputs = as_path(folder, "The output"), list(inputs)
    for name in NAMES:
        check_output(folder / name, overwrite=overwrite, inputs=inputs)


def write_results(
    result: "MatchResult",
    folder: PathLike,
    *,
    overwrite: bool = False,
    resample: bool = False,
    pair_each: bool = False,
    zones: Any = None,
    zone_field: str | None = None,
    period: str | None = None,
    show: str | Sequence[str] = (),
    carry: str | Sequence[str] = (),
    carry_one_way: str | Sequence[OneWay] = (),
    progress: Progress | None = None,
) -> list[Path]:
    """Write a result's files into a folder, all of them or none, and return their paths.

    Every result has `report.html`, `overlay.png`, `result.gpkg`, `matches.csv` and `summary.json`. A
    registered one adds `totals.csv` and `transform.json`, and for an image `corrected.vrt` and
    `corrected.points`. A series adds `timeline.csv`, and each image's own files under `by-image/`.

    Parameters
    ----------
    result : MatchResult
    folder : path
    overwrite : bool
        Whether earlier results may be replaced. A `result.gpkg` that has been edited is kept beside them.
    resample : bool
        Also write the image resampled onto the map.
    pair_each : bool
        Whether every image of a series gets its own `matches.csv`, and not only the one that the other
        files show. Extracting and pairing the lines of each takes longer than all else.
    zones : path or GeoDataFrame, optional
        Polygons to give totals for.
    zone_field : str, optional
        The attribute that names them.
    period : {"month", "quarter", "year"}, optional
        Also give the totals of each such period.
    show : str or a sequence of them
        The map's attributes that the report may show. By default it holds only ids.
    carry, carry_one_way : str or a sequence of them
        Attributes of line data to carry to the map's features; see `MatchResult.carried`.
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

    Examples
    --------
    >>> import superclique
    >>> lines = superclique.simulate_fields(300)
    >>> result = superclique.match(lines + [40, -25], lines)
    >>> "report.html" in [path.name for path in superclique.write_results(result, "results")]
    True
    """
    if resample and result.raster is None:
        raise InputError("Only an image can be resampled. Move lines onto the map with `superclique apply`.")
    folder = as_path(folder, "The output")
    progress = progress or silent
    progress("judging changes", 0, 1)
    extras = Extras.of(zones, zone_field, period, show, carry, carry_one_way)
    if extras.show or extras.carried:
        extras.check_fields(result.reference.columns, None if result.raster else result.lines.columns)
    result.evaluate()  # which pairs first, while the survey holds no memory yet
    summary, totals = result.summary(), totals_of(result, extras)
    inputs = [file for source in sources_in(summary) + extras.files for file in files_of(source)]
    with whole_folder(folder, NAMES, overwrite=overwrite, inputs=inputs) as stage:
        _write_pictures(result, public(summary), extras, totals, stage, progress)
        _write_changes(result, totals, stage)
        progress(_STAGE, 0, 2)
        write_geopackage(stage / "result.gpkg", layers_of(result, extras, totals))
        progress(_STAGE, 1, 2)
        _write_pairs(result, stage)
        _write_correction(result, stage, resample and not result.scenes, progress)
        for number, (scene, described) in enumerate(zip(result.scenes, summary["scenes"], strict=True)):
            progress("writing each image's files", number, len(result.scenes))
            own = stage / BY_IMAGE / f"{number + 1}-{printable(Path(described['data']['name']).stem)}"
            own.mkdir(parents=True)
            _write_correction(scene, own, resample, progress)
            if pair_each or scene.scene is result.scene:
                _write_pairs(scene := passing(result, scene), own)
                summary["scenes"][number] = counted(described, scene)
        (stage / "summary.json").write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
        return [folder / name for name in NAMES if (stage / name).exists()]


def _write_pictures(
    result: "MatchResult",
    summary: dict[str, Any],
    extras: Extras,
    totals: pd.DataFrame,
    folder: Path,
    progress: Progress,
) -> None:
    view = view_of(result)
    backdrop = read_backdrop(view.raster, view.passes, progress) if view.raster else None
    overlay = draw_overlay(view, captions_of(summary), backdrop)
    with ThreadPoolExecutor(1) as meanwhile:
        # Speckle hardly compresses, so the quickest level loses little.
        saved = meanwhile.submit(overlay.copy().save, folder / "overlay.png", compress_level=1)
        page = render_report(result, summary, view, (backdrop, overlay), extras, totals, progress)
        saved.result()
    (folder / "report.html").write_text(page, "utf-8", "replace")


def _write_changes(result: "MatchResult", totals: pd.DataFrame, folder: Path) -> None:
    """The totals, and for a series each feature's evidence by date."""
    if result.verdict == "registered":
        write_csv(totals.drop(columns="row").round(2), folder / "totals.csv")
    if len((timeline := result.timeline).columns) > 1:
        table = timeline.round(2).set_axis(date_texts(timeline.columns), axis=1).rename_axis("map_id")
        write_csv(table.reset_index(), folder / "timeline.csv")


def _write_pairs(result: "MatchResult", folder: Path) -> None:
    measures = result.pairs.columns.drop(["data_id", "map_id"])
    write_csv(result.pairs.round(dict.fromkeys(measures, _DECIMALS)), folder / "matches.csv")


def _write_correction(result: "MatchResult", folder: Path, resample: bool, progress: Progress) -> None:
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
