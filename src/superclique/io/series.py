"""A series of dates, from a list of images or from the bands of one."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .bands import Band, Image, polarisation
from .dates import given_times, time_in
from .images import open_image
from .options import Bands, ImageOptions

# Bands that processors put beside the backscatter.
_AUXILIARY = (
    "alpha",
    "angle",
    "incidence",
    "mask",
    "elevation",
    "layover",
    "shadow",
    "phase",
    "latitude",
    "longitude",
)


def open_dates(sources: Sequence[Any], options: ImageOptions) -> list[Image]:
    """An image for each date in the sources, earliest first; or, if any has no date, all undated as given."""
    images = [_chosen(open_image(source, options), options.band) for source in sources]
    images = _by_folder(images) if options.dates is None else _as_given(images, given_times(options.dates))
    return _ordered(_joined([scene for image in images for scene in _by_date(image)]))


def _chosen(image: Image, choice: Bands | None) -> Image:
    """The image with the bands asked for, or else with all but those whose names say they are no radar."""
    if choice is None:
        bands = [band for band in image.bands if not any(word in band.name.lower() for word in _AUXILIARY)]
        return replace(image, bands=tuple(bands) or image.bands)
    found = [_named(image.bands, str(each).lower()) for each in np.atleast_1d(np.array(choice, object))]
    if not (found and all(found)):
        names = (f"{n} ({band.name})" if band.name else str(n) for n, band in enumerate(image.bands, 1))
        raise InputError(f"{image.path} has no band {choice!r}. Its bands are {', '.join(names)}.")
    return replace(image, bands=tuple(dict.fromkeys(band for bands in found for band in bands)))


def _named(bands: tuple[Band, ...], wanted: str) -> list[Band]:
    """The band of that number, or those of that name, or else those with that word in their names."""
    return (
        [band for number, band in enumerate(bands, 1) if str(number) == wanted]
        or [band for band in bands if band.name.lower() == wanted]
        or [band for band in bands if wanted in band.words]
    )


def _as_given(images: list[Image], times: list[datetime]) -> list[Image]:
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


def _by_folder(images: list[Image]) -> list[Image]:
    """Date undated files by their folders, as in 2024-01-05/VV.tif, if those tell them apart."""
    times = [time_in(Path(image.path).parent.name) for image in images]
    if None in times or len(set(times)) < 2 or any(band.time for image in images for band in image.bands):
        return images
    return [image.dated([time] * len(image.bands)) for image, time in zip(images, times, strict=True)]


def _by_date(image: Image) -> list[Image]:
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


def _joined(scenes: list[Image]) -> list[Image]:
    """The scenes, with the polarisations of one acquisition as one scene even if each has its own file."""
    joined: list[Image] = []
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


def _polarisations(scene: Image) -> set[str | None]:
    return {polarisation(band.name) for band in _labelled(scene)}


def _labelled(scene: Image) -> list[Band]:
    """The bands, with the file's name for a lone band that has none of its own."""
    return [
        replace(band, name=band.name or Path(scene.path).stem * (len(scene.bands) == 1))
        for band in scene.bands
    ]


def _ordered(scenes: list[Image]) -> list[Image]:
    undated = [scene for scene in scenes if scene.bands[0].time is None]
    if not undated:
        return sorted(scenes, key=lambda scene: scene.bands[0].time or datetime.min)
    if len(undated) < len(scenes):
        note = f"{undated[0].name} has no date, so the order of the list counts. Give all with --dates."
        scenes = [replace(scene, notes=(*scene.notes, note)) for scene in scenes]
    return [scene.dated([None] * len(scene.bands)) for scene in scenes]
