"""One date's image of the countryside, drawn on cells that are finer than a hedge is wide."""

import datetime
from dataclasses import dataclass

import numpy as np

from ....arrays import Floats
from ....io.tiles import Window
from ....plot.strokes import stroke
from ....radar.pictures import multilooked
from ..damage import CountryDamage
from ..image import PER_DB, SimulatedImage
from ..painting import paint_fields
from .canopy import RAGGED, illuminate, mottle, raise_hedges, roughen

# By judgement.
LARGEST_CELL = 2.5  # metres: about three across the median hedge
MOST_CELLS = 1 << 22  # drawn at once
STRIP_WIDTH = 7.0  # metres: of a road or a verge
WOOD_HEIGHT = 2.5  # times the median hedge's
NOISE_FLOOR = 0.03  # the receiver's own power: Sentinel-1's is 15 dB below a field's in VV


@dataclass(frozen=True)
class Cover:
    """What covers the ground on one date, as segments (n, 2, 2) in the map's coordinates."""

    field_edges: Floats
    steps: Floats  # dB across each of them
    wood_edges: Floats  # anticlockwise round each wood
    strips: Floats  # roads and verges
    strip_tones: Floats  # dB over the mean field
    hedges: Floats
    traits: Floats  # (n, 3) each hedge's half width and height in metres, and its power
    foliage: float  # the power of a wood


@dataclass(frozen=True)
class CountryImage(SimulatedImage):
    """An image of hedges that lean and cast shadows, among fields, roads and woods."""

    damage: CountryDamage
    date: datetime.date
    beam: Floats  # (2,) the unit vector, as (column, row), in which the beam travels
    cover: Cover

    @property
    def name(self) -> str:
        """A name for its file, which tells the date."""
        return f"simulated_{self.date:%Y%m%d}.tif"

    def backscatter(self, window: Window) -> Floats:
        top, bottom, left, right = window
        pixel, cover = self.damage.pixel, self.cover
        fine = int(np.ceil(pixel / LARGEST_CELL))
        tangent = np.tan(np.radians(self.damage.incidence))
        highest = (1 + 2 * RAGGED) * cover.traits[:, 1].max(initial=WOOD_HEIGHT * self.damage.height)
        margin = int(highest * (tangent + 1 / tangent) / pixel) + 2  # whatever leans or shades into it
        layers = [
            fine * self.to_pixels(self.distortion.to_data(segments))
            for segments in (cover.field_edges, cover.wood_edges, cover.strips, cover.hedges)
        ]
        rows = max(MOST_CELLS // (fine**2 * (right - left + 2 * margin)), 2 * margin)
        bands = []
        for row in range(top, bottom, rows):
            r0, r1 = row - margin, min(row + rows, bottom) + margin
            cells = self._draw(
                (fine * r0, fine * r1, fine * (left - margin), fine * (right + margin)), layers, fine
            )
            pixels = multilooked(cells, fine)
            bands.append(pixels[margin:-margin, margin:-margin])
        power = np.concatenate(bands)
        mottle(power, (top, left), self._to_ground() * pixel, self.keys[0] + 2)
        return power + np.float32(NOISE_FLOOR)

    def _draw(self, window: Window, layers: list[Floats], fine: int) -> Floats:
        """The power of a window of cells, given the cover's four sets of segments in cells."""
        field_edges, wood_edges, strips, hedges = layers
        cover, cell, corner = self.cover, self.damage.pixel / fine, (window[0], window[2])
        ground = np.exp(PER_DB * paint_fields(window, field_edges, cover.steps))
        share, strip = stroke(window, strips, STRIP_WIDTH / cell)
        paved = strip >= 0
        ground[paved] += share[paved] * (np.exp(PER_DB * cover.strip_tones)[strip[paved]] - ground[paved])

        wooded = np.abs(paint_fields(window, wood_edges, np.ones(len(wood_edges)))) > 0.5
        top = wooded * np.float32(max(WOOD_HEIGHT * self.damage.height, 0.1) / cell)
        tone = np.full_like(top, cover.foliage)
        raise_hedges(
            top, tone, hedges - np.array(corner[::-1], float), cover.traits / np.array([cell, cell, 1.0])
        )
        roughen(top, corner, self._to_ground() * [cell, cell, self.damage.pixel], self.keys[0])
        return illuminate(ground, top, tone, self.beam, np.tan(np.radians(self.damage.incidence)))
