"""The files that belong to a file: its side files, and whatever it takes its content from."""

import re
from pathlib import Path

from .paths import PathLike, as_path

# Overviews, masks, statistics and indexes, which programs add to a whole name.
_ADDED = (".aux.xml", ".ovr", ".msk", ".vat.dbf", "-wal", "-shm", "-journal")
# Those that replace the suffix.
_SIBLINGS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj", ".shp.xml"),
    ".tab": (".dat", ".map", ".id", ".ind"),
    ".gml": (".xsd", ".gfs"),
    ".csv": (".csvt", ".prj"),
    ".tsv": (".csvt", ".prj"),
    ".tif": (".tfw", ".aux", ".rrd"),
    ".tiff": (".tfw", ".aux", ".rrd"),
}


def side_files(path: Path) -> list[Path]:
    """The existing files that a GIS would read along with a file."""
    siblings = _SIBLINGS.get(path.suffix.lower(), ()) if path.exists() else ()
    names = [path.name + suffix for suffix in _ADDED]
    names += [path.stem + (suffix.upper() if path.suffix.isupper() else suffix) for suffix in siblings]
    return [side for name in names if (side := path.with_name(name)).is_file()]


def owners_of(side: Path) -> list[Path]:
    """The existing files that a side file goes with: a .prj may serve both a shapefile and a CSV."""
    suffixes = (suffix for suffix, sides in _SIBLINGS.items() if side.suffix in sides)
    return [owner for suffix in suffixes if (owner := side.with_suffix(suffix)).is_file()]


def files_of(source: PathLike) -> list[Path]:
    """Every local file that reading an image, a product or a vector file may touch."""
    from .datasets import raster_files
    from .products import contents

    path = as_path(source, "An input").absolute()
    found = [path, *side_files(path), *map(Path, contents(path) if path.suffix.lower() != ".zip" else ())]
    found += map(Path, raster_files(str(path)))
    if path.suffix.lower() == ".vrt" and path.is_file():
        for name in re.findall(r"<SrcDataSource[^>]*>(.*?)<", path.read_text("utf-8", "replace")):
            found += [path.parent / name, *side_files(path.parent / name)]
    return [file for file in dict.fromkeys(found) if file.is_file()]
