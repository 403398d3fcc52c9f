"""The pixels along one line, and what they say about its ends, position and significance."""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import vector_kernel
from .claims import Line, claim_bit
from .sections import COUNT, WIDTH, Templates
from .seeds import spline_weights

# Judgements, tried on simulated fields of 1 to 4 looks.
_LEAST_ROWS = 5  # from which their scatter can be told
_RIM = 2  # pixels at either side of a row that do not count in its mean
_USUAL_SCATTER = 1.4  # speckle is multiplicative, so rows vary more on a bright line than beside it

MOST_ROWS = 160  # derived: the longest seed and all its growth, in whole vectors

# Room to work on one line. It is one record, so that kernels know its layout when they are compiled,
# and its last axis runs along the line, so that their loops vectorise.
Strip = np.record
_STRIP = np.dtype(
    [
        ("pixels", "f4", (WIDTH + 2, MOST_ROWS)),
        ("fraction", "f4", MOST_ROWS),  # by which the samples lie off the pixels' centres
        ("free", "f4", MOST_ROWS),  # 1 where a row holds data that no line has claimed
        ("claimed", "u1", MOST_ROWS),  # 1 where a line of any direction has claimed it
        ("samples", "f4", (WIDTH, MOST_ROWS)),  # amplitude over the row's mean, less one; 0 unless free
        ("scale", "f4", MOST_ROWS),
        ("evidence", "f4", (3, MOST_ROWS)),  # a row's response in sigma: a pixel left, on the line, right
        ("section", "f4", WIDTH),  # the mean of the samples
        ("response", "f4", (2, COUNT)),  # of each template's two filters to the section
        ("precision", "f4", (2, COUNT)),  # of that response in one row, on this ground
        ("filter", "f4", WIDTH),
    ]
)


def empty_strip() -> Strip:
    """Room for a line of up to `MOST_ROWS`."""
    return np.zeros(1, _STRIP).view(np.recarray)[0]


