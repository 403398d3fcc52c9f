"""`extract_lines`: an image's lines as a table of geometries."""

import os
from concurrent.futures import Executor
from typing import Any

import geopandas
import numpy as np
import shapely

from ..io.options import Bands
from ..io.rasters import Raster, open_raster
from ..progress import Progress
from ..radar.extraction import extract
from ..radar.lines import FALSE_SHARE, TILE, Extraction
from ..radar.sections import KINDS


def extract_lines(
    image: str | os.PathLike[str],
    *,
    band: Bands | None = None,
    scale: str | None = None,
    mask: str | os.PathLike[str] | None = None,
    crs: Any = None,
    georeferencing: str | None = None,
    false_share: float = FALSE_SHARE,
    multilook: int | None = None,
    tile: int = TILE,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> geopandas.GeoDataFrame:
    """Find the straight lines in a radar image, to a fraction of a pixel.

    Returns two-point LineStrings in the image's own coordinates, with these columns:

    - `kind`: "ridge" (bright, such as a hedge) and "valley" (dark, such as a canal) are centre lines;
      a "step" is the border between two tones.
    - `contrast`: in decibels, of a ridge or valley against its flanks, or between a step's two sides.
    - `significance`: in standard deviations of the noise that was measured in the image.

    `attrs` holds the measured `looks`, and `notes` on how the file was read.

    `band`, `scale`, `mask`, `crs` and `georeferencing` say how to read the image, as for `match`.
    `false_share` bounds the share of the lines of each kind that speckle could explain; lower it for
    fewer, surer lines. Fine images are first averaged in squares of `multilook` pixels a side, by default
    of the size that suits their lines, and a hedge with a shadow is one ridge at its foot.
    Windows of `tile` pixels a side run on `executor`, by default local threads, and
    `progress(stage, done, total)` is called after each.
    """
    raster = open_raster(image, band=band, scale=scale, mask=mask, crs=crs, georeferencing=georeferencing)
    found = extract(
        raster, false_share=false_share, multilook=multilook, tile=tile, executor=executor, progress=progress
    )
    return lines_frame(raster, found)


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
