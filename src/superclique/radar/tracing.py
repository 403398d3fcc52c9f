"""From seeds to lines: fit each one's cross-section, ends, position and slope to the pixels.

Seeds are taken strongest first. A line that is accepted claims the pixels along it, and they are no
evidence for any later line of a similar direction: so a hedge is reported once, and not again as its
two edges or by windows that cross it at a slant.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import vector_kernel
from .sections import RIDGE, SPACING, STEP, VALLEY, WIDTH, Templates, best_template, slope_row
from .seeds import ROWS, SLOPE, TRANSPOSED, X, Y, spline_weights

# The columns of the table of lines. Positions are array indices: (0, 0) is the first pixel's centre.
ENDS, SEED, KIND, CONTRAST, SIGNIFICANCE = slice(0, 4), slice(4, 6), 6, 7, 8

LEAST_SIGNIFICANCE = 4.0
_GROWTH = 12  # rows by which a line may grow at each end in one pass
_PASSES = 3
_MOST_ROWS = 64 + 2 * _GROWTH * _PASSES
_LEAST_ROWS = 5
_HOPELESS = (3.2, 3.7, 4.0)  # the significance below which each pass gives up
_MOST_DRIFT = 0.8  # a row extends a line if it shows half the line's mean response, or this many sigma
_LEAST_FREE = 0.4  # the share of a seed's window that must be unclaimed
_SECTORS = 16  # directions that a claim tells apart, one bit each
_CLAIM_SECTORS = 3  # a claim covers this many sectors to either side of its own
_CLAIM_REACH = 2.0  # pixels beyond the edge of a band


class Line(NamedTuple):
    """Rows `first` to `stop` of the line x = intercept + slope * y, in the upright or transposed view."""

    transposed: int
    intercept: float
    slope: float
    first: int
    stop: int


class Strip(NamedTuple):
    """Room for the pixels along one line. The last axis runs along it, so that loops vectorise."""

    samples: Floats  # (WIDTH + 2, rows) amplitude over the row's mean, less one; 0 in rows that are not free
    weights: Floats  # (3, rows) for interpolation
    free: Floats  # (rows,) 1 where the row holds data that no line has claimed
    section: Floats  # (WIDTH,) mean of the samples
    response: Floats  # (step or band, t) of each template to the section
    evidence: Floats  # (3, rows) each row's response in sigma, just left of the line, on it and just right


def trace_lines(views: tuple[Floats, Floats], seeds: Floats, bank: Templates) -> Floats:
    """The table of lines that grow from `seeds` in an amplitude image and its transpose."""
    shapes = (WIDTH + 2, _MOST_ROWS), (3, _MOST_ROWS), _MOST_ROWS, WIDTH, (2, len(bank.band)), (3, _MOST_ROWS)
    strip = Strip(*(np.zeros(shape, np.float32) for shape in shapes))
    lines = np.empty((len(seeds), 9))
    count = _trace_all(views, np.zeros(views[0].shape, np.uint16), seeds, bank, strip, lines)
    return lines[:count]


@vector_kernel
def _trace_all(
    views: tuple[Floats, Floats], claims: Ints, seeds: Floats, bank: Templates, strip: Strip, lines: Floats
) -> int:
    count = 0
    for s in range(len(seeds)):
        x, y, slope, rows = seeds[s, X], seeds[s, Y], float(seeds[s, SLOPE]), int(seeds[s, ROWS])
        first, transposed = int(y + 1 - rows / 2), int(seeds[s, TRANSPOSED])
        line = Line(transposed, x - np.float64(slope) * y, np.float64(slope), first, first + rows)
        if _free_share(claims, line) < _LEAST_FREE:
            continue
        line, template, significance = _trace(views[transposed], claims, line, bank, strip)
        if significance >= LEAST_SIGNIFICANCE:
            _claim(claims, line, bank.band[template] / 2 + _CLAIM_REACH)
            _describe(line, strip.response[0, template], strip.response[1, template], lines[count])
            lines[count, 4 + transposed], lines[count, 5 - transposed] = x, y
            lines[count, SIGNIFICANCE] = significance
            count += 1
    return count


@vector_kernel
def _trace(
    amplitude: Floats, claims: Ints, line: Line, bank: Templates, strip: Strip
) -> tuple[Line, int, float]:
    """Fit a line by turns: its cross-section, its ends, then its position and slope."""
    template, significance = -1, 0.0
    for attempt in range(_PASSES):
        top, bottom = max(line.first - _GROWTH, 0), min(line.stop + _GROWTH, len(amplitude))
        reach = Line(line.transposed, line.intercept, line.slope, top, bottom)
        _gather(amplitude, claims, reach, strip)
        _normalise(strip, bottom - top)
        rows = _average(strip, line.first - top, line.stop - top)
        precision = bank.precision[line.transposed, slope_row(line.slope)]
        template = best_template(strip.section, rows, bank, precision, strip.response)
        if template < 0:
            return line, template, 0.0
        mean = _weigh_rows(strip, bottom - top, bank.filters, precision, template)
        if mean * mean * rows - bank.cost[template] < (_HOPELESS[attempt] - 0.4) ** 2:
            return line, template, 0.0
        start, stop = _best_run(strip, bottom - top, min(mean / 2, _MOST_DRIFT))
        significance = _significance(strip, start, stop, bank.cost[template])
        if significance < _HOPELESS[attempt]:
            return line, template, 0.0
        shift, tilt = _correction(strip, start, stop)
        intercept = line.intercept + bank.offset[template] + shift - tilt * (top + (start + stop - 1) / 2)
        moved = abs(bank.offset[template] + shift) + abs(tilt) * (stop - start) / 2
        grown = max(line.first - top - start, top + stop - line.stop)
        line = Line(line.transposed, intercept, line.slope + tilt, top + start, top + stop)
        if attempt and moved < 0.3 and grown < _GROWTH // 2:
            break
    return line, template, significance


@vector_kernel
def _sector(line: Line) -> int:
    """The line's direction among `_SECTORS`, evenly spaced in slope."""
    quarter = _SECTORS // 4
    along = int(np.floor(line.slope * quarter))
    return (3 * quarter - 1 - along if line.transposed else quarter + along) % _SECTORS


