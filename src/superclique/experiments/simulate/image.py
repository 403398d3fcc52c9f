"""One simulated radar image. It holds no pixels: any window is drawn on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...compute import in_threads
from ...errors import LimitError
from ...io.tiles import Window
from .damage import RadarDamage, Sensor
from .distortion import Distortion
from .noise import add_texture, speckle
from .painting import paint_fields, paint_hedges

PER_DB = np.float32(np.log(10) / 10)  # by definition, power = exp(PER_DB * decibels)
UNIT_AMPLITUDE = 200  # the 16-bit value of power 1, much as in a Sentinel-1 GRD
LARGEST_IMAGE = 4_000_000_000  # pixels: a file of 8 GB, and the limit of `match`

# Round numbers, by judgement.
BAND_PIXELS = 1 << 19  # a thread draws this many at a time
FILE_TILE = 512  # the side of a file's tiles
MARGIN = 16  # pixels of open land around the outermost line
MOST_CHECKS = 20_000  # places at which an error is measured
LABEL = "Simulated radar image, made by superclique. It shows no real place."


@dataclass(frozen=True)
class PaintedLines:
    """Lines to paint, in pixel coordinates."""

    segments: Floats  # (n, 2, 2)
    tones: Floats  # (n,) dB over the mean field
    steps: Floats  # (n,) dB from the field on one side to that on the other

    def reaching(self, top: float, bottom: float) -> "PaintedLines":
        """Those that have a part between two rows."""
        start, stop = self.segments[:, :, 1].T
        rows = np.flatnonzero((np.maximum(start, stop) >= top) & (np.minimum(start, stop) <= bottom))
        return PaintedLines(self.segments[rows], self.tones[rows], self.steps[rows])


def framed(points: Floats, pixel: float, rng: np.random.Generator) -> tuple[tuple[int, int], Floats]:
    """The shape and the top left corner of an image that shows all of (n, 2) points."""
    margin = (MARGIN + rng.random(2)) * pixel  # no two dates share a grid
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    columns, rows = (int(size) for size in (high - low) / pixel)
    if rows * columns > LARGEST_IMAGE:
        raise LimitError(
            f"the image would have {columns:,} x {rows:,} pixels, and the limit is {LARGEST_IMAGE:,}: "
            "choose a larger pixel"
        )
    return (rows, columns), np.array([low[0], high[1]])


@dataclass(frozen=True)
class SimulatedImage(ABC):
    """A north-up image whose stated georeferencing is wrong by `distortion`."""

    shape: tuple[int, int]
    corner: Floats  # (2,) the stated coordinates of its top left corner
    distortion: Distortion  # between the map and the image's stated coordinates
    checks: Floats  # (c, 2) places of the map that the image shows
    keys: tuple[int, int]  # of the ground's texture, and of this date's speckle
    damage: Sensor
    crs: str | None

    def to_coordinates(self, xy: Floats) -> Floats:
        """Pixel coordinates (column, row) to the image's stated coordinates."""
        return self.corner + np.asarray(xy) * [self.damage.pixel, -self.damage.pixel]

    def to_pixels(self, xy: Floats) -> Floats:
        """The image's stated coordinates to pixel coordinates (column, row)."""
        return (np.asarray(xy) - self.corner) / [self.damage.pixel, -self.damage.pixel]

    def error(self, to_map: Callable[[Floats], Floats]) -> float:
        """The root mean square error, in pixels, of an estimated `to_map`."""
        return self.distortion.error(to_map, self.checks) / self.damage.pixel

    def power(self, window: Window | None = None) -> Floats:
        """The float32 power of the whole image, or of a window (row0, row1, col0, col1)."""
        top, bottom, left, right = map(int, window or (0, self.shape[0], 0, self.shape[1]))
        rows = max(BAND_PIXELS // (right - left), 1)
        bands = [(row, min(row + rows, bottom), left, right) for row in range(top, bottom, rows)]
        return np.concatenate(in_threads(self._speckled, bands))

    def write(self, path: str | PathLike[str], *, compress: bool = False) -> Path:
        """Save the amplitude as a tiled 16-bit GeoTIFF, a strip at a time, and return its path."""
        import rasterio

        (rows, columns), pixel = self.shape, self.damage.pixel
        transform = rasterio.Affine(pixel, 0, self.corner[0], 0, -pixel, self.corner[1])
        layout = {"tiled": True, "blockxsize": FILE_TILE, "blockysize": FILE_TILE, "bigtiff": "if_safer"}
        layout |= {"compress": "deflate"} if compress else {}
        with rasterio.open(
            path, "w", "GTiff", columns, rows, 1, self.crs, transform, "uint16", **layout
        ) as file:
            file.update_tags(TIFFTAG_IMAGEDESCRIPTION=LABEL)
            for top in range(0, rows, FILE_TILE):
                bottom = min(top + FILE_TILE, rows)
                amplitude = np.rint(UNIT_AMPLITUDE * np.sqrt(self.power((top, bottom, 0, columns))))
                stored = np.clip(amplitude, 1, np.iinfo(np.uint16).max).astype(np.uint16)
                file.write(stored, 1, window=((top, bottom), (0, columns)))
        return Path(path)

    @abstractmethod
    def backscatter(self, window: Window) -> Floats:
        """The power in a window without its speckle. That of the mean field is 1."""

    def _speckled(self, window: Window) -> Floats:
        return self.backscatter(window) * speckle(
            window, self.keys[1], self.damage.looks, self.damage.correlation
        )

    def _to_ground(self) -> Floats:
        """The affine part, (2, 3), of the way from a pixel to the map, in pixels from the map's centre."""
        distortion, pixel = self.distortion, self.damage.pixel
        origin = (self.corner - distortion.centre - distortion.shift) / pixel
        return np.linalg.solve(distortion.linear, np.column_stack([np.diag([1.0, -1.0]), origin]))


@dataclass(frozen=True)
class RadarImage(SimulatedImage):
    """An image of flat ground, with hedges as bright strokes between fields."""

    damage: RadarDamage
    strokes: PaintedLines

    def backscatter(self, window: Window) -> Floats:
        damage = self.damage
        strokes = self.strokes.reaching(window[0] - damage.width, window[1] + damage.width)
        fields = paint_fields(window, strokes.segments, strokes.steps)
        hedges, cover = paint_hedges(window, strokes.segments, strokes.tones, damage.width)
        if damage.texture:
            corner = window[0], window[2]
            add_texture(fields, hedges, cover, corner, self._to_ground(), self.keys[0], damage.texture)
        return (1 - cover) * np.exp(PER_DB * fields) + cover * np.exp(PER_DB * hedges)
