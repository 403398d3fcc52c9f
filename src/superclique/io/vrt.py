"""Any bands as one dataset that GDAL can open, for the outputs that show an image again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.transform import Affine

from ..errors import OutputError
from .bands import Band, read_bands
from .datasets import open_dataset, reading
from .georeferencing import Georeferencing
from .values import FileStore


def describe(name: str, remote: bool = False) -> ElementTree.Element:
    """A VRT that shows a dataset as it is, and names it by its absolute path."""
    with open_dataset(name, remote) as dataset, rasterio.MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(dataset, copy.name, driver="VRT")
        root = ElementTree.fromstring(copy.read().decode(errors="replace"))
        for source in (
            root.iter("SourceFilename") if dataset.driver != "VRT" and not name.isprintable() else ()
        ):
            source.text = name  # GDAL drops control characters when it writes, but reads them
        return root


def is_in_files(bands: Sequence[Band]) -> bool:
    """Whether bands are stored in files, and not in arrays."""
    return all(isinstance(band.store, FileStore) for band in bands)


@contextmanager
def dataset_of(
    bands: Sequence[Band], shape: tuple[int, int], grid: Georeferencing
) -> Iterator[tuple[str, bool]]:
    """GDAL's name for a dataset of these bands, and whether reading it may use the network."""
    stores = list(dict.fromkeys(band.store for band in bands if isinstance(band.store, FileStore)))
    with rasterio.MemoryFile(ext=".vrt" if stores else ".tif") as file:
        if stores and is_in_files(bands):
            file.write(ElementTree.tostring(_stacked(bands, stores)))
        elif stores:
            raise OutputError(
                "The bands of one date are partly files and partly arrays, so it cannot be written."
            )
        else:
            values = read_bands(bands, (0, shape[0], 0, shape[1]))
            size = {"count": len(values), "height": shape[0], "width": shape[1], "dtype": values.dtype}
            with (
                reading(file.name),
                file.open(driver="GTiff", transform=Affine(*grid.matrix.ravel()), **size) as copy,
            ):
                copy.write(values)
                copy.descriptions = [band.name for band in bands]
        yield file.name, any(store.remote for store in stores)


def _stacked(bands: Sequence[Band], stores: list[FileStore]) -> ElementTree.Element:
    for store in stores:
        store.check()
    roots = {store: describe(store.path, store.remote) for store in stores}
    elements = [deepcopy(roots[band.store].findall("VRTRasterBand")[band.index - 1]) for band in bands]  # type: ignore[index]
    root = roots[stores[0]]
    for old in root.findall("VRTRasterBand"):
        root.remove(old)
    for number, (band, element) in enumerate(zip(bands, elements, strict=True), 1):
        element.set("band", str(number))
        if band.name and element.find("Description") is None:
            ElementTree.SubElement(element, "Description").text = band.name
    root.extend(elements)
    return root
