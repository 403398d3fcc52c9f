"""`match`: an image or lines against a map."""

import os
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.relax import Settings
from ..errors import InputError
from ..io.options import check_length, read_options
from ..pose.fit import Stiffness
from ..progress import Progress, silent
from ..registration.types import Search
from .inputs import Inputs, open_inputs
from .placement import Placement, place
from .result import MatchResult

WARPS = ("auto", "shift", "similarity", "affine")


def match(
    data: Any,
    reference: Any,
    *,
    max_shift: float | None = None,
    pose: str = "near",
    warp: str | tuple[float, float] = "auto",
    noise: float | None = None,
    method: str = "integrated",
    executor: Executor | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> MatchResult:
    """Register a radar image or a set of lines to a map, pair their lines, and say what has changed.

    Args:
        data: The path of a raster or of a vector file, a GeoDataFrame, or an (n, 2, 2) array of segments.
            A list of paths is several images of one place, whose evidence is pooled.
        reference: The map: the path of a vector file, a GeoDataFrame or an array of segments.
        max_shift: How far the data may lie from the map: in metres if the inputs have a CRS, else in
            pixels or their own units. By default 300, or 30 pixels if that is more. `inf` searches
            the whole map.
        pose: "near" if the inputs roughly overlie; "any" if position, rotation, scale and handedness
            are unknown.
        warp: "auto" lets held-out lines choose. "shift", "similarity" and "affine" allow no bends, and
            (amplitude, length) allows bends of that size and reach, in the unit of `max_shift`.
        noise: The standard deviation of a line's ends across it, in that unit. By default it is estimated.
        method: How much of the engine pairs the lines; "unary" leaves out the relational layer.
        executor: Runs the image's tiles. By default, local threads do.
        progress: Called as `progress(stage, done, total)`.
        **reading: How to read the inputs: `layer`, `where`, `id_field`, `band`, `ties` and the other
            fields of `ReadOptions`.

    Raises:
        InputError: An input or an option cannot be used. A search that finds nothing is no error, but
            a result whose verdict is "failed".
    """
    options, engine = read_options(reading), Settings(method=method)  # type: ignore[arg-type]
    _check_options(warp, noise, executor, progress)
    several = isinstance(data, list | tuple) and all(isinstance(item, str | os.PathLike) for item in data)
    if several and not data:
        raise InputError("The list of images is empty.")
    scenes = [
        open_inputs(item, reference, options, pose=pose, max_shift=max_shift)
        for item in (data if several else [data])
    ]
    searches = [_search(inputs, pose, warp, noise) for inputs in scenes]
    settings = {
        "max_shift": scenes[0].max_shift,
        "pose": pose,
        "warp": warp,
        "noise": noise,
        "method": method,
    }
    settings |= options.to_dict()
    placed = [
        place(inputs, search, engine, executor, progress or silent)
        for inputs, search in zip(scenes, searches, strict=True)
    ]
    results = tuple(_result([scene], settings) for scene in placed)
    return replace(_result(placed, settings), scenes=results) if len(placed) > 1 else results[0]


def _check_options(warp: object, noise: float | None, executor: object, progress: object) -> None:
    sizes = list(warp) if isinstance(warp, tuple | list) else []
    if not (warp in WARPS if isinstance(warp, str) else len(sizes) == 2 and None not in sizes):
        raise InputError(f"warp must be one of {', '.join(WARPS)}, or (amplitude, length), not {warp!r}.")
    for name, length in (("noise", noise), *zip(("warp's amplitude", "warp's length"), sizes, strict=False)):
        check_length(length, name)
        if length == np.inf:
            raise InputError(f"{name} must be finite.")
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
        ties=inputs.ties,
        resolution=1.0 if inputs.raster else 0.0,
        noise=noise and noise / frame.scale,
        stiffness=_stiffness(warp, frame.scale, frame.shared),
        ground=frame.ground,
    )


def _stiffness(warp: str | tuple[float, float], unit: float, shared: bool) -> Stiffness | None:
    if isinstance(warp, str):
        if warp == "shift" and not shared:
            raise InputError('warp="shift" needs inputs that roughly overlie; use "similarity" or "affine".')
        return None if warp == "auto" else Stiffness(warp)  # type: ignore[arg-type]
    return Stiffness("shift" if shared else "affine", warp[0] / unit, warp[1] / unit)


def _result(scenes: list[Placement], settings: dict[str, Any]) -> MatchResult:
    first = next((scene for scene in scenes if scene.registration.verdict == "registered"), scenes[0])
    return MatchResult(first, first.pairs(), tuple(scenes), settings)
