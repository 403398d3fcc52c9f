"""Which bands of an image are radar, by their names and by their pixels."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .bands import Band, polarisation, read_bands
from .radiometry import blocks_of, is_signed, measurements
from .tiles import Window

# Bands that processors put beside the backscatter.
_ANCILLARY = re.compile(
    r"(?i)angle|incidence|mask|elevation|layover|shadow|phase|latitude|longitude"
    r"|(?<![a-z])(alpha|dem|coh|coherence|ratio)(?![a-z])|[hv]{2} ?/ ?[hv]{2}"
)
_PARTS = ({"i", "real", "re"}, {"q", "imag", "imaginary", "im"})
# The limits below are judgements.
# Ancillary bands are smooth: `_roughness` is 0.15 on a slope and about 0.3 on terrain. It is 0.5 to 1 in
# radar, and differs by a few per cent between the polarisations of one image.
_SMOOTHER = 0.6
_FEWEST_LEVELS = 8  # a band with no more is a mask
_LEVEL_RATIO = 150.0  # 22 dB; polarisations differ by less, and an angle in degrees from power by more
_CHANCE = 0.1  # a correlation, or a mean over its standard deviation, that I and Q stay below


@dataclass(frozen=True)
class ComplexStore:
    """One complex band, from those of its real and its imaginary part."""

    parts: tuple[Band, Band]

    def read(self, indexes: tuple[int, ...], window: Window) -> NDArray:
        return _joined(read_bands(self.parts, window))


def by_name(bands: list[Band]) -> list[Band]:
    """The bands whose names do not deny that they are backscatter; only polarisations, if any is named."""
    bands = [band for band in bands if not _ANCILLARY.search(band.name)] or bands
    if any(polarisation(band.name) for band in bands):
        return [band for band in bands if polarisation(band.name) or not band.name]
    return bands


def by_pixels(chips: NDArray) -> dict[int, str]:
    """The rows of chips (bands, k, rows, columns) that are unlike the radar among them, and how."""
    if len(chips) == 1:
        return {}
    values, roughness = [measurements(each) for each in chips], np.array([_roughness(each) for each in chips])
    few = np.array([len(np.unique(each[:: 1 + each.size // 2000])) <= _FEWEST_LEVELS for each in values])
    if few.all():
        return {}
    smooth = few | (roughness < _SMOOTHER * roughness[~few].max())
    unlike = dict.fromkeys(np.flatnonzero(smooth).tolist(), "has no speckle")
    rows = np.flatnonzero(~smooth).tolist()
    if chips.dtype.kind == "c":
        return unlike
    # The scale is the one that most bands share, or else that of the roughest.
    levels = np.array([np.inf if is_signed(values[row]) else abs(np.median(values[row])) for row in rows])
    alike = (levels[:, None] <= levels * _LEVEL_RATIO) & (levels <= levels[:, None] * _LEVEL_RATIO)
    kept = np.compress(alike[np.lexsort((-roughness[rows], -alike.sum(axis=1)))[0]], rows)
    return unlike | {row: "is on another scale" for row in rows if row not in kept}


def as_complex(bands: list[Band], chips: NDArray, name: str) -> tuple[list[Band], NDArray]:
    """Complex bands and their chips if the image holds I and Q as pairs of bands; else both as they are."""
    halves = [row for row, each in enumerate(chips) if _is_half(bands[row], each)]
    if len(halves) < min(2, len(bands)):  # a lone one beside other bands is their phase
        return [band for row, band in enumerate(bands) if row not in halves], np.delete(chips, halves, axis=0)
    halves.sort(key=lambda row: polarisation(bands[row].name) or "")
    pairs = list(zip(halves[::2], halves[1::2], strict=False))
    if len(halves) % 2:
        raise InputError(
            f"Band {bands[halves[-1]].label} of {name} swings about zero as I or Q does, and has no partner. "
            "Give both parts as bands of one image, or their intensity."
        )
    joined = [replace(bands[i], store=ComplexStore((bands[i], bands[q]))) for i, q in pairs]
    return joined, np.concatenate([_joined(chips[list(pair)]) for pair in pairs])


def is_speckled(chips: NDArray) -> bool:
    """Whether neighbours in one band mostly differ, as they do not in a drawing or a map of classes."""
    blocks = blocks_of(chips)
    return bool(len(blocks) and np.median((blocks[:, 1:] != blocks[:, :-1]).mean(axis=1)) > 0.7)


def _joined(parts: NDArray) -> NDArray:
    return (parts[:1] + 1j * parts[1:]).astype(np.complex64)


def _is_half(band: Band, chips: NDArray) -> bool:
    """Whether a band is I or Q: about zero in every small block, and with no tail longer than the other."""
    if chips.dtype.kind not in "if" or not len(blocks := blocks_of(chips)) or blocks.min() >= 0:
        return False
    if any(words & set(band.words) for words in _PARTS):
        return bool(abs(np.mean(np.sign(blocks))) < 3 * _CHANCE)
    scores = blocks / np.sqrt((blocks**2).mean(axis=1, keepdims=True))
    means = scores.mean(axis=1)
    return bool(
        abs(means.mean()) < _CHANCE
        and means.std() < 3 * _CHANCE
        and abs((scores**3).mean() - 3 * means.mean()) < _CHANCE
    )


def _roughness(chips: NDArray) -> float:
    """The typical difference between neighbours, over that between pixels seven apart."""
    if not len(blocks := blocks_of(chips)):
        return 0.0
    squares = blocks.reshape(-1, 8, 8)
    near = sum(np.abs(np.diff(squares, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2))
    far = sum(np.abs(squares.take(0, axis) - squares.take(-1, axis)).mean(axis=1) for axis in (1, 2))
    return float(np.median(near / np.maximum(far, near / 2)))
