"""A series of dates, from a list of images or from the bands of one."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..compute import in_threads
from ..errors import InputError
from .backscatter import by_name
from .bands import Band, StoredImage, polarisation
from .dates import given_times, readings_of, time_in
from .images import open_images
from .options import Bands, ImageOptions


@dataclass(frozen=True, eq=False)
class Acquisition:
    """One date: an `image` of the bands to match, and all the bands that are `stored` for that date."""

    image: StoredImage
    stored: tuple[Band, ...]


def open_dates(sources: Sequence[Any], options: ImageOptions) -> list[Acquisition]:
    """A scene for each date in the sources, earliest first; or, if any has no date, all undated as given."""
    each = partial(open_images, options=options)
    are_paths = all(isinstance(source, str | os.PathLike) for source in sources)  # a handle is one thread's
    opened = in_threads(each, sources) if are_paths else list(map(each, sources))
    images = [image for grids in opened for image in _chosen(grids, options.band)]
    images = _by_paths(images) if options.dates is None else _as_given(images, given_times(options.dates))
    dates = _ordered(_joined([scene for image in images for scene in _by_date(image)]))
    files = defaultdict(list)
    for band in (band for grids in opened for image in grids for band in image.bands):
        files[band.store].append(band)
    users = Counter(store for image in dates for store in {band.store for band in image.bands})
    # A file of one date goes whole into the corrected image, with its angles and masks.
    stores = [{band.store for band in image.bands} for image in dates]
    return [
        Acquisition(
            image, tuple(files[own.pop()]) if sum(users[store] for store in own) == 1 else image.bands
        )
        for image, own in zip(dates, stores, strict=True)
    ]


def _chosen(grids: list[StoredImage], choice: Bands | None) -> list[StoredImage]:
    """The images of one source with the bands asked for, or else with those that may be backscatter."""
    bands = [band for image in grids for band in image.bands]
    if choice is None:
        chosen = by_name(bands)
    else:
        found = [_named(bands, str(each).lower()) for each in np.atleast_1d(np.array(choice, object))]
        if not (found and all(found)):
            names = (f"{n} ({band.name})" if band.name else str(n) for n, band in enumerate(bands, 1))
            raise InputError(f"{grids[0].path} has no band {choice!r}. Its bands are {', '.join(names)}.")
        chosen = list(dict.fromkeys(band for each in found for band in each))
    homes = {band: image for image in grids for band in image.bands}
    images = [replace(image, bands=tuple(band for band in chosen if homes[band] is image)) for image in grids]
    return [image for image in images if image.bands]


def _named(bands: list[Band], wanted: str) -> list[Band]:
    """The band of that number, or those of that name, or else those with that word in their names."""
    return (
        [band for number, band in enumerate(bands, 1) if str(number) == wanted]
        or [band for band in bands if band.name.lower() == wanted]
        or [band for band in bands if wanted in (*band.words, polarisation(band.name))]
    )


def _as_given(images: list[StoredImage], times: list[datetime]) -> list[StoredImage]:
    """The images with the user's dates: one for each date found, or for each band of a single image."""
    found = [scene for image in images for scene in _by_date(image)]
    if len(found) == len(times):
        return [scene.dated([time] * len(scene.bands)) for scene, time in zip(found, times, strict=True)]
    if len(images) == 1:
        bands = images[0].bands
        if len(bands) == len(times):
            return [images[0].dated(times)]
        kinds = [polarisation(band.name) for band in bands]
        if None not in kinds and set(Counter(kinds).values()) == {len(times)}:
            return [images[0].dated([times[kinds[:n].count(kind)] for n, kind in enumerate(kinds)])]
    choice = f", or one for each of its {len(images[0].bands)} bands" if len(images) == 1 else ""
    raise InputError(
        f"dates (--dates) has {len(times)} dates for {len(found)} images. Give one for each image{choice}."
    )


def _by_paths(images: list[StoredImage]) -> list[StoredImage]:
    """Date undated files by what only all their paths together can tell.

    That is their folders, as in 2024-01-05/VV.tif, or whether names such as 05-01-2024 have the day first.
    """
    if len(images) < 2 or any(band.time for image in images for band in image.bands):
        return images
    times: Sequence[datetime | None] = [time_in(Path(image.path).parent.name) for image in images]
    if None in times or len(set(times)) < 2:
        readings = readings_of([image.name for image in images])
        if len(readings) > 1 and any(each != sorted(each) for each in readings):
            raise InputError(
                f"Names such as {images[0].name} may have the day or the month first, so the order of the "
                "images is unknown. Give their dates with dates= (--dates), as 2024-01-05."
            )
        if len(readings) != 1:
            return images
        times = readings[0]
    return [image.dated([time] * len(image.bands)) for image, time in zip(images, times, strict=True)]


def _by_date(image: StoredImage) -> list[StoredImage]:
    """An image for each time that the bands have."""
    dates = defaultdict(list)
    for band in image.bands:
        dates[band.time].append(band)
    if len(dates) > 1 and None in dates:
        raise InputError(
            f"Some bands of {image.path} have a date, but band {dates[None][0].index} has none. Give a date "
            "for each band (--dates), or choose the bands (--band)."
        )
    return [replace(image, bands=tuple(bands)) for bands in dates.values()]


def _joined(scenes: list[StoredImage]) -> list[StoredImage]:
    """The scenes, with the polarisations of one acquisition as one scene even if each has its own file."""
    joined: list[StoredImage] = []
    latest: dict[Any, int] = {}
    for scene in scenes:
        key, own = (scene.bands[0].time, scene.grid), _polarisations(scene)
        theirs = _polarisations(joined[latest[key]]) if key[0] and key in latest else {None}
        if None in own | theirs or own & theirs:
            latest[key] = len(joined)
            joined.append(scene)
        else:
            first = joined[latest[key]]
            joined[latest[key]] = replace(first, bands=(*_labelled(first), *_labelled(scene)))
    return joined


def _polarisations(scene: StoredImage) -> set[str | None]:
    return {polarisation(band.name) for band in _labelled(scene)}


def _labelled(scene: StoredImage) -> list[Band]:
    """The bands, with the file's name for a lone band that has none of its own."""
    return [
        replace(band, name=band.name or Path(scene.path).stem * (len(scene.bands) == 1))
        for band in scene.bands
    ]


def _ordered(scenes: list[StoredImage]) -> list[StoredImage]:
    undated = [scene for scene in scenes if scene.bands[0].time is None]
    if not undated:
        return sorted(scenes, key=lambda scene: scene.bands[0].time or datetime.min)
    if len(scenes) > 1:
        note = f"{undated[0].name} has no date, so the order of the list counts. Give all with --dates."
        scenes = [replace(scene, notes=(*scene.notes, note)) for scene in scenes]
    return [scene.dated([None] * len(scene.bands)) for scene in scenes]
