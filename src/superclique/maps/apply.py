"""Carrying another file through a saved transform."""

from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.companions import files_of
from ..io.control_points import write_control_points, write_control_vrt
from ..io.datasets import is_raster, locate, open_input, read_georeferencing
from ..io.layer_files import write_features
from ..io.options import Selection
from ..io.paths import PathLike, as_path
from ..io.resampled import write_resampled
from ..io.staging import whole_file
from ..io.vector_files import find_layer
from ..io.vectors import read_layer
from ..progress import Progress
from .corrected import Correction
from .transform import Transform

_CONTROL_WRITERS = {".vrt": write_control_vrt, ".points": write_control_points}
_GEOTIFF = (".tif", ".tiff")


def apply_transform(
    transform: Transform | PathLike,
    source: PathLike,
    output: PathLike,
    *,
    to: str = "map",
    crs: Any = None,
    layer: str | None = None,
    densify: float | None = None,
    georeferencing: str | None = None,
    resampling: str | None = None,
    remote: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> None:
    """Move a vector or raster file that lies as the data does onto the map, or with `to="data"` the reverse.

    Parameters
    ----------
    transform : Transform or path
        The registration, the file that it was saved to, or the folder of a match's results.
    source : path
        The file to move, in any CRS. A layer keeps its attributes, heights and measures.
    output : path
        For a layer, any vector format. For a raster, a .tif is resampled, and a .vrt or a QGIS .points
        file holds control points only.
    to : {"map", "data"}
        The side that the file goes to.
    crs : CRS, optional
        The CRS of `source`, where it declares none or a wrong one.
    layer : str, optional
        The layer of a vector file that has several.
    densify : float, optional
        Divide longer edges first, so that they can bend.
    georeferencing : {"affine", "gcps", "none"}, optional
        Which of a raster's to trust.
    resampling : {"bilinear", "nearest"}, optional
        By default, classes and complex pixels take the nearest value and other bands are blended.
    remote : bool
        Whether `source` may be read from the network.
    overwrite : bool
        Whether `output` may be replaced. An input never is.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.

    Examples
    --------
    >>> import geopandas, superclique
    >>> hedges = superclique.simulate_country(300).register
    >>> survey = hedges.translate(40, -25)
    >>> survey.to_file("survey.gpkg")
    >>> transform = superclique.match(survey, hedges).transform
    >>> superclique.apply_transform(transform, "survey.gpkg", "on_map.gpkg")
    >>> bool(abs(geopandas.read_file("on_map.gpkg").total_bounds - hedges.total_bounds).max() < 1)
    True
    """
    inputs = [source, *files_of(source)]
    if not isinstance(transform, Transform):
        saved = as_path(transform, "The transform")
        inputs.append(saved / "transform.json" if saved.is_dir() else saved)
        transform = Transform.load(inputs[-1])
    with whole_file(output, overwrite=overwrite, inputs=inputs) as staged:
        if is_raster(source, remote):
            with open_input(name := locate(source, remote), remote) as dataset:
                placed = read_georeferencing(dataset, crs, georeferencing)
                correction = Correction(name, dataset.shape, placed, transform.towards(to), remote)
            _write_raster(correction, staged, resampling, progress)
        else:
            selection = Selection(layer=layer, crs=crs, role="layer", remote=remote)
            moved = transform.carry(read_layer(source, selection).frame, to=to, densify=densify)
            write_features(moved, staged, find_layer(source, selection))


def _write_raster(correction: Correction, path: Path, method: str | None, progress: Progress | None) -> None:
    correction.passage.check(correction.georeferencing.crs, correction.path)
    suffix = path.suffix.lower()
    if suffix in _GEOTIFF:
        write_resampled(correction.resampling(method), path, progress)
    elif suffix in _CONTROL_WRITERS:
        _CONTROL_WRITERS[suffix](
            correction.path, correction.control(), correction.crs, path, correction.remote
        )
    else:
        raise InputError(f"A raster is written as .tif, .vrt or .points, not as {path.name}.")
