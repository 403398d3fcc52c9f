"""What the numbers in a radar image mean: their scale, and which of them are no measurement."""

import re

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Mask

SCALES = ("amplitude", "power", "db", "complex")

BORDER_RUN = 8
"""So many blank pixels in a row or column are a border or a gap; fewer are dark or lost pixels."""
BORDER_RAMP = 4
"""Resampling smears a border into the pixels beside it, which would then look like a dark line."""

# No radar measures below this; such values are fill that nobody tagged, as -99 or -9999.
_LOWEST_DB = -90.0
_HIGHEST_DB = 200.0  # even uncalibrated power stays below this
_BLOCK = 8  # pixels; a square this small holds speckle and little of the ground's pattern
# The Box-Cox exponent that makes speckle symmetric is 1/3 in power, 2/3 in amplitude and above 1 in dB.
# Texture lowers it, to 0.3-0.5 for real ground in power and amplitude alike: the note admits the doubt.
_AMPLITUDE_EXPONENT = 0.55
_DB_EXPONENT = 1.1
_WORDS = {"db": r"db|decibels?", "amplitude": r"amp|amplitude|magnitude", "power": r"pwr|power|intensity"}


def guess_scale(chips: NDArray, label: str, name: str) -> tuple[str, str]:
    """The scale of one band and the reason, from chips (k, rows, columns), its label and the file's name."""
    if chips.dtype.kind == "c":
        return "complex", "the pixels are complex"
    values = chips[np.isfinite(chips) & (chips != 0) & (chips > _LOWEST_DB)]
    # Noise removal leaves slightly negative power, but nothing as far below zero as one decibel.
    if values.size and np.mean(values < -1) > 0.01:
        return "db", "many pixels are negative"
    for scale in _WORDS:
        if _mentions(label, scale):
            return scale, f"the band is labelled {label.strip()!r}"
    if (values == np.round(values)).all():
        return "amplitude", "the pixels are whole numbers"
    exponent = _symmetrising_exponent(chips)
    if exponent > _DB_EXPONENT and values.max() < _HIGHEST_DB:
        return "db", "the speckle is skewed as in decibels"
    if exponent > _AMPLITUDE_EXPONENT:
        return "amplitude", "the speckle is skewed as in amplitude"
    if _mentions(name, "amplitude") and not _mentions(name, "power"):
        return "amplitude", "the file's name says so"
    return "power", "positive real pixels mostly are, but they may be amplitude"


def _mentions(text: str, scale: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({_WORDS[scale]})(?![a-z])", text.lower()))


def _symmetrising_exponent(chips: Floats) -> float:
    """1 - skewness / (3 * coefficient of variation) in the typical small block; NaN without speckle."""
    count, rows, columns = len(chips), chips.shape[1] // _BLOCK, chips.shape[2] // _BLOCK
    blocks = chips[:, : rows * _BLOCK, : columns * _BLOCK].reshape(count, rows, _BLOCK, columns, _BLOCK)
    blocks = blocks.swapaxes(2, 3).reshape(-1, _BLOCK**2).astype(float)
    blocks = blocks[((blocks > 0) & np.isfinite(blocks)).all(axis=1)]
    blocks = blocks[np.ptp(blocks, axis=1) > 0]
    if not len(blocks):
        return np.nan
    deviation = blocks / blocks.mean(axis=1, keepdims=True) - 1
    square = deviation**2
    return float(np.median(1 - (square * deviation).mean(axis=1) / (3 * square.mean(axis=1) ** 2)))


def to_power(values: NDArray, scale: str) -> Floats:
    """Pixel values as float32 power: NaN where they are no measurement, and 0 where they are zero or less."""
    with np.errstate(over="ignore", invalid="ignore"):
        if scale == "complex":
            power = np.square(values.real, dtype=np.float32) + np.square(values.imag, dtype=np.float32)
        elif scale == "db":
            power = np.exp(np.multiply(values, np.log(10) / 10, dtype=np.float32))
        else:
            power = np.maximum(values, 0, dtype=np.float32) if values.dtype.kind != "u" else values
            power = np.square(power, dtype=np.float32) if scale == "amplitude" else power.astype(np.float32)
        if values.dtype.kind in "fi":
            power[values <= _LOWEST_DB] = np.nan
    if values.dtype.kind in "fc" or scale == "db":
        power[np.isinf(power)] = np.nan
    return power


def borders(blank: Mask) -> Mask:
    """The long runs of blank pixels, and the ramp beside them."""
    runs = np.zeros_like(blank)
    for source, target in ((blank, runs), (blank.T, runs.T)):
        starts = max(len(source) - BORDER_RUN + 1, 0)
        whole = source[:starts].copy(order="K")
        for step in range(1, BORDER_RUN):
            whole &= source[step : step + starts]
        for step in range(BORDER_RUN):
            target[step : step + starts] |= whole
    for view in (runs, runs.T):
        for _ in range(BORDER_RAMP):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return runs
