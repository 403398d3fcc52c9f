"""Products as they are downloaded: which files of a folder or a zip hold the backscatter."""

import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..errors import InputError, UnreadableError
from .bands import polarisation

IMAGE_SUFFIXES = (".tif", ".tiff", ".vrt", ".img", ".jp2", ".ntf", ".nc", ".h5", ".png")

# How HyP3, OPERA, SNAP and ESA end the names of the files that they put beside the backscatter.
_ANCILLARY = re.compile(
    r"(?i)(^|[_.-])(masks?|ls_map|inc_map|dem|elevation|rgb|browse|quick-?look|thumbnail|preview|logo"
    r"|thumb|angle|inc|lia|\w*incidence_?angle\w*|number_of_looks|rtc_anf\w*)$|_RTC\d\d_\w+_area$"
)
_FLAGS = re.compile(r"(?i)(.+_)ls_map|(OPERA_.+_)mask")  # HyP3's and OPERA's layover and shadow
_VECTORS = (".shp", ".gpkg", ".geojson", ".gml", ".kml", ".tab")
_BURSTS = re.compile(r"s1.-[ie]w\d-slc-")


def in_zip(archive: Path, member: str) -> str:
    """GDAL's name for a file in a zip."""
    return f"/vsizip/{{{archive.absolute()}}}/{member}"


def members(archive: Path) -> list[str]:
    """The paths of the files in a zip, but for hidden ones."""
    try:
        with zipfile.ZipFile(archive) as packed:
            names = sorted(packed.namelist())
    except (OSError, zipfile.BadZipFile) as error:
        raise UnreadableError(
            f"{archive} cannot be read as a zip: {error}. Was it downloaded whole?"
        ) from error
    return [name for name in names if not PurePosixPath(name).name.startswith(".")]


def contents(path: Path) -> list[str]:
    """GDAL's names for the files of a zip, a folder, or SNAP's .dim with its .data; none for other paths."""
    folder = path.with_suffix(".data") if path.suffix.lower() == ".dim" else path
    if os.path.isdir(folder):  # noqa: PTH112 - which never raises
        return sorted(
            str(file) for pattern in ("[!.]*", "measurement/[!.]*") for file in folder.glob(pattern)
        )
    is_zip = path.suffix.lower() == ".zip" and path.exists()
    return [in_zip(path, name) for name in members(path)] if is_zip else []


def backscatter(names: Sequence[str]) -> list[str]:
    """Those of some files that are images, and by their names no masks, angles or browse pictures."""
    paths = {name: Path(name) for name in names if name.lower().endswith(IMAGE_SUFFIXES)}
    paths = {
        name: path
        for name, path in paths.items()
        if not _ANCILLARY.search(path.stem) and not {"preview", "tie_point_grids"} & set(path.parts[-3:-1])
    }
    # A picture, or OPERA's file of metadata, goes with the images whose names begin as its own.
    others = [path.stem for path in paths.values() if path.suffix.lower() not in (".png", ".h5")]
    return [
        name
        for name, path in paths.items()
        if path.suffix.lower() not in (".png", ".h5")
        or not any(_extends(other, path.stem) for other in others)
    ]


def images_in(path: Path) -> dict[str, str | None]:
    """The images of a product, co-polarised first, each with the product's mask of layover if it has one."""
    files = contents(path)
    images = backscatter(files)
    if any(name.lower().endswith(_VECTORS) for name in files):  # then a picture only shows the map
        images = [name for name in images if not name.lower().endswith(".png")]
    if any(_BURSTS.match(Path(name).name) for name in images):
        raise InputError(
            f"{path} is a Sentinel-1 SLC product, whose bursts overlap. Use the GRD product of that date, or "
            "deburst this one first."
        )
    masks = {name: found[1] or found[2] for name in files if (found := _FLAGS.fullmatch(Path(name).stem))}
    masks = {name: prefix for name, prefix in masks.items() if name.lower().endswith(".tif")}
    return {
        image: next((name for name, prefix in masks.items() if Path(image).name.startswith(prefix)), None)
        for image in sorted(images, key=lambda name: polarisation(Path(name).stem) in ("vh", "hv"))
    }


def scenes_in(folder: Path) -> list[Path]:
    """The images and the products in a folder. A product that lies there unpacked too is taken once."""
    entries = sorted(folder.iterdir())
    images = set(backscatter([str(each) for each in entries if not each.is_dir()]))
    products = [each for each in entries if each.suffix.lower() != ".data" and is_product(each)]
    unpacked = {each.name.removesuffix(".SAFE") for each in products if each.is_dir()}
    packed = {each for each in products if each.is_file() and each.stem.removesuffix(".SAFE") in unpacked}
    return [each for each in entries if str(each) in images or (each in products and each not in packed)]


def is_product(path: Path) -> bool:
    """Whether a zip, a .dim or a folder holds the images of one date. A broken zip counts, to be reported."""
    try:
        names = [Path(name).stem for name in backscatter(contents(path))]
    except UnreadableError:
        return True
    kinds = [polarisation(name) for name in names]
    return bool(names) and (
        not path.is_dir() or (all(kinds) and (len(set(kinds)) == len(kinds) or path.suffix == ".SAFE"))
    )


def _extends(name: str, stem: str) -> bool:
    return re.match(rf"{re.escape(stem)}($|[_.-])", name) is not None
