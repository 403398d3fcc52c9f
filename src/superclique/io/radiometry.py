"""What the numbers in a radar image mean: amplitude, power or decibels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from .bands import Band, polarisation
from .fill import HUGE

SCALES = ("amplitude", "power", "db", "complex")

# No radar measures below this; such values are fill that nobody tagged, as -99 or -9999.
_LOWEST_DB = -90.0
_HIGHEST_DB = 200.0  # even uncalibrated power stays below this
_WIDEST_DB, _DARKEST_DB = 60.0, -45.0  # no scene spans more between its percentiles, or has a lower median
_BLOCK = 8  # pixels; a square this small holds speckle and little of the ground's pattern
_DB_EXPONENT = 1.1  # the Box-Cox exponent that makes speckle symmetric is 1/3 in power, 2/3 in amplitude
_WORDS = {"db": r"db|decibels?", "amplitude": r"amp|amplitude|magnitude", "power": r"pwr|power|intensity"}

# What images of power are like, as (mean, standard deviation). Chosen on twelve real scenes of Sentinel-1,
# AIRSAR and Capella, and on simulated farmland of 1 to 60 looks.
_SKEW = 0.55, 0.27  # of the quietest blocks; see `_log_skew`
_LOG_SPREAD = np.log(3.3), 0.5  # of the standard deviation of all pixels in decibels
# The speckle's standard deviation in decibels, as (share of products, median, spread of its logarithm): most
# have the four or five looks of Sentinel-1's GRD, some have one, and the others were filtered.
_SPECKLE = (0.5, 1.8, 0.2), (0.15, 5.0, 0.1), (0.35, 1.0, 0.6)
_LEVELS = {"co": (-10.5, 4.0), "cross": (-17.5, 4.0), None: (-13.5, 5.5)}  # the median in dB, if calibrated
_UNCALIBRATED = 0.004  # the density per decibel of any other median
_QUIETEST = 0.3  # the share of the blocks that is taken to hold little but speckle
_PRIOR = float(np.log(1 / 4))  # a judgement: of real-valued products, four in five are power
_SURE = 4.0  # log odds, or 98 %
_LARGEST_AMPLITUDE = 2**16 - 1  # of the products that store whole numbers; any large float is whole too


@dataclass(frozen=True)
class Guess:
    """A scale, the reason for it, and the decibels in one stored unit.

    `odds` are the log odds of amplitude against power, where nothing but the pixels tells them apart.
    """

    scale: str
    reason: str
    step: float = 1.0
    odds: float = np.inf

    @property
    def is_doubtful(self) -> bool:
        return abs(self.odds) < _SURE


def guess_scale(chips: NDArray, bands: Sequence[Band], name: str) -> Guess:
    """The scale of an image, from chips (bands, k, rows, columns), its bands' labels and its file's name."""
    if chips.dtype.kind == "c":
        return Guess("complex", "the pixels are complex")
    values, label = measurements(chips[0]), f"{bands[0].name} {bands[0].unit}"
    if is_signed(values):
        step = decibel_step(values)
        return Guess("db", "many pixels are negative" + f", in steps of {step:g} dB" * (step != 1), step)
    for scale in _WORDS:
        if _mentions(label, scale):
            step = decibel_step(values) if scale == "db" else 1.0
            return Guess(scale, f"the band is labelled {label.strip()!r}", step)
    is_whole, exponent = _are_whole(values), _symmetrising_exponent(chips[0])
    if is_whole and values.max() > 255 and exponent > 2 * _DB_EXPONENT:
        step = decibel_step(values)
        return Guess("db", f"the speckle is skewed as in decibels, in steps of {step:g}", step)
    if is_whole and values.max() > 255 and _are_whole(np.sqrt(np.abs(values), dtype=float)):
        return Guess("power", "the pixels are squares of whole numbers")
    if is_whole and values.max() <= _LARGEST_AMPLITUDE:
        return Guess("amplitude", "the pixels are whole numbers")
    if exponent > _DB_EXPONENT and values.max() < _HIGHEST_DB:
        return Guess("db", "the speckle is skewed as in decibels")
    if _mentions(name, "amplitude") != _mentions(name, "power"):
        return Guess("amplitude" if _mentions(name, "amplitude") else "power", "the file's name says so")
    odds = [
        _amplitude_odds(each, polarisation(f"{band.name} {name}"))
        for each, band in zip(chips, bands, strict=True)
    ]
    return by_odds(_PRIOR + float(np.sum(odds) / np.sqrt(len(odds))))  # bands share their ground


def by_odds(odds: float) -> Guess:
    """The guess for these log odds of amplitude against power."""
    scale, other = ("amplitude", "power") if odds > 0 else ("power", "amplitude")
    reason = f"the pixels' level, spread and speckle suggest it, though they may be {other}"
    return Guess(scale, reason, odds=odds)


def measurements(chips: NDArray) -> NDArray:
    """The values of one band without zeros, NaN, and any value so common that it must be fill."""
    values = chips[np.isfinite(chips) & (chips != 0)]
    for extreme in (np.min, np.max) if values.size and values.dtype.kind != "c" else ():
        if (others := values[values != extreme(values)]).size:
            values = others
    return values


def is_signed(values: NDArray) -> bool:
    """Whether `measurements` go well below zero. Noise removal leaves power only slightly negative."""
    return bool((values < -1).any() and np.mean(values < -max(1, 0.25 * np.median(values))) > 0.01)


def decibel_step(values: NDArray) -> float:
    """The decibels in one unit of some `measurements`: whole numbers often count tenths or hundredths."""
    low, middle, high = np.percentile(values, (1, 50, 99))
    excess = max((high - low) / _WIDEST_DB, middle / _DARKEST_DB, middle / _HIGHEST_DB, 1)
    return float(10.0 ** -np.ceil(np.log10(excess)))


def to_power(values: NDArray, scale: str, step: float = 1.0) -> Floats:
    """Pixel values as float32 power: NaN where they are no measurement, and 0 where they are zero or less."""
    with np.errstate(over="ignore", invalid="ignore"):
        if scale == "complex":
            power = np.square(values.real, dtype=np.float32) + np.square(values.imag, dtype=np.float32)
        elif scale == "db":
            power = np.exp(np.multiply(values, step * np.log(10) / 10, dtype=np.float32))
        else:
            power = np.maximum(values, 0, dtype=np.float32) if values.dtype.kind != "u" else values
            power = np.square(power, dtype=np.float32) if scale == "amplitude" else power.astype(np.float32)
        if values.dtype.kind in "fi":
            power[values <= _LOWEST_DB / step] = np.nan
    if values.dtype.kind in "fc" or scale == "db":
        power[power > 10 ** (_HIGHEST_DB / 10)] = np.nan
    return power


def blocks_of(chips: NDArray) -> Floats:
    """The small squares (n, pixels) of one band's chips that are all valid, and not all alike."""
    count, rows, columns = len(chips), chips.shape[1] // _BLOCK, chips.shape[2] // _BLOCK
    blocks = chips[:, : rows * _BLOCK, : columns * _BLOCK].reshape(count, rows, _BLOCK, columns, _BLOCK)
    blocks = blocks.swapaxes(2, 3).reshape(-1, _BLOCK**2)
    blocks = blocks[(np.abs(blocks) < HUGE).all(axis=1) & (blocks != blocks[:, :1]).any(axis=1)]
    return np.abs(blocks) if blocks.dtype.kind == "c" else blocks.astype(np.float32, copy=False)


