"""Hypotheses that are image chips: a shortlist by correlation, then scattering peaks as point sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..compute import in_threads
from ..errors import InputError
from ..points.checks import as_whole_number
from ..points.space import make_space
from ..progress import Progress
from ..radar.peaks import scattering_peaks
from .correlation import Templates, appearance, reach
from .likelihoods import Likelihoods
from .point_sets import PointSets, gather_sets
from .windows import LARGEST_WINDOW, SMALLEST_WINDOW, ChipLike, as_magnitude, cut_window, window_side

# These defaults were chosen on MSTAR.
PEAKS, MAX_PEAKS = 60, 1000
# Of x and y in pixels, for about 1.5 pixels to a resolution cell, and of log amplitude.
NOISE = (1.3, 1.3, 0.35)
SHORTLIST = 64

# The model of peaks was chosen on MSTAR too.
# A peak's chance of being found again falls with its rank, from the brightest to the faintest that is kept.
_DETECTION = (0.92, 0.32)
# This share of a query's peaks is expected to be false. They lie where the other peaks do, so their density
# is the peaks' own, blurred by these standard deviations of x and y (pixels) and of log amplitude.
_FALSE_SHARE = 0.3
_FALSE_BLUR = np.array([5.0, 5.0, 0.4])
# Weights of -log(1 - correlation**2) and of the peaks' log likelihood. Neither pixels nor peaks are
# independent; these give about the least log loss on MSTAR, and their sum is then read as a log likelihood.
_WEIGHTS = {"both": (20.0, 0.2), "peaks": (0.0, 0.35), "correlation": (35.0, 0.0)}
# An uncatalogued target also resembles something. A hypothesis must lead the rest of the shortlist's median
# by this many nats to be as likely as "none of these".
_LEAD_OVER_NONE = 9.0


class Target(NamedTuple):
    """What is kept of a chip: its window's `image` and `corner`, and `peaks` (x, y, log amplitude)."""

    image: Floats
    corner: Ints
    peaks: Floats


def describe(chip: ChipLike, number: int, side: int, peaks: int) -> Target:
    """Peaks are in the chip's own pixel coordinates, and their log amplitudes have a mean of 0."""
    margin = reach(side)
    window = cut_window(as_magnitude(chip, number), side, margin)
    found = scattering_peaks(window.magnitude[margin:-margin, margin:-margin], peaks)
    found[:, :2] += window.corner + margin
    found[:, 2] -= found[:, 2].sum() / max(len(found), 1)
    return Target(appearance(window.magnitude), window.corner, found)


def _peak_sets(sets: Sequence[Floats], peaks: int, noise: ArrayLike) -> PointSets:
    """Sets of at most `peaks` peaks, each brightest first, with any shift and any gain."""
    detection = [np.interp(np.arange(len(points)), (0, peaks), _DETECTION) for points in sets]
    gathered = gather_sets(sets, detection, None, {"noise": noise, "max_shift": None, "shift_prior": None})
    return replace(gathered, density=_false_peak_density)


def _false_peak_density(peaks: Floats) -> Floats:
    scaled = peaks / _FALSE_BLUR
    crowding = np.exp(-cdist(scaled, scaled, "sqeuclidean") / 2).sum(axis=1)
    return _FALSE_SHARE * crowding / ((2 * np.pi) ** 1.5 * _FALSE_BLUR.prod())


@dataclass(frozen=True, eq=False)
class Chips:
    """The catalogue's targets. A query has at most `peaks` peaks, and meets a `shortlist` of hypotheses."""

    templates: Templates
    corners: Ints
    sets: PointSets
    peaks: int
    shortlist: int

    def to_arrays(self) -> dict[str, Any]:
        peaks = {"points": self.sets.points, "first": self.sets.first, "noise": self.sets.options["noise"]}
        windows = {"templates": self.templates.images, "corners": self.corners}
        return peaks | windows | {"peaks": self.peaks, "shortlist": self.shortlist}

    @staticmethod
    def from_arrays(arrays: dict[str, Any]) -> "Chips":
        peaks, shortlist = (as_whole_number(arrays[name].item(), name, 1) for name in ("peaks", "shortlist"))
        sets = _peak_sets(np.split(arrays["points"], arrays["first"][1:-1]), peaks, arrays["noise"])
        images, corners = arrays["templates"], arrays["corners"]
        if images.shape != (len(sets), *images.shape[-1:] * 2) or corners.shape != (len(sets), 2):
            raise InputError("its arrays do not fit together")
        return Chips(Templates(images), corners, sets, peaks, shortlist)

    def weigh(self, queries: Sequence[ChipLike], allowed: Ints, offset: int, kind: str) -> list[Likelihoods]:
        """The evidence for the likeliest `allowed` hypotheses. Messages count the queries from `offset`."""
        side = self.templates.side
        targets = [describe(chip, k, side, self.peaks) for k, chip in enumerate(queries, offset)]
        coarse = self.templates.coarse(np.stack([target.image for target in targets]))[:, allowed]
        length = min(self.shortlist, len(allowed))
        shortlists = allowed[np.sort(np.argpartition(-coarse, length - 1)[:, :length])]
        return in_threads(lambda k: self._weigh(targets[k], shortlists[k], kind), range(len(targets)))

    def _weigh(self, target: Target, hypotheses: Ints, kind: str) -> Likelihoods:
        correlation, moves = self.templates.fine(target.image, hypotheses)
        starts = np.column_stack([moves + target.corner - self.corners[hypotheses], np.zeros(len(moves))])
        by_peaks, shifts = self.sets.score(target.peaks, hypotheses, starts)
        alike = np.clip(correlation, 0, 1 - np.finfo(np.float32).eps)
        log_likelihood = np.dot(_WEIGHTS[kind], [-np.log1p(-(alike**2)), by_peaks])
        rest = np.sort(log_likelihood)[:-1]
        # Priors share a class's probability among its chips, and so they would for an unknown class.
        log_none = (np.median(rest) if len(rest) else 0.0) + _LEAD_OVER_NONE - np.log(len(self.sets))
        return Likelihoods(hypotheses, log_likelihood, float(log_none), target.peaks, shifts, correlation)


def gather_chips(
    chips: Sequence[ChipLike],
    side: int | None,
    peaks: int,
    noise: ArrayLike,
    shortlist: int,
    progress: Progress | None,
) -> Chips:
    make_space(3, noise, None, None)  # a bad noise is refused before the work
    if side is None:
        side = window_side(as_magnitude(chip, k) for k, chip in enumerate(chips))
    side = as_whole_number(side, "window", SMALLEST_WINDOW, LARGEST_WINDOW)
    margin = reach(side)
    images, corners, sets = np.empty((len(chips), side, side), np.float32), [], []
    for k, chip in enumerate(chips):
        target = describe(chip, k, side, peaks)
        images[k] = target.image[margin:-margin, margin:-margin]
        corners.append(target.corner)
        sets.append(target.peaks)
        if progress is not None:
            progress("describing chips", k + 1, len(chips))
    return Chips(Templates(images), np.array(corners), _peak_sets(sets, peaks, noise), peaks, shortlist)
