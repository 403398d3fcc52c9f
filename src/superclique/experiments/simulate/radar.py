"""Radar scenes: an out-of-date hedge map, and speckled images of the ground on one date or several."""

from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats, Mask
from ...segments.geometry import divided, middles, thinned
from .damage import RadarDamage
from .distortion import draw_distortion
from .image import MOST_CHECKS, PaintedLines, RadarImage, framed
from .landscape import CRS, generators, georeferenced, landscape, scatter_beside
from .noise import draw_key
from .painting import field_steps

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# By judgement.
CHORDS_PER_WAVE = 24  # a long hedge bends in straight pieces, which stray by about 1 % of a wave's amplitude
FURROW_CONTRAST = 0.5  # as a share of a hedge's, in dB
LABEL = "Simulated hedge map, made by superclique. It shows no real place."


@dataclass(frozen=True)
class RadarScene:
    """A map, what has changed on the ground since, and an image for each date."""

    map: Floats  # (m, 2, 2)
    removed: Mask  # (m,) true where the line is gone from the ground
    unmapped: Floats  # (u, 2, 2) the lines on the ground that the map lacks, in the map's coordinates
    images: tuple[RadarImage, ...]
    crs: str | None

    @property
    def image(self) -> RadarImage:
        """The image of the first date."""
        return self.images[0]

    @property
    def standing(self) -> Floats:
        """Every line on the ground, (k, 2, 2), in the map's coordinates."""
        return np.concatenate([self.map[~self.removed], self.unmapped])

    def map_frame(self) -> "GeoDataFrame":
        """The map as a GeoDataFrame, indexed by row."""
        import geopandas
        import shapely

        return geopandas.GeoDataFrame(geometry=shapely.linestrings(self.map), crs=self.crs)

    def write_map(self, path: str | PathLike[str]) -> Path:
        """Save the map as a GeoPackage whose feature ids are the rows, and return its path."""
        return write_hedges(self.map_frame(), path)


def write_hedges(hedges: "GeoDataFrame", path: str | PathLike[str]) -> Path:
    """Save a simulated map, labelled as such, with its index as the feature ids."""
    from ...io.layer_files import write_layer

    write_layer(
        hedges.assign(fid=hedges.index), Path(path), layer="hedges", layer_options={"DESCRIPTION": LABEL}
    )
    return Path(path)


def simulate_radar(
    reference: Any = 2000, *, seed: int = 0, crs: str | None = CRS, **damage: Any
) -> RadarScene:
    """Image a landscape of hedges and crops, with speckle, on one date or several.

    Parameters
    ----------
    reference : int, (m, 2, 2) array, GeoDataFrame or path
        A number of generated hedges, or your own map. 2,000 make an image about 500 pixels across.
    seed : int
        The same seed gives the same scene.
    crs : str, optional
        The CRS of lines that have none.
    **damage
        Any of `RadarDamage`'s parameters. The share `unmapped` of the lines is left off the scene's map,
        and the share `removed` of the others is left off the ground.

    Returns
    -------
    RadarScene
        The `map`, which of its lines are `removed`, the `unmapped` lines, and the `images`, one for each
        date. `image` is the first.

    Examples
    --------
    >>> import superclique
    >>> scene = superclique.simulate_radar(200, dates=2, unmapped=0)
    >>> len(scene.map), len(scene.images)
    (200, 2)
    """
    settings = RadarDamage(**damage)
    for_changes, for_ground, for_crops, *for_dates = generators(seed, 3 + settings.dates)
    lines, own_crs = landscape(reference, seed)
    crs = own_crs or crs
    if isinstance(reference, Real):
        lines = georeferenced(lines)
    mapped = for_changes.random(len(lines)) >= settings.unmapped
    removed = mapped & (for_changes.random(len(lines)) < settings.removed)

    standing = lines[~removed]
    tones = for_ground.normal(settings.contrast, settings.contrast_spread, len(lines))[~removed]
    steps = field_steps(standing, settings.field_spread, for_crops, settings.dates)
    ground_key = draw_key(for_ground)
    images = tuple(
        _take_image(lines, PaintedLines(standing, tones, crops), settings, crs, ground_key, rng)
        for crops, rng in zip(steps, for_dates, strict=True)
    )
    return RadarScene(lines[mapped], removed[mapped], lines[~mapped], images, crs)


def _take_image(
    lines: Floats,
    hedges: PaintedLines,
    damage: RadarDamage,
    crs: str | None,
    ground_key: int,
    rng: np.random.Generator,
) -> RadarImage:
    """One date's image of `hedges`, in the map's coordinates, framed so as to show all of `lines`."""
    distortion = draw_distortion(damage, lines.mean(axis=(0, 1)), rng)
    keys = ground_key, draw_key(rng)
    shape, corner = framed(distortion.to_data(lines.reshape(-1, 2)), damage.pixel, rng)
    checks = middles(thinned(lines, MOST_CHECKS))
    strokes = _in_chords(_with_furrows(hedges, lines, damage, rng), damage.wavelength / CHORDS_PER_WAVE)
    image = RadarImage(shape, corner, distortion, checks, keys, damage, crs, strokes)
    in_pixels = image.to_pixels(distortion.to_data(strokes.segments))
    return replace(image, strokes=replace(strokes, segments=in_pixels))


def _with_furrows(
    hedges: PaintedLines, lines: Floats, damage: RadarDamage, rng: np.random.Generator
) -> PaintedLines:
    furrows = scatter_beside(lines, round(damage.furrows * len(lines)), rng)
    return PaintedLines(
        np.concatenate([hedges.segments, furrows]),
        np.concatenate([hedges.tones, np.full(len(furrows), FURROW_CONTRAST * damage.contrast)]),
        np.concatenate([hedges.steps, np.zeros(len(furrows))]),
    )


def _in_chords(strokes: PaintedLines, longest: float) -> PaintedLines:
    chords, line = divided(strokes.segments, longest)
    return PaintedLines(chords, strokes.tones[line], strokes.steps[line])
