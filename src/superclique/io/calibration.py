"""From the stored bands of one date to power: which bands, on what scale, with what gains."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..errors import EmptyInputError, InputError
from .backscatter import ComplexStore, as_complex, by_pixels, is_speckled
from .bands import Band, StoredImage, read_bands
from .fill import Clipping, borders, clipped_levels, find_clipping, flat_squares
from .options import ImageOptions
from .radiometry import SCALES, Guess, decibel_step, guess_scale, measurements, to_power
from .tiles import Window, chip_windows, strips

# These are judgements.
_NOTABLE = 0.002  # the share of fill that gets a note: two squares in all the chips
_SCAN_PIXELS = 2**23  # where chips show nothing, valid pixels are sought in strips of this size


@dataclass(frozen=True, eq=False)
class Calibration:
    """Power is the mean, over the `bands` that have a value there, of each one's power times its gain.

    Zeros that are no fill read as `floor`, so that their logarithm exists. If the image is `speckled`,
    a flat patch is fill whatever its value, unless the band's `clipping` explains it.
    """

    bands: tuple[Band, ...]
    guess: Guess
    gains: tuple[float, ...]
    floor: float
    speckled: bool
    clipping: tuple[Clipping | None, ...]

    def power(self, window: Window) -> Floats:
        """The power in a window, with NaN at each band's borders and at the ramps beside them."""
        values = read_bands(self.bands, window)
        powers = to_power(values, self.guess.scale, self.guess.step)
        for band, power, gain, clipping in zip(values, powers, self.gains, self.clipping, strict=True):
            blank = ~(power > 0)
            if self.guess.scale == "db":
                blank |= band == 0
            if self.speckled:
                blank |= flat_squares(band)
            if clipping is not None and blank.any():
                blank &= ~clipping.measured(band, window)
            if blank.any():
                power[borders(blank)] = np.nan
            if gain != 1:
                power *= gain
        power = powers.mean(axis=0) if len(powers) > 1 else powers[0]
        if power.min() > 0:
            return power
        if len(powers) > 1 and (partial := np.isnan(power)).any():
            others = powers[:, partial]
            with np.errstate(invalid="ignore"):
                power[partial] = np.nansum(others, axis=0) / np.isfinite(others).sum(axis=0)
        power[power == 0] = self.floor
        return power

    def reading(self, others: Mapping[Band, Band]) -> "Calibration":
        """The same calibration, with each stored band exchanged for another."""

        def exchanged(band: Band) -> Band:
            if not isinstance(band.store, ComplexStore):
                return others[band]
            real, imaginary = band.store.parts
            return replace(band, store=ComplexStore((others[real], others[imaginary])))

        return replace(self, bands=tuple(map(exchanged, self.bands)))


def calibrate(
    image: StoredImage, options: ImageOptions, guess: Guess | None = None
) -> tuple[Calibration, list[str]]:
    """Settle how to read an image of one date, and say what was found. `guess` overrules its pixels."""
    chips, rows = _sample(image)
    bands, chips = [image.bands[row] for row in rows], chips[rows]
    left = {band: "is blank" for band in image.bands if band not in bands}
    if str(options.scale).lower() not in ("amplitude", "power", "db"):
        bands, chips = as_complex(bands, chips, image.path)
    if options.band is None and (unlike := by_pixels(chips)):
        left |= {bands[row]: reason for row, reason in unlike.items()}
        bands, chips = [band for band in bands if band not in left], np.delete(chips, list(unlike), axis=0)
    guess = _settled(chips, bands, image, options.scale, guess)
    gains, floor = _gains(to_power(chips, guess.scale, guess.step), image, guess.scale)
    is_bytes = guess.scale == "amplitude" and _is_bytes(chips[0])
    clipping = tuple(
        _clipping(band, each, image.shape) if is_bytes else None
        for band, each in zip(bands, chips, strict=True)
    )
    speckled = is_speckled(chips[0])
    labels = ", ".join(band.label for band in bands)
    notes = [f"Read band {labels} of {image.name} as {guess.scale}: {guess.reason}."]
    notes += [f"Left out band {band.label} of {image.name}, which {why}." for band, why in left.items()]
    if clipping[0] is not None and 0 in clipping[0].levels:
        notes.append(
            "Took runs of zeros as nodata where they reach the image's edge, and else as dark ground."
        )
    elif speckled and flat_squares(chips[0].reshape(-1, chips.shape[-1])).mean() > _NOTABLE:
        notes.append("Took flat patches, such as borders of zeros, as nodata.")
    return Calibration(tuple(bands), guess, gains, floor, speckled, clipping), notes


