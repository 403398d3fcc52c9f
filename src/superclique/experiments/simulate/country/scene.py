"""A register of hedges, what has become of them, and a series of radar images of the whole countryside."""

import datetime
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from ....arrays import Floats, Mask
from ....changes.editing.chainage import segments_of
from ....errors import InputError
from ....segments.geometry import divided, lengths, middles, thinned
from ..damage import STEEPEST_WARP, CountryDamage, Displacement
from ..distortion import draw_distortion
from ..image import MOST_CHECKS, framed
from ..landscape import CRS, generators
from ..noise import draw_key
from ..radar import write_hedges
from .cover import covers
from .history import draw_history
from .image import CountryImage
from .land import Land, generated_land, real_land

FIRST_DAY = datetime.date(2024, 1, 6)  # any day of midwinter, since the seasons count from it
SLIP = 400.0  # metres over which a draughtsman's error changes; a judgement


@dataclass(frozen=True)
class CountryScene:
    """An out-of-date register, the truth about it, and an image for each date.

    In `gone` and `new`, `date` is that of the first image to show the change, and empty if all do.
    """

    register: GeoDataFrame
    gone: GeoDataFrame  # map_id, date, is_gap, border_stays; where the hedge stood on the ground
    new: GeoDataFrame  # date
    images: tuple[CountryImage, ...]
    land: Land

    def write(self, folder: str | PathLike[str], *, compress: bool = False) -> list[Path]:
        """Save the images as `simulated_YYYYMMDD.tif` in a folder, and return their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        return [image.write(Path(folder, image.name), compress=compress) for image in self.images]

    def write_register(self, path: str | PathLike[str]) -> Path:
        """Save the register as a GeoPackage whose feature ids are its index, and return its path."""
        return write_hedges(self.register, path)


def simulate_country(
    hedges: Any = 1200, *, roads: Any = None, woods: Any = None, seed: int = 0, **damage: Any
) -> CountryScene:
    """Image whole countryside, in which hedges have a height and most lines are no hedges.

    Parameters
    ----------
    hedges : int, path or GeoDataFrame
        The number of field borders to generate, with their roads and woods; or real hedges, as lines or
        thin polygons.
    roads, woods : path or GeoDataFrame, optional
        Lines and polygons that go with real hedges.
    seed : int
        The same seed gives the same scene.
    **damage
        Any of `CountryDamage`'s parameters, such as `pixel`, `looks`, `dates`, `removed` and `planted`.

    Returns
    -------
    CountryScene
        The `register`, the truth in `gone` and `new`, and the `images`, which are drawn on demand.

    Examples
    --------
    >>> import superclique
    >>> scene = superclique.simulate_country(200, dates=3, removed=0, gapped=0)
    >>> len(scene.images), len(scene.gone)
    (3, 0)
    """
    settings = CountryDamage(**damage)
    for_land, for_history, for_cover, for_map, *for_dates = generators(seed, 4 + settings.dates)
    if not isinstance(hedges, Real):
        land = real_land(hedges, roads, woods)
    elif roads is None and woods is None:
        land = generated_land(hedges, seed, for_land)  # type: ignore[arg-type]
    else:
        raise InputError("roads and woods go with real hedges; generated hedges have their own")
    if not len(land.hedges):
        raise InputError(f"{hedges} borders are too few to hold a hedge")
    past, crs = draw_history(land.hedges, settings, for_history), land.crs or CRS
    days = [FIRST_DAY + datetime.timedelta(date * settings.revisit) for date in range(settings.dates)]

    places = shapely.get_coordinates(land.hedges)
    centre, checks, ground_key = places.mean(axis=0), thinned(places, MOST_CHECKS), draw_key(for_land)
    images = []
    for date, (cover, rng) in enumerate(zip(covers(land, past, settings, for_cover), for_dates, strict=True)):
        distortion = draw_distortion(settings, centre, rng)
        shape, corner = framed(distortion.to_data(places), settings.pixel, rng)
        keys, beam = (ground_key, draw_key(rng)), _beam(date, settings)
        images.append(
            CountryImage(shape, corner, distortion, checks, keys, settings, crs, days[date], beam, cover)
        )

    wavelength = max(SLIP, settings.astray / STEEPEST_WARP)
    slip = draw_distortion(
        Displacement(shift=0, warp=settings.astray, wavelength=wavelength), centre, for_map
    )
    mapped = np.unique(past.hedge[past.mapped])
    register = GeoDataFrame(
        geometry=shapely.transform(land.hedges[mapped], slip.to_data), index=mapped, crs=crs
    )
    shown = np.array(["NaT", *days[1:], "NaT"], "datetime64[ns]")
    losses = {
        "map_id": past.hedge,
        "date": shown[past.last],
        "is_gap": past.is_gap,
        "border_stays": past.border_stays,
    }
    gone = GeoDataFrame(losses, geometry=past.lines, crs=crs)[past.last < settings.dates]
    new = GeoDataFrame({"date": shown[past.first]}, geometry=past.lines, crs=crs)[~past.mapped]
    return CountryScene(
        register, gone.reset_index(drop=True), new.reset_index(drop=True), tuple(images), land
    )


def precision_recall(found: Any, true: Any, reach: float = 15.0) -> tuple[float, float]:
    """The shares of the length of `found` lines near `true` ones, and the reverse. Of nothing, they are 1."""
    shares = []
    for lines, others in ((found, true), (true, found)):
        total = shapely.length(np.asarray(getattr(lines, "geometry", lines), object)).sum()
        shares.append(float(length_near(lines, others, reach).sum() / total) if total else 1.0)
    return shares[0], shares[1]


def length_near(lines: Any, others: Any, reach: float) -> Floats:
    """The length of each of `lines` that lies within `reach` of any of `others`."""
    (pieces, line), (other_pieces, _) = (_short_pieces(each, reach / 4) for each in (lines, others))
    near: Mask = KDTree(middles(other_pieces)).query(middles(pieces))[0] <= reach
    return np.bincount(line, lengths(pieces) * near, len(lines)).astype(float)


def _short_pieces(lines: Any, longest: float) -> tuple[Floats, np.ndarray]:
    edges, line = segments_of(np.asarray(getattr(lines, "geometry", lines), object))
    pieces, edge = divided(edges, longest)
    return pieces, line[edge]


def _beam(date: int, damage: CountryDamage) -> Floats:
    """The radar looks to its right: east when it flies north, and west when it flies south."""
    descending = int((date + 1) * damage.descending) > int(date * damage.descending)
    heading = np.radians(damage.heading)
    return np.array([-np.cos(heading) if descending else np.cos(heading), -np.sin(heading)])
