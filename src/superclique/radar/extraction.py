"""The lines of an image, found at the scale that suits them."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..compute import in_threads
from ..errors import InputError
from ..io.rasters import Raster
from ..io.tiles import Window
from ..progress import Progress
from ..segments.geometry import lengths
from .lines import FALSE_SHARE, SURE, TILE, Extraction, find_lines, spread_windows
from .pictures import Upright, pixel_size
from .sections import STEP
from .seeds import GRID

MAX_MULTILOOK = 32  # a limit by definition: it takes pixels of 15 cm to the usual cell

# Judgements.
# Metres. The templates hold bands of 1 to 4 cells, so these cells suit hedges, lanes and their shadows.
_USUAL_CELL = 4.5
_SAMPLES, _SAMPLE = 2, 128  # windows in which two scales are compared, and their side in the coarser cells
# Another scale must show this much more length of band, and this many cells more. Between scales that both
# suit an image, the length differs by about a tenth.
_BETTER, _LONGER = 1.25, 60.0


def extract(
    raster: Raster,
    *,
    false_share: float = FALSE_SHARE,
    multilook: int | None = None,
    tile: int = TILE,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Extraction:
    """The ridges, valleys and steps of an image, in its pixels. `extract_lines` describes the options."""
    if not (isinstance(false_share, float | np.floating) and 0 < false_share < 1):
        raise InputError(f"false_share must lie between 0 and 1, not {false_share!r}.")
    if multilook is not None and multilook not in range(1, MAX_MULTILOOK + 1):
        raise InputError(f"multilook must be a whole number from 1 to {MAX_MULTILOOK}, not {multilook!r}.")
    if not tile >= 2 * GRID:
        raise InputError(f"tile must be at least {2 * GRID} pixels, not {tile!r}.")
    picture = Upright.of(raster, int(multilook or natural_multilook(raster)))
    found = find_lines(
        picture,
        false_share=false_share,
        shadows=picture.is_fine,
        tile=max(int(tile) // picture.factor, 2 * GRID),
        executor=executor,
        progress=progress,
    )
    return replace(found, segments=picture.to_pixels(found.segments))


def natural_multilook(raster: Raster) -> int:
    """The side in pixels of the cells in which an image shows its bright and dark bands best.

    Where the size of a pixel is known, cells start at the size that suits hedges, and are halved while
    that shows clearly more. Where it is not, they start as pixels and grow likewise.
    """
    pixel = pixel_size(raster)
    if np.isnan(pixel):
        factor = 1
        for coarser in (2, 4, 8, 16):
            if coarser <= 4 * factor and _shows_more(raster, coarser, factor):
                factor = coarser
        return factor
    factor = int(np.clip(_USUAL_CELL / pixel + 0.51, 1, MAX_MULTILOOK))
    while factor > 1 and _shows_more(raster, factor // 2, factor):
        factor //= 2
    return factor


def _shows_more(raster: Raster, factor: int, other: int) -> bool:
    """Whether a sample of the image has clearly more sure bands in cells of `factor` than of `other`."""
    coarser = max(factor, other)
    windows = list(islice(spread_windows(Upright.of(raster).shape, _SAMPLE * coarser), _SAMPLES))

    def band_length(side: int) -> float:
        samples = [_Sample(Upright.of(raster, side), np.array(window) // side) for window in windows]
        found = in_threads(find_lines, samples)
        return side * sum(
            lengths(f.segments)[(f.kind != STEP) & (f.significance > SURE)].sum() for f in found
        )

    return band_length(factor) > _BETTER * band_length(other) + _LONGER * coarser


@dataclass(frozen=True, eq=False)
class _Sample:
    """A window of a picture, as a picture."""

    whole: Upright
    window: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = np.maximum(self.window[1::2] - self.window[::2], 1).tolist()
        return rows, columns

    def amplitude(self, window: Window) -> Floats:
        return self.whole.amplitude(tuple((window + self.window[[0, 0, 2, 2]]).tolist()))