def _is_bytes(chips: NDArray) -> bool:
    """Whether a band has 8 bits, even if nodata has turned it to floats."""
    values = chips[np.isfinite(chips)] if chips.dtype.kind == "f" else chips
    return bool(values.min() >= 0 and values.max() <= 255 and (values == values.astype(np.uint8)).all())


def _clipping(band: Band, chips: NDArray, shape: tuple[int, int]) -> Clipping | None:
    """A large image is read for this only if its chips are clipped."""
    windows = strips(shape, _SCAN_PIXELS)
    levels = clipped_levels(read_bands([band], windows[0]) if len(windows) == 1 else chips)
    return find_clipping(levels, (read_bands([band], window)[0] for window in windows)) if levels else None


def _settled(
    chips: NDArray, bands: list[Band], image: StoredImage, given: str | None, guess: Guess | None
) -> Guess:
    if given is None:
        guess = guess or guess_scale(chips, bands, Path(image.path).stem)
        return replace(guess, reason=f"{guess.reason} (override with --scale)")
    if (scale := str(given).lower()) not in SCALES:
        raise InputError(f"scale must be one of {', '.join(SCALES)}, not {given!r}.")
    if (scale == "complex") != (chips.dtype.kind == "c"):
        raise InputError(f"The scale cannot be {given!r}: the pixels are of type {chips.dtype}.")
    return Guess(scale, "as asked", decibel_step(measurements(chips[0])) if scale == "db" else 1.0)


def _gains(powers: Floats, image: StoredImage, scale: str) -> tuple[tuple[float, ...], float]:
    """Give each band the first one's typical power, so that a weak one such as VH averages speckle too."""
    valid = powers > 0
    if not valid.any(axis=(1, 2, 3)).all():
        raise EmptyInputError(
            f"{image.path} has no valid pixels when read as {scale}. Is that its scale (--scale)?"
        )
    gains = [1.0]
    for power, known in zip(powers[1:], valid[1:], strict=True):
        # A band that covers only a part is compared on that part, so that it leaves no seam. Fill is flat.
        both = known & valid[0] & (power != np.roll(power, 1, axis=-1))
        ours, theirs = (both, both) if both.any() else (known, valid[0])
        gains.append(float(np.median(powers[0][theirs])) / float(np.median(power[ours])))
    lowest = min(
        gain * float(power[known].min()) for gain, power, known in zip(gains, powers, valid, strict=True)
    )
    return tuple(gains), lowest / len(gains)


def _sample(image: StoredImage) -> tuple[NDArray, list[int]]:
    """Chips (bands, k, rows, columns) from all over the image, and the bands that vary in them.

    If none does, the one chip is the first strip of the image that shows anything.
    """
    seen: set[float] = set()
    for windows in (chip_windows(image.shape), *([strip] for strip in strips(image.shape, _SCAN_PIXELS))):
        chips = np.stack([read_bands(image.bands, window) for window in windows], axis=1)
        levels = list(map(_levels, chips))
        if rows := [row for row, each in enumerate(levels) if len(each) > 1]:
            return chips, rows
        seen.update(*levels)
    size = f"{image.path} ({image.shape[1]} x {image.shape[0]} pixels)"
    size += f" of {time:%Y-%m-%d}" if (time := image.bands[0].time) else ""
    if seen:
        raise EmptyInputError(f"{size} is blank: every valid pixel has the value {seen.pop():g}.")
    raise EmptyInputError(f"{size} has no valid pixels (0 %): all are nodata or zero.")


def _levels(values: NDArray) -> set[float]:
    """The lowest and the highest valid value: two if the pixels vary, one if not, none if all are blank."""
    if not values.any():
        return set()
    valid = values[np.isfinite(values) & (values != 0)]
    return {valid.min().item(), valid.max().item()} if valid.size else set()
