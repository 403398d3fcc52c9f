"""What a line looks like in cross-section: a bank of templates, and the choice among them.

A section holds `WIDTH` samples of relative amplitude, a pixel apart along an image row and centred on
the line. It is modelled as a left flank, a band and a right flank, and read by two filters:

    step = (right - left) / 2        band = centre - (left + right) / 2

One is odd and the other even, so their noise is independent. A hedge between two fields of different
tone shows in both, and both count as evidence.
"""

import numpy as np

from ..arrays import Floats
from ..compute import vector_kernel
from .speckle import Speckle

KINDS = ("ridge", "valley", "step")
RIDGE, VALLEY, STEP = range(3)

# Judgements, tried on simulated fields of 1 to 4 looks.
WIDTH = 11  # samples in a section
_SPACING = 0.5  # pixels between the positions at which each shape is tried
SLOPES = np.linspace(0, 1, 9)  # where the noise is tabulated; it is the same for -slope
_OFFSETS = np.arange(-2, 2 + _SPACING, _SPACING)  # pixels from the middle
_BANDS = np.array([0.0, 1.0, 2.5, 4.0])  # widths in pixels; a plain step has none
_FLANK = 1.5  # pixels over which a flank's weight fades: further out lies another field
# A band must lie beyond its nearer flank by this many standard deviations, and by this share of the step.
_LEAST_EXCESS, _STEP_SHARE = 0.7, 0.15
_BAND_COST = np.array([0.0, 0.5, 16.0, 25.0])  # taken from z^2: a patchwork is full of wide bands
_POSITIONS = len(_OFFSETS)
COUNT = len(_BANDS) * _POSITIONS


# The bank is one record, so that kernels know its layout when they are compiled.
Templates = np.record
_TEMPLATES = np.dtype(
    [
        ("filters", "f4", (2, WIDTH, COUNT)),  # the step filter and the band filter of each template
        ("precision", "f4", (2, len(SLOPES), 2, COUNT)),  # 1 / their variance in a row, by view and slope
        ("offset", "f4", COUNT),  # templates of one shape are consecutive, by offset
        ("band", "f4", COUNT),
        ("cost", "f4", COUNT),
    ]
)


def templates(speckle: Speckle) -> Templates:
    """The bank of templates for an image with this speckle."""
    band, offset = (grid.ravel() for grid in np.meshgrid(_BANDS, _OFFSETS, indexing="ij"))
    place = np.arange(WIDTH)[:, None] - (WIDTH - 1) / 2 - offset
    centre = np.clip(band / 2 + 0.5 - np.abs(place), 0, 1)
    outside = np.maximum(np.abs(place) - band / 2, 0)
    flank = np.clip(outside, 0, 1) * np.exp(-0.5 * (outside / _FLANK) ** 2)
    left, right = _mean_filter(flank * (place < 0)), _mean_filter(flank * (place > 0))
    filters = np.stack([(right - left) / 2, (_mean_filter(centre + 1e-9) - (left + right) / 2)])
    precision = 1 / np.stack([filter_variance(speckle, f) for f in filters], axis=2)
    filters[1] *= band > 0
    cost = np.repeat(_BAND_COST, _POSITIONS)
    return np.rec.array([(filters, precision, offset, band, cost)], _TEMPLATES)[0]


def filter_variance(speckle: Speckle, filters: Floats) -> Floats:
    """Variance (upright or transposed, slope, f) in one row of speckle, of filters (samples, f)."""
    covariance = [view.section_covariance(SLOPES, len(filters)) for view in (speckle, speckle.transposed())]
    return (np.stack(covariance) @ filters * filters).sum(axis=2)


def _mean_filter(weights: Floats) -> Floats:
    return weights / weights.sum(axis=0)


@vector_kernel
def slope_row(slope: float) -> int:
    """The index of the tabulated slope nearest to this one."""
    return int(min(abs(slope), 1.0) * (len(SLOPES) - 1) + 0.5)


@vector_kernel
def best_template(bank: Templates, response: Floats, precision: Floats, rows: int) -> int:
    """The template that best explains a section averaged over `rows`, or -1 if the line lies beside it.

    `response` and `precision` are (step or band, template).
    """
    best, best_score = -1, 0.0
    for t in range(COUNT):
        step, band = response[0, t], response[1, t]
        score = rows * (step * step * precision[0, t] + band * band * precision[1, t]) - bank.cost[t]
        if score > best_score:
            excess = abs(band) - (1 + _STEP_SHARE) * abs(step)
            if bank.band[t] == 0 or excess * abs(excess) * rows * precision[1, t] > _LEAST_EXCESS**2:
                best, best_score = t, score
    return best if best >= 0 and 0 < best % _POSITIONS < _POSITIONS - 1 else -1
