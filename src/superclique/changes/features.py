"""The table of the map's features: what became of each."""

import numpy as np
import pandas

from ..arrays import Floats
from .findings import Findings


def feature_table(found: Findings, ids: pandas.Index, length: Floats) -> pandas.DataFrame:
    """A row for each feature of the map. See docs/changes.md."""
    status = found.status
    columns = {
        "status": status,
        "p_missing": np.where(status != "unobserved", found.p_missing, np.nan),
        "length": np.where(length > 0, length, np.nan),
        "observed": found.observed,
        "seen": found.seen.merged().total(len(ids)),
        "intervals": found.seen.text(len(ids)),
    }
    measures = {"offset": np.where(found.matched, found.offset, np.nan), **found.more}
    return pandas.DataFrame(columns | measures, ids)
