"""The table of new lines."""

from dataclasses import replace
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ...io.frame import Frame
from ...segments.curves import Curves
from ..gone import date_columns

# The least probability of a line in `new`. The best threshold is half of the F1 that it gives, which in towns
# and single images is 0.5 to 0.7. Where more is found, few lines are in such doubt.
LISTED = 0.3
COUNTED = 0.02  # the least probability of a line that counts towards the totals. A judgement


def new_table(
    curves: Curves, columns: dict[str, Any], frame: Frame, crs: str | None
) -> geopandas.GeoDataFrame:
    """Curves in the map's coordinates, with their `probability`, their `length` and the other columns."""
    length = replace(curves, xy=curves.xy @ frame.ground.T).lengths
    shapes = shapely.linestrings(frame.work_to_map(curves.xy), indices=curves.of_vertex)
    table = {"probability": columns["probability"], "length": length} | columns
    return geopandas.GeoDataFrame(table, geometry=shapes, crs=crs)


def undated(count: int, times: pandas.Index) -> dict[str, pandas.Index]:
    """The columns `date`, `after` and `by` of lines that were there from the start."""
    return date_columns(np.ones((count, 1)), times[:1])