def _are_whole(values: NDArray) -> bool:
    return values.dtype.kind in "iu" or bool((values == np.rint(values)).all())


def _mentions(text: str, scale: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({_WORDS[scale]})(?![a-z])", text.lower()))


def _positive_blocks(chips: Floats) -> Floats:
    blocks = blocks_of(chips)
    return blocks[(blocks > 0).all(axis=1)]


def _symmetrising_exponent(chips: Floats) -> float:
    """1 - skewness / (3 * coefficient of variation) in the typical small block; NaN without speckle."""
    if not len(blocks := _positive_blocks(chips)):
        return np.nan
    deviation = blocks / blocks.mean(axis=1, keepdims=True) - 1
    square = deviation**2
    return float(np.median(1 - (square * deviation).mean(axis=1) / (3 * square.mean(axis=1) ** 2)))


def _amplitude_odds(chips: Floats, kind: str | None) -> float:
    """The log likelihood ratio that the square of a band is power, against the band itself.

    Squaring doubles the level and the spreads in decibels, and halves the skew of the speckle.
    """
    if not len(blocks := _positive_blocks(chips)):
        return 0.0
    logarithms = np.log(blocks, dtype=float)
    level, spread = 10 / np.log(10) * np.median(logarithms), 10 / np.log(10) * logarithms.std()
    speckle = 10 / np.log(10) * np.quantile(logarithms.std(axis=1), _QUIETEST / 2)
    skew, error = _log_skew(logarithms)
    calibrated = _LEVELS[kind and ("co" if kind[0] == kind[1] else "cross")]

    def likelihood(exponent: int) -> float:
        return float(
            (_normal(exponent * level, *calibrated) * exponent + _UNCALIBRATED)
            * _normal(np.log(exponent * spread), *_LOG_SPREAD)
            * sum(
                share * _normal(np.log(exponent * speckle / usual), 0, width)
                for share, usual, width in _SPECKLE
            )
            # Towns and filters give any skew below that of speckle, whatever the scale.
            * (
                _normal(skew, exponent * _SKEW[0], np.hypot(exponent * _SKEW[1], error))
                + 0.1 * (skew < _SKEW[0])
                + 1e-4
            )
        )

    return float(np.log((likelihood(2) + 1e-300) / (likelihood(1) + 1e-300)))


def _log_skew(logarithms: Floats) -> tuple[float, float]:
    """-k3 / k2**2 of the quietest blocks, and its standard error.

    For gamma-distributed speckle it is about 1 in power and 2 in amplitude, whatever the number of looks.
    Texture lowers both by the same factor.
    """
    deviation = logarithms - logarithms.mean(axis=1, keepdims=True)
    variance = (deviation**2).mean(axis=1)
    quiet = variance <= np.quantile(variance, _QUIETEST)
    ratios = -(deviation[quiet] ** 2 * deviation[quiet]).mean(axis=1) / (variance[quiet] ** 2).mean()
    return float(ratios.mean()), float(ratios.std() / np.sqrt(len(ratios)))


def _normal(x: float, mean: float, deviation: float) -> float:
    return float(np.exp(-0.5 * ((x - mean) / deviation) ** 2) / (deviation * np.sqrt(2 * np.pi)))