@vector_kernel
def gather(amplitude: Floats, claims: Ints, line: Line, strip: Strip) -> None:
    """Copy the pixels along a line into the strip."""
    bit, last = claim_bit(line), amplitude.shape[1] - WIDTH // 2 - 2
    for row in range(line.stop - line.first):
        y = np.uint64(line.first + row)
        centre = line.intercept + line.slope * (line.first + row)
        inside = (centre >= WIDTH // 2 + 1) & (centre <= last)
        centre = centre if inside else WIDTH // 2 + 1
        nearest = int(centre + 0.5)
        column = np.uint64(nearest - WIDTH // 2 - 1)
        directions = claims[y, np.uint64(nearest)]
        strip.free[row] = inside & (directions & bit == 0)
        strip.claimed[row] = directions != 0
        strip.fraction[row] = centre - nearest
        for k in range(WIDTH + 2):
            strip.pixels[k, row] = amplitude[y, column + np.uint64(k)]


@vector_kernel
def normalise(strip: Strip, rows: int) -> None:
    """Interpolate the gathered pixels, and express each row relative to its own mean.

    That makes every test a ratio test, and bounds what one bright target can add. A far flank without
    data counts as average; a row without data near the line is not free.
    """
    pixels, samples, free = strip.pixels, strip.samples, strip.free
    for row in range(_whole_vectors(rows)):
        total = np.float32(0)
        for k in range(_RIM, WIDTH + 2 - _RIM):
            total += pixels[k, row]
        free[row] = free[row] if total > 0 else np.float32(0)
        strip.scale[row] = np.float32(WIDTH + 2 - 2 * _RIM) / total
    for k in range(WIDTH):
        for row in range(_whole_vectors(rows)):
            before, at, after = spline_weights(strip.fraction[row])
            value = before * pixels[k, row] + at * pixels[k + 1, row] + after * pixels[k + 2, row]
            relative = value * strip.scale[row] - np.float32(1)
            samples[k, row] = relative if (value > 0) & (free[row] > 0) else np.float32(0)


@vector_kernel
def read_section(strip: Strip, start: int, stop: int, bank: Templates) -> int:
    """Average the free rows in a range, apply every template's filters to that, and count the rows."""
    chosen, count = strip.scale, np.float32(0)
    for row in range(_whole_vectors(stop)):
        chosen[row] = strip.free[row] * np.float32((start <= row) & (row < stop))
        count += chosen[row]
    for k in range(WIDTH):
        total = np.float32(0)
        for row in range(_whole_vectors(stop)):
            total += strip.samples[k, row] * chosen[row]
        strip.section[k] = total / max(count, np.float32(1))
    for t in range(COUNT):
        step = band = np.float32(0)
        for k in range(WIDTH):
            step += strip.section[k] * bank.filters[0, k, t]
            band += strip.section[k] * bank.filters[1, k, t]
        strip.response[0, t], strip.response[1, t] = step, band
    return int(count)


@vector_kernel
def weigh_rows(strip: Strip, rows: int, bank: Templates, template: int) -> float:
    """Fill the strip's evidence through the filter that matches its section; return the section's own."""
    step, band = strip.response[0, template], strip.response[1, template]
    step_gain, band_gain = step * strip.precision[0, template], band * strip.precision[1, template]
    mean = np.sqrt(step * step_gain + band * band_gain)
    for side in range(3):  # one output a loop, from fixed places in the filter: other forms do not vectorise
        for k in range(WIDTH):
            tap = min(max(k + 1 - side, 0), WIDTH - 1)
            weight = step_gain * bank.filters[0, tap, template] + band_gain * bank.filters[1, tap, template]
            strip.filter[k] = weight / mean if tap == k + 1 - side else 0
        for row in range(_whole_vectors(rows)):
            total = np.float32(0)
            for k in range(WIDTH):
                total += strip.filter[k] * strip.samples[k, row]
            strip.evidence[side, row] = total
    return mean


@vector_kernel
def meets_line(strip: Strip, rows: int, row: int) -> int:
    """1 if one of the strip's `rows` lies well within the claim of a line traced before, else 0."""
    return strip.claimed[max(row - 1, 0)] & strip.claimed[min(row + 1, rows - 1)]


@vector_kernel
def best_run(strip: Strip, rows: int, drift: float, pull: float) -> tuple[int, int]:
    """The run of rows with the largest sum of evidence less `drift` (Kadane's algorithm).

    A row that is not free costs half, so that a line can pass under another. Each end that meets
    another line earns `pull`, which carries a run over a faint stretch to a junction.
    """
    best, best_start, best_stop, total, start = 0.0, 0, 0, 0.0, 0
    for row in range(rows):
        reward = pull * meets_line(strip, rows, row)
        start = start if total > reward else row
        total = max(total, reward) + strip.evidence[1, row] - drift * (0.5 + 0.5 * strip.free[row])
        if total + reward > best:
            best, best_start, best_stop = total + reward, start, row + 1
    return best_start, best_stop


@vector_kernel
def squared_score(strip: Strip, start: int, stop: int) -> float:
    """The square of a run's evidence in standard deviations: the ground's, or its rows' if they vary more."""
    rows, total, squares = 0.0, 0.0, 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        rows += strip.free[row]
        total += strip.evidence[1, row]
        squares += strip.evidence[1, row] ** 2
    if rows < _LEAST_ROWS:
        return 0.0
    scatter = (squares - total**2 / rows) / (rows - 1)
    return total**2 / rows / max(scatter / _USUAL_SCATTER, 1.0)


@vector_kernel
def correction(strip: Strip, start: int, stop: int) -> tuple[float, float]:
    """A bounded Newton step towards more evidence: the shift of a run's middle, and the change of slope."""
    evidence, middle, half = strip.evidence, (start + stop - 1) / 2, (stop - start) / 2
    bend, pull, twist = 0.0, 0.0, 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        gradient = (evidence[2, row] - evidence[0, row]) / 2
        bend += 2 * evidence[1, row] - evidence[0, row] - evidence[2, row]
        pull += gradient
        twist += gradient * (row - middle) / half
    bend = max(bend, 1e-6)
    return min(max(pull / bend, -0.5), 0.5), min(max(3 * twist / bend, -1.0), 1.0) / half


@vector_kernel
def _whole_vectors(rows: int) -> int:
    """Round up to the rows of one unrolled vector loop: spare rows cost less than a scalar remainder."""
    return (rows + 31) // 32 * 32