@vector_kernel
def _free_share(claims: Ints, line: Line) -> float:
    """The share of a seed's window that no line of its direction has claimed, from eight places."""
    bit, free = 1 << _sector(line), 0
    for k in range(8):
        y = line.first + (2 * k + 1) * (line.stop - line.first) // 16
        x = int(line.intercept + line.slope * y + 0.5)
        free += not (claims[x, y] if line.transposed else claims[y, x]) & bit
    return free / 8


@vector_kernel
def _claim(claims: Ints, line: Line, reach: float) -> None:
    sector, bits = _sector(line), 0
    for other in range(sector - _CLAIM_SECTORS, sector + _CLAIM_SECTORS + 1):
        bits |= 1 << (other % _SECTORS)
    width = claims.shape[1 - line.transposed]
    for y in range(line.first, line.stop):
        centre = line.intercept + line.slope * y
        for x in range(max(int(centre - reach + 0.5), 0), min(int(centre + reach + 1.5), width)):
            if line.transposed:
                claims[x, y] |= bits
            else:
                claims[y, x] |= bits


@vector_kernel
def _gather(amplitude: Floats, claims: Ints, line: Line, strip: Strip) -> None:
    """Copy the pixels along a line into the strip."""
    samples, weights, free = strip.samples, strip.weights, strip.free
    bit, last = 1 << _sector(line), amplitude.shape[1] - WIDTH - 2
    for row in range(line.stop - line.first):
        y = line.first + row
        centre = line.intercept + line.slope * y
        column = int(centre) - WIDTH // 2
        inside = 0 <= column <= last
        column = min(max(column, 0), last)
        x = min(max(int(centre + 0.5), 0), last)
        claimed = (claims[x, y] if line.transposed else claims[y, x]) & bit
        free[row] = inside & (claimed == 0)
        weights[0, row], weights[1, row], weights[2, row] = spline_weights(centre - int(centre) - 0.5)
        for k in range(WIDTH + 2):
            samples[k, row] = amplitude[np.uint64(y), np.uint64(column + k)]


