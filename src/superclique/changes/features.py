"""The table of the map's features: what became of each."""

from collections.abc import Sequence

import numpy as np
import pandas

from ..maps.placement import Placement
from .findings import Findings
from .paired import paired_findings


def feature_table(scenes: Sequence[Placement]) -> pandas.DataFrame:
    """A row for each feature of the map, from the scenes that registered. See docs/changes.md."""
    registered = [scene for scene in scenes if scene.registration.verdict == "registered"]
    inputs = (registered or scenes)[0].inputs
    ids = inputs.map_layer.ids
    length = inputs.map_lines.feature_lengths(len(ids)) * inputs.frame.scale
    if not registered:
        found = Findings.nothing(len(ids))
    elif inputs.raster is None:
        found = paired_findings(registered[0], length)
    else:
        from .presence import pixel_findings

        found = pixel_findings(registered)
    status = found.status
    known = status != "unobserved"
    columns = {
        "status": status,
        "p_missing": np.where(known, found.p_missing, np.nan),
        "length": np.where(length > 0, length, np.nan),
        "observed": found.observed,
        "seen": found.seen.merged().total(len(ids)),
        "intervals": found.seen.text(len(ids)),
    }
    measures = {"offset": np.where(found.matched, found.offset, np.nan), **found.more}
    return pandas.DataFrame(columns | measures, ids)
