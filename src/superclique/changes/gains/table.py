"""The table of new lines."""

import geopandas
import numpy as np
import pandas
import shapely

from ...arrays import Floats, Ints, totals
from ...io.frame import Frame
from ...segments.geometry import lengths
from ..gone import date_columns

LISTED = 0.35
"""The least probability of a line in `new`."""
COUNTED = 0.02
"""The least probability of a line that counts towards the totals."""


def new_table(
    segments: Floats, row: Ints, columns: dict[str, np.ndarray], frame: Frame, crs: str | None
) -> geopandas.GeoDataFrame:
    """Lines in the map's coordinates with their `length`. Segment k is part of line `row[k]`, ascending."""
    count = len(columns["probability"])
    length = totals(row, lengths(segments @ frame.ground.T), count)
    shapes = shapely.linestrings(frame.work_to_map(segments)) if count else np.empty(0, object)
    if len(shapes) > count:
        shapes = shapely.line_merge(shapely.multilinestrings(shapes, indices=row), directed=True)
    table = {"probability": columns["probability"], "length": length} | columns
    return geopandas.GeoDataFrame(table, geometry=shapes, crs=crs)


def undated(count: int, times: pandas.Index) -> dict[str, pandas.Index]:
    """The columns `date`, `after` and `by` of lines that were there from the start."""
    return date_columns(np.ones((count, 1)), times[:1])
