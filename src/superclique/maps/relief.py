"""The user's elevation model, as the relief of each scene's map."""

from collections.abc import Sequence

import numpy as np

from ..io.frame import Frame
from ..io.paths import PathLike
from ..pose.displacements import Relief
from ..segments.geometry import middles, within
from .inputs import Inputs


def reliefs_of(scenes: Sequence[Inputs], dem: PathLike, remote: bool) -> dict[Frame, tuple[Relief, ...]]:
    """The heights under the part of the map that each grid of pixels shows. They do not move it yet."""
    from ..io.elevation import read_elevation

    reliefs: dict[Frame, tuple[Relief, ...]] = {}
    for frame, inputs in {each.frame: each for each in scenes}.items():
        places = middles(inputs.map_lines.segments)
        if frame.shared and inputs.raster:
            shown = within(places, np.zeros(2), np.array(inputs.raster.shape[::-1]))
            places = places[shown] if shown.any() else places
        found = read_elevation(dem, frame, places, remote)
        reliefs[frame] = (Relief(found.heights, found.to_grid, np.zeros(2)),)
    return reliefs