@vector_kernel
def _normalise(strip: Strip, rows: int) -> None:
    """Interpolate the gathered pixels, and express each row relative to its own mean.

    That makes every test a ratio test, and bounds what one bright target can add. A flank without
    data counts as average; a row without data near the line is not free.
    """
    samples, weights, free, scale = strip.samples, strip.weights, strip.free, strip.evidence[0]
    for row in range(rows):
        scale[row] = 0
    for k in range(WIDTH):
        for row in range(rows):
            samples[k, row] = (
                weights[0, row] * samples[k, row]
                + weights[1, row] * samples[k + 1, row]
                + weights[2, row] * samples[k + 2, row]
            )
    for k in range(WIDTH // 4, 3 * WIDTH // 4):
        for row in range(rows):
            scale[row] += samples[k, row]
    for row in range(rows):
        free[row] = free[row] if scale[row] > 0 else np.float32(0)
        scale[row] = np.float32(WIDTH // 2) / scale[row]
    for k in range(WIDTH):
        for row in range(rows):
            value = min(samples[k, row] * scale[row] - np.float32(1), np.float32(2))
            samples[k, row] = value * free[row] if value >= -1 else np.float32(0)


@vector_kernel
def _average(strip: Strip, start: int, stop: int) -> int:
    """Set the strip's section to the mean of the free rows in a range, and count them."""
    samples, first = strip.samples, np.uint64(start)
    rows = np.float32(0)
    for row in range(np.uint64(stop - start)):
        rows += strip.free[first + row]
    for k in range(WIDTH):
        total = np.float32(0)
        for row in range(np.uint64(stop - start)):
            total += samples[k, first + row]
        strip.section[k] = total / max(rows, np.float32(1))
    return int(rows)


@vector_kernel
def _weigh_rows(strip: Strip, rows: int, filters: Floats, precision: Floats, template: int) -> float:
    """Fill the strip's evidence through the filter matched to its section; return the section's own."""
    samples, evidence = strip.samples, strip.evidence
    step, band = strip.response[0, template], strip.response[1, template]
    step_gain, band_gain = step * precision[0, template], band * precision[1, template]
    mean = np.sqrt(step * step_gain + band * band_gain)
    for side in range(3):
        t = template + side - 1
        for row in range(rows):
            evidence[side, row] = 0
        for k in range(WIDTH):
            weight = (step_gain * filters[0, k, t] + band_gain * filters[1, k, t]) / mean
            for row in range(rows):
                evidence[side, row] += weight * samples[k, row]
    return mean


@vector_kernel
def _best_run(strip: Strip, rows: int, drift: float) -> tuple[int, int]:
    """The run of rows with the largest sum of evidence less `drift` (Kadane's algorithm)."""
    best, best_start, best_stop, total, start = 0.0, 0, 0, 0.0, 0
    for row in range(rows):
        total += strip.evidence[1, row] - drift * (0.5 + 0.5 * strip.free[row])
        if total <= 0:
            total, start = 0.0, row + 1
        elif total > best:
            best, best_start, best_stop = total, start, row + 1
    return best_start, best_stop


@vector_kernel
def _significance(strip: Strip, start: int, stop: int, cost: float) -> float:
    """The evidence of a run in standard deviations: of speckle, or of its own rows if they vary more."""
    rows, total, squares = 0.0, 0.0, 0.0
    for row in range(start, stop):
        rows += strip.free[row]
        total += strip.evidence[1, row]
        squares += strip.evidence[1, row] ** 2
    if rows < _LEAST_ROWS:
        return 0.0
    variance = max((squares - total**2 / rows) / (rows - 1) / _SCATTER, 1.0)
    return np.sqrt(max(total**2 / rows / variance - cost, 0.0))


_SCATTER = 1.0


@vector_kernel
def _correction(strip: Strip, start: int, stop: int) -> tuple[float, float]:
    """A Newton step towards the most evidence: the shift at the middle of a run, and the change of slope."""
    evidence, middle, half = strip.evidence, (start + stop - 1) / 2, (stop - start) / 2
    bend, pull, twist = 0.0, 0.0, 0.0
    for row in range(start, stop):
        gradient = (evidence[2, row] - evidence[0, row]) / (2 * SPACING)
        bend += (2 * evidence[1, row] - evidence[0, row] - evidence[2, row]) / SPACING**2
        pull += gradient
        twist += gradient * (row - middle) / half
    bend = max(bend, 1e-6)
    return min(max(pull / bend, -SPACING), SPACING), min(max(3 * twist / bend, -1.0), 1.0) / half


@vector_kernel
def _describe(line: Line, step: float, band: float, out: Floats) -> None:
    """Write a line's ends, kind and contrast in decibels to its row of the table."""
    for end, y in enumerate((line.first - 0.5, line.stop - 0.5)):
        out[2 * end + line.transposed] = line.intercept + line.slope * y
        out[2 * end + 1 - line.transposed] = y
    out[KIND] = STEP if band == 0 else RIDGE if band > 0 else VALLEY
    out[CONTRAST] = (
        20 * np.log10(max(1 + band, 1e-3))
        if band
        else 20 * np.log10((1 + abs(step)) / max(1 - abs(step), 1e-3))
    )
