"""`extract_lines`: an image's lines as a table of geometries."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ..io.crs import reprojected
from ..io.options import Bands, ImageOptions
from ..io.paths import PathLike
from ..io.rasters import Raster, open_rasters
from ..progress import Progress
from ..radar.extraction import extract
from ..radar.lines import FALSE_SHARE, TILE, Extraction
from ..radar.sections import KINDS


def extract_lines(
    image: Any,
    *,
    false_share: float = FALSE_SHARE,
    multilook: int | None = None,
    tile: int = TILE,
    executor: Executor | None = None,
    progress: Progress | None = None,
    dates: Any = None,
    band: Bands | None = None,
    scale: str | None = None,
    mask: PathLike | None = None,
    crs: Any = None,
    georeferencing: str | None = None,
    transform: Any = None,
    remote: bool = False,
) -> geopandas.GeoDataFrame:
    """Find the straight lines in a radar image, to a fraction of a pixel.

    Parameters
    ----------
    image : path, array, rasterio dataset or xarray.DataArray
        An image or a product. If it has several dates, the lines of each are found on their own.
    false_share : float
        A bound on the share of the lines of each kind that speckle could explain. Lower it for fewer,
        surer lines.
    multilook : int, optional
        Fine images are first averaged in squares of this side, by default of the size that suits their
        lines. A hedge with a shadow is then one ridge at its foot.
    tile : int
        The side of the windows in which the image is read, in pixels.
    executor : concurrent.futures.Executor, optional
        Runs the windows. By default, local threads do.
    progress : callable, optional
        Called as ``progress(stage, done, total)`` after each.

    Returns
    -------
    geopandas.GeoDataFrame
        Two-point LineStrings in the image's own coordinates. `attrs` holds the measured `looks`, and
        `notes` on how the image was read. The columns are:

        - `kind`: "ridge" (bright, such as a hedge) and "valley" (dark, such as a canal) are centre lines;
          a "step" is the border between two tones.
        - `contrast`: in decibels, of a ridge or valley against its flanks, or between a step's two sides.
        - `significance`: in standard deviations of the noise that was measured in the image.
        - `date`, if there are several.

    Other Parameters
    ----------------
    dates, band, scale, mask, georeferencing, transform, remote
        How to read the image, as for `match`.
    crs : CRS, optional
        The image's CRS, where it declares none or a wrong one.

    Examples
    --------
    >>> import numpy as np, superclique
    >>> power = np.random.default_rng(0).gamma(16, 0.1 / 16, (100, 100))
    >>> power[50, 10:90] *= 4
    >>> superclique.extract_lines(power).centroid.y.round(1).tolist()
    [50.5]
    """
    options = ImageOptions.among(locals())
    rasters = open_rasters([image], options)
    find = partial(extract, false_share=false_share, multilook=multilook, tile=tile, executor=executor)
    frames = [lines_frame(raster, find(raster, progress=progress)) for raster in rasters]
    if len(frames) == 1:
        return frames[0]
    dated = [
        frame.assign(date=raster.time).set_geometry(reprojected(frame.geometry, rasters[0].crs))
        for frame, raster in zip(frames, rasters, strict=True)
    ]
    lines = pandas.concat(dated, ignore_index=True)
    notes = dict.fromkeys(note for raster in rasters for note in raster.notes)
    lines.attrs = {
        "looks": float(np.median([frame.attrs["looks"] for frame in frames])),
        "notes": list(notes),
    }
    return lines


def lines_frame(raster: Raster, found: Extraction) -> geopandas.GeoDataFrame:
    """Extracted lines as `extract_lines` returns them."""
    columns = {
        "kind": np.array(KINDS, object)[found.kind],
        "contrast": found.contrast,
        "significance": found.significance,
    }
    geometry = shapely.linestrings(raster.to_coordinates(found.segments))
    frame = geopandas.GeoDataFrame(columns, geometry=geometry, crs=raster.crs)
    frame.attrs = {"looks": found.speckle.looks, "notes": list(raster.notes)}
    return frame
