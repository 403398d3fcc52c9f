"""From seeds to lines: fit each one's cross-section, ends, position and slope to the pixels.

Seeds are taken strongest first, each on the pixels that stronger lines have left unexplained.
"""

import numpy as np

from ..arrays import Floats
from ..compute import vector_kernel
from .claims import Ground, Line, claim, free_share, roughness_along, untouched
from .sections import RIDGE, STEP, VALLEY, Templates, best_template, slope_row
from .seeds import ROWS, SLOPE, TRANSPOSED, X, Y, find_seeds
from .strips import (
    Strip,
    best_run,
    correction,
    empty_strip,
    gather,
    meets_line,
    normalise,
    read_section,
    squared_score,
    weigh_rows,
)

# The columns of the table of lines, by definition. The ends are (x, y, x, y) from the first pixel's corner.
ENDS, KIND, CONTRAST, SIGNIFICANCE = slice(0, 4), 4, 5, 6
COLUMNS = 7

# Judgements, tried on simulated fields of 1 to 4 looks.
_LEAST_SIGNIFICANCE = (3.4, 4.1, 4.1)  # what a line must reach in each pass to be followed further
_GROWTH = (8, 16, 16)  # rows by which it may grow at either end in each pass
# The response in sigma that rows must show to extend a line, between two shares of the line's own mean
# response. A strong line asks for the smaller share, since its contrast may vary along it.
_FAINT_SHARE, _USUAL_DRIFT, _STRONG_SHARE = 0.65, 0.45, 0.24
# Taken from z^2 for each doubling of the length: a long line has more ways to thread chance alignments.
_LENGTH_COST, _USUAL_ROWS = 2.5, 16
# Hedges and borders mostly end on one another. An end that meets a stronger line is favoured by this many
# nats over one that does not, and a line's z^2 changes by so much if none, one or both of its ends do.
_JUNCTION_PULL, _JUNCTION_GAIN = 1.2, (-1.0, 2.0, 5.0)
_LEAST_FREE = 0.4  # the share of a seed's window that must be unclaimed
_BAND_SHARE = 0.2  # the part of a row's mean that a usual band makes up
_SETTLED = 0.15  # pixels: a line whose ends move less than this sideways needs no further pass


def trace_lines(views: tuple[Floats, Floats], bank: Templates, seed_precision: Floats) -> Floats:
    """The table of the lines in an amplitude image and its transpose, which are both overwritten."""
    seeds, roughness = find_seeds(views, seed_precision)
    lines = np.empty((len(seeds), COLUMNS))
    count = _trace_all(untouched(views, roughness), seeds, bank, empty_strip(), lines)
    return lines[:count].copy()


@vector_kernel
def _trace_all(ground: Ground, seeds: Floats, bank: Templates, strip: Strip, lines: Floats) -> int:
    count = 0
    for s in range(len(seeds)):
        slope, y, rows = np.float64(seeds[s, SLOPE]), seeds[s, Y], int(seeds[s, ROWS])
        first = int(y + 1 - rows / 2)
        line = Line(int(seeds[s, TRANSPOSED]), seeds[s, X] - slope * y, slope, first, first + rows)
        if free_share(ground.claims[line.transposed], line) < _LEAST_FREE:
            continue
        line, template, significance = _trace(ground, line, bank, strip)
        if significance >= _LEAST_SIGNIFICANCE[-1]:
            step, band = strip.response[0, template], strip.response[1, template]
            claim(ground, line, bank.band[template], band)
            _describe(line, step, band, lines[count])
            lines[count, SIGNIFICANCE] = significance
            count += 1
    return count


@vector_kernel
def _trace(ground: Ground, line: Line, bank: Templates, strip: Strip) -> tuple[Line, int, float]:
    """Fit a line by turns: its cross-section, its ends, then its position and slope.

    Returns it with its template and its significance, which is 0 if it came to nothing.
    """
    amplitude, claims = ground.views[line.transposed], ground.claims[line.transposed]
    roughness, template, significance = ground.roughness[line.transposed], -1, 0.0
    for turn in range(len(_GROWTH)):
        top, bottom = max(line.first - _GROWTH[turn], 0), min(line.stop + _GROWTH[turn], len(amplitude))
        gather(amplitude, claims, Line(line.transposed, line.intercept, line.slope, top, bottom), strip)
        normalise(strip, bottom - top)
        rows = read_section(strip, line.first - top, line.stop - top, bank)
        _set_precision(roughness, line, bank, strip)
        template = best_template(bank, strip.response, strip.precision, rows)
        if template < 0:
            return line, template, 0.0
        mean = weigh_rows(strip, bottom - top, bank, template)
        drift = min(max(_USUAL_DRIFT, _STRONG_SHARE * mean), _FAINT_SHARE * mean)
        start, stop = best_run(strip, bottom - top, drift, _JUNCTION_PULL / mean)
        cost = bank.cost[template] + _run_cost(strip, bottom - top, start, stop)
        significance = np.sqrt(max(squared_score(strip, start, stop) - cost, 0.0))
        if significance < _LEAST_SIGNIFICANCE[turn]:
            return line, template, 0.0
        shift, tilt = correction(strip, start, stop)
        shift += bank.offset[template]
        grown = max(line.first - top - start, top + stop - line.stop)
        intercept = line.intercept + shift - tilt * (top + (start + stop - 1) / 2)
        line = Line(line.transposed, intercept, line.slope + tilt, top + start, top + stop)
        if turn and abs(shift) + abs(tilt) * (stop - start) / 2 < _SETTLED and grown < _GROWTH[turn] // 2:
            break
    return line, template, significance


@vector_kernel
def _run_cost(strip: Strip, rows: int, start: int, stop: int) -> float:
    """What is taken from a run's z^2 for its length, less what it gains by ending on other lines."""
    junctions = meets_line(strip, rows, start) + meets_line(strip, rows, max(stop - 1, 0))
    return _LENGTH_COST * np.log2(max((stop - start) / _USUAL_ROWS, 0.5)) - _JUNCTION_GAIN[junctions]


@vector_kernel
def _set_precision(roughness: Floats, line: Line, bank: Templates, strip: Strip) -> None:
    """The templates' precision in speckle, lowered by the roughness of the ground under the line."""
    speckle = bank.precision[line.transposed, slope_row(line.slope)]
    for part, factor in enumerate(roughness_along(roughness, line)):
        for t in range(speckle.shape[1]):
            strip.precision[part, t] = speckle[part, t] / np.float32(factor)


@vector_kernel
def _describe(line: Line, step: float, band: float, row: Floats) -> None:
    """Write a line's ends, its kind and its contrast in decibels to its row of the table."""
    for end, y in enumerate((line.first - 0.5, line.stop - 0.5)):
        row[2 * end + line.transposed] = line.intercept + line.slope * y + 0.5
        row[2 * end + 1 - line.transposed] = y + 0.5
    row[KIND] = STEP if band == 0 else RIDGE if band > 0 else VALLEY
    over, under = (
        (1 + band * (1 - _BAND_SHARE), 1 - band * _BAND_SHARE) if band else (1 + abs(step), 1 - abs(step))
    )
    row[CONTRAST] = 20 * np.log10(max(over, 0.01) / max(under, 0.01))
