"""The report's image chips, cut into one picture: sharper than its overview, or from before and after."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..arrays import Mask
from ..plot.backdrop import Backdrop, grey
from ..plot.dates import POOLED, mean_chips
from ..plot.view import MapView
from ..progress import Progress
from .listing import DATES, Listing

# These are judgements, which keep the picture within the page's budget.
CHIP = 64  # pixels; a multiple of JPEG's blocks, so that chips do not bleed into each other
MOST_CHIPS = 1500  # rows; for the others, the page cuts a chip from the overview
_ACROSS = 64  # chips in a row of the picture
_MOST_SIDE = 6 * CHIP  # of a chip, in the image's pixels


@dataclass(frozen=True, eq=False)
class Atlas:
    """For each chip the `row` that it shows, its square, and where the `picture` has it, now and `before`."""

    entries: list[dict[str, Any]]
    picture: Image.Image | None


def cut_chips(
    listing: Listing,
    view: MapView,
    backdrop: Backdrop | None,
    progress: Progress | None,
) -> Atlas:
    """Chips of the rows at the top."""
    rows = np.flatnonzero(listing.count[: listing.in_question])[:MOST_CHIPS]
    if backdrop is None or not len(rows) or (backdrop.factor == 1 and len(view.passes) == 1):
        return Atlas([], None)
    top, timeline = listing[rows], view.timeline
    centre, side = top.squares(view.least_side, _MOST_SIDE)
    boxes = centre[:, None] + side[:, None, None] * np.array([[-0.5], [0.5]])

    images, feature = np.arange(len(view.passes)), top.table["feature"].to_numpy()
    evidence = np.where(feature[:, None] >= 0, timeline.iloc[feature].to_numpy(float), np.nan)
    sees = np.array([_sees(each.to_pixels(centre), each.raster.shape) for each in view.passes]).T
    sees &= np.isfinite(evidence) | ~np.isfinite(evidence).any(axis=1, keepdims=True)
    date, after, by = (top.table[[name]].to_numpy() for name in DATES)
    earlier = _last(sees & (images <= np.where(after < 0, date - 1, after)))
    dated = np.flatnonzero(earlier.any(axis=1))
    uses = np.r_[_last(sees & (images >= by)), earlier[dated]]
    power = mean_chips(view.passes, backdrop.raster, np.r_[boxes, boxes[dated]], uses, (CHIP, CHIP), progress)

    sheet = np.zeros((-(-len(power) // _ACROSS) * _ACROSS, CHIP, CHIP), np.uint8)
    sheet[: len(power)] = grey(power, backdrop.levels)
    atlas = sheet.reshape(-1, _ACROSS, CHIP, CHIP).swapaxes(1, 2).reshape(-1, _ACROSS * CHIP)
    entries = [
        {"row": int(row), "centre": centre[k].round(2).tolist(), "side": round(side[k], 2), "at": _place(k)}
        for k, row in enumerate(rows)
    ]
    for k, own in enumerate(dated):
        entries[own]["before"] = _place(len(rows) + k)
    is_whole = (top.table["kind"] != "gap").to_numpy()  # a feature's timeline says little of its gap
    for own in np.flatnonzero(is_whole & (np.isfinite(evidence).sum(axis=1) > 1)):
        entries[own]["timeline"] = [
            round(value, 1) if np.isfinite(value) else None for value in evidence[own]
        ]
    return Atlas(entries, Image.fromarray(atlas))


def _sees(pixels: np.ndarray, shape: tuple[int, int]) -> Mask:
    return np.logical_and.reduce((pixels >= 0) & (pixels <= shape[::-1]), axis=1)


def _last(usable: Mask) -> Mask:
    """The last few of each row's usable passes."""
    return usable & (usable[:, ::-1].cumsum(axis=1)[:, ::-1] <= POOLED)


def _place(chip: int) -> tuple[int, int]:
    return CHIP * (chip % _ACROSS), CHIP * (chip // _ACROSS)
