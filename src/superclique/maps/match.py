"""`match`: an image or lines against a map."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.decisions import read_decisions
from ..io.options import Bands, ReadOptions, check_length
from ..io.paths import PathLike
from ..io.text import files_among
from ..pairing.model import METHODS, Method
from ..pose.fit import Stiffness
from ..progress import Progress, silent
from ..registration.types import Search
from .inputs import Inputs, open_scenes
from .relief import reliefs_of
from .result import MatchResult
from .scenes import RegisteredScene, Scene, Workers, register

WARPS = ("auto", "shift", "similarity", "affine")


def match(
    data: Any,
    reference: Any,
    *,
    dem: PathLike | None = None,
    dates: Any = None,
    decisions: Any = None,
    max_shift: float | None = None,
    pose: str = "near",
    warp: str | tuple[float, float] = "auto",
    noise: float | None = None,
    method: Method = "integrated",
    executor: Executor | None = None,
    progress: Progress | None = None,
    band: Bands | None = None,
    scale: str | None = None,
    mask: PathLike | None = None,
    georeferencing: str | None = None,
    transform: Any = None,
    remote: bool = False,
    layer: str | None = None,
    where: str | None = None,
    id_field: str | None = None,
    class_field: str | None = None,
    encoding: str | None = None,
    map_crs: Any = None,
    data_layer: str | None = None,
    data_where: str | None = None,
    data_id_field: str | None = None,
    data_class_field: str | None = None,
    data_encoding: str | None = None,
    data_crs: Any = None,
    polygons: str = "auto",
    simplify: float | None = None,
    ties: Any = None,
) -> MatchResult:
    """Register a radar image or a set of lines to a map, pair their lines, and say what has changed.

    Parameters
    ----------
    data : path, array, rasterio dataset, xarray.DataArray, GeoDataFrame, or a list of images
        A radar image or product; several dates of one place, as a list, as bands or along a time axis; or
        lines, as a vector file, a GeoDataFrame or an (n, 2, 2) array of segments.
    reference : path, GeoDataFrame or (n, 2, 2) array
        The map.
    dem : path, optional
        An elevation model, in any CRS, for images without terrain correction. The look direction and the
        incidence angle are then fitted, and reported in `MatchResult.viewing`.
    dates : sequence of dates, optional
        When each image, or each band of one, was taken. By default from tags, band names, file names or
        the time axis. Without any, the order of the list counts.
    decisions : path, GeoDataFrame or a list of them, optional
        Findings that people have marked as confirmed or wrong. They come first in `MatchResult.updated`.
    max_shift : float, optional
        How far the data may lie from the map: in metres if the inputs have a CRS, else in pixels or their
        own units. By default 300, or 30 pixels if that is more. `inf` searches the whole map.
    pose : {"near", "any"}
        "near" if the inputs roughly overlie; "any" if position, rotation, scale and handedness are unknown.
    warp : {"auto", "shift", "similarity", "affine"} or (float, float)
        "auto" lets held-out lines choose. The other names allow no bends, and (amplitude, length) allows
        bends of that size and reach, in the unit of `max_shift`.
    noise : float, optional
        The standard deviation of a line's ends across it, in that unit. By default it is estimated.
    method : {"integrated", "fixed", "unary"}
        "fixed" never regroups the lines, and "unary" also leaves out what their supercliques say.
    executor : concurrent.futures.Executor, optional
        Runs the image's tiles. By default, local threads do.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.

    Returns
    -------
    MatchResult
        A search that finds nothing is no error, but a result whose `verdict` is "failed".

    Other Parameters
    ----------------
    band : int, str or a sequence of them, optional
        Bands by number from 1, by name, or by a word of the name such as "VV". By default all backscatter.
    scale : {"amplitude", "power", "db", "complex"}, optional
        What the pixels hold. By default it is found from the image, and reported in the notes.
    mask : path, optional
        A raster whose non-zero pixels, or a vector file whose polygons, are left out of the image.
    georeferencing : {"affine", "gcps", "none"}, optional
        Which to trust, where an image has two kinds.
    transform : affine.Affine, optional
        From (column, row) to `data_crs`, for an image that is a NumPy array.
    remote : bool
        Whether an image may be read from the network. By default nothing is fetched.
    layer, data_layer : str, optional
        The layer of a vector file that has several: the map's, and that of line data.
    where, data_where : str, optional
        An SQL condition on a file's attributes, such as ``"barrier = 'hedge'"``.
    id_field, data_id_field : str, optional
        The attribute that identifies a feature. By default the feature id or the index.
    class_field, data_class_field : str, optional
        An attribute whose agreement breaks ties between two maps. The first serves for both.
    encoding, data_encoding : str, optional
        The encoding of a file's text, where it declares none or a wrong one.
    map_crs, data_crs : CRS or "none", optional
        An input's CRS, where it declares none or a wrong one.
    polygons : {"auto", "outline", "centre"}
        Whether polygons are matched by their outlines or centre lines. "auto" takes those of thin ones.
    simplify : float, optional
        How far straight segments may stray from a winding line, in the unit of `max_shift`.
    ties : path or (k, 4) array, optional
        Tie points to start from: a CSV, QGIS or ArcGIS file, or rows of (data x, data y, map x, map y).

    Raises
    ------
    InputError
        If an input or an option cannot be used.

    References
    ----------
    The grouping paper, on integrating perceptual grouping with relational matching: see docs/method.md.

    Dogan and Moses, "Bayesian point set matching of scattering features with application to object
    recognition".

    Examples
    --------
    >>> import superclique
    >>> lines = superclique.simulate_fields(300)
    >>> result = superclique.match(lines + [40, -25], lines)
    >>> result.verdict, round(result.shift.distance)
    ('registered', 47)
    """
    options = ReadOptions.among(locals())
    _check_options(warp, noise, method, executor, progress)
    scenes = open_scenes(data, reference, options, pose=pose, max_shift=max_shift)
    reliefs = reliefs_of(scenes, dem, remote) if dem is not None else {}
    searches = [
        replace(_search(each, pose, warp, noise), reliefs=reliefs.get(each.frame, ())) for each in scenes
    ]
    settings = {
        "max_shift": scenes[0].max_shift,
        "pose": pose,
        "warp": warp,
        "noise": noise,
        "method": method,
    }
    settings |= options.to_dict()
    decided = read_decisions(decisions, scenes[0].map_layer.crs)
    if files := files_among(decisions):
        settings["decisions"] = files
    workers = Workers(executor, progress or silent)
    placed = register(scenes, searches, method, workers)
    results = tuple(_result([scene], settings) for scene in placed)
    result = replace(_result(placed, settings), scenes=results) if len(placed) > 1 else results[0]
    result = replace(result, decided=decided)
    if executor or progress or result.raster is None:
        result.evaluate()
    workers.dismiss()
    return result


def _check_options(
    warp: object, noise: float | None, method: str, executor: object, progress: object
) -> None:
    sizes = list(warp) if isinstance(warp, tuple | list) else []
    if not (warp in WARPS if isinstance(warp, str) else len(sizes) == 2 and None not in sizes):
        raise InputError(f"warp must be one of {', '.join(WARPS)}, or (amplitude, length), not {warp!r}.")
    for name, length in (("noise", noise), *zip(("warp's amplitude", "warp's length"), sizes, strict=False)):
        check_length(length, name)
        if length == np.inf:
            raise InputError(f"{name} must be finite.")
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    if not (progress is None or callable(progress)):
        raise InputError(f"progress must be a function of (stage, done, total), not {progress!r}.")
    if not (executor is None or hasattr(executor, "submit")):
        raise InputError(f"executor must be a concurrent.futures executor, not {executor!r}.")


def _search(inputs: Inputs, pose: str, warp: str | tuple[float, float], noise: float | None) -> Search:
    frame = inputs.frame
    return Search(
        reach=inputs.reach,
        limit=f"max_shift ({inputs.max_shift:g} {frame.unit})",
        any_pose=pose == "any" and inputs.ties is None,
        ties=np.empty((0, 2, 2)) if inputs.ties is None else inputs.ties,
        resolution=1.0 if inputs.raster else 0.0,
        noise=(noise or 0.0) / frame.scale,
        stiffness=_stiffness(warp, frame.scale, frame.shared),
        ground=frame.ground,
    )


def _stiffness(warp: str | tuple[float, float], unit: float, shared: bool) -> Stiffness | None:
    if isinstance(warp, str):
        if warp == "shift" and not shared:
            raise InputError('warp="shift" needs inputs that roughly overlie; use "similarity" or "affine".')
        return None if warp == "auto" else Stiffness(warp)  # type: ignore[arg-type]
    return Stiffness("shift" if shared else "affine", warp[0] / unit, warp[1] / unit)


def _result(scenes: list[Scene], settings: dict[str, Any]) -> MatchResult:
    first = next((scene for scene in scenes if isinstance(scene, RegisteredScene)), scenes[0])
    return MatchResult(first, tuple(scenes), settings)
