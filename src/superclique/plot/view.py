"""A match as plain arrays in one plane, ready for any of the pictures.

The plane is the data's, with x to the right and y downward: for an image, its pixel coordinates. The
map is drawn through the inverse of the warp, so that no pixel is ever resampled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas

from ..arrays import Floats, Ints, Mask
from ..segments.geometry import typical_length
from .palette import STATUSES

if TYPE_CHECKING:
    from ..io.rasters import Raster
    from .dates import Pass

# These were chosen by eye.
ARROW_SHARE = 0.04  # a typical residual arrow is drawn about this share of the scene long
LONGEST_ARROW = 4.0  # typical ones; a wild block would otherwise cross the picture
_MARGIN = 0.15  # of the data's extent
_LEAST_PIXELS, _LEAST_METRES = 36, 80  # across a close-up


@dataclass(frozen=True, eq=False)
class MapView:
    """Segments are (n, 2, 2). A box is its two corners, (2, 2)."""

    verdict: str
    box: Floats  # what the data covers
    raster: "Raster | None"
    data: Floats  # the data's segments
    is_fitted: bool  # whether a pose was found, or several
    lines: Floats  # the map's segments, under that pose, or else as given
    judged: Floats  # the same, cut where one feature ends and the next begins
    status: Ints  # of each of those, as an index into STATUSES
    new: Floats  # segments that the map lacks
    gaps: Floats  # segments that are gone from features that stay
    residuals: Floats  # (blocks, 2, 2): each held-out block's place, and its residual vector
    as_given: Callable[[Floats], Floats] | None  # from `lines` to where a CRS or tie points put them
    from_map: Callable[[Floats], Floats]  # from the map's own coordinates
    to_map: Callable[[Floats], Floats]
    passes: tuple["Pass", ...]  # the images that registered, by date
    timeline: pandas.DataFrame  # each feature's evidence, with a column for each of those
    unit: str  # of `ground`
    ground: float  # the length of a step of 1
    north: Floats | None  # a unit vector, if north is known

    @property
    def registered(self) -> bool:
        return self.verdict == "registered"

    @property
    def extent(self) -> float:
        return float(np.ptp(self.box, axis=0).max())

    @property
    def surroundings(self) -> Floats:
        """The box in which the map is shown."""
        return self.box + _MARGIN * self.extent * np.array([[-1], [1]])

    @property
    def least_side(self) -> float:
        """That of the smallest square in which a feature is shown with its neighbours."""
        if self.raster:
            return max(_LEAST_PIXELS, _LEAST_METRES / self.ground if self.unit == "m" else 0)
        return 2 * typical_length(self.data)

    def map_layers(self) -> dict[str, Floats]:
        """The map's segments for each pen. Only a registered map is coloured by status."""
        if not self.registered:
            return {"map": self.lines}
        layers = {name: self.judged[self.status == code] for code, name in enumerate(STATUSES)}
        return layers | {"new": self.new, "gap": self.gaps}

    def arrows(self) -> tuple[Floats, float]:
        """The residuals as segments, and the round factor by which they are drawn too long to be seen."""
        place, residual = self.residuals.transpose(1, 0, 2)
        lengths = np.hypot(*residual.T)
        if not lengths.any():
            return np.stack([place, place], axis=1), 1.0
        usual = self.extent * min(ARROW_SHARE, 0.7 / np.sqrt(len(lengths)))
        gain = max(round_down(usual / np.quantile(lengths[lengths > 0], 0.75)), 1.0)
        excess = np.maximum(gain * lengths / (LONGEST_ARROW * usual), 1)
        return np.stack([place, place + gain * residual / excess[:, None]], axis=1), gain


def touching(segments: Floats, box: Floats) -> Mask:
    """Which segments have bounds that meet a box."""
    start, stop = segments[:, 0], segments[:, 1]
    meets = (np.maximum(start, stop) >= box[0]) & (np.minimum(start, stop) <= box[1])
    return meets[:, 0] & meets[:, 1]


def round_down(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that does not exceed `value`."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(power * max(step for step in (1, 2, 5) if step == 1 or step * power <= value))
