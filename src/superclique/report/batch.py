"""A folder of scenes against one map: a folder of results for each, and one table for all."""

import json
import os
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Executor, as_completed
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import pandas

from ..errors import EmptyInputError, InputError, OutputError, SupercliqueError, UnreadableError
from ..io.options import ReadOptions
from ..io.paths import PathLike, as_path
from ..io.spreadsheet import write_csv
from ..io.staging import check_output, whole_file
from ..io.vector_files import find_layer
from ..maps.match import match
from ..progress import Progress, silent
from .results import check_results_folder, write_results

TABLE = "scenes.csv"
RECORD = "batch.json"
RECORD_VERSION = 1
IMAGE_SUFFIXES = (".tif", ".tiff", ".vrt", ".img", ".jp2", ".ntf", ".nc", ".png")

_COLUMNS = ["scene", "verdict", "reason", "folder", "unit", "shift_x", "shift_y", "rmse", "ce90", "coverage"]
_STAGE = "matching scenes"

Row = dict[str, Any]


@dataclass(frozen=True)
class _Scene:
    name: str
    path: Path
    results: Path

    @property
    def summary(self) -> Path:
        return self.results / "summary.json"


def match_batch(
    folder: PathLike,
    reference: PathLike,
    output: PathLike,
    *,
    pattern: str | None = None,
    overwrite: bool = False,
    resample: bool = False,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> pandas.DataFrame:
    """Match each image in a folder to one map, and return the table that is also written to `scenes.csv`.

    A scene that cannot be matched gets the verdict "error" and its cause, and the others go on. A second
    run skips the scenes that are done, and marks them `skipped` in the returned table.

    Args:
        pattern: Which files are scenes, such as "**/*_VV.tif". By default, the folder's images.
        overwrite: Match every scene again. Needed if the map or the settings have changed.
        resample: Also write each image resampled onto the map.
        executor: Runs whole scenes side by side. By default they take turns, each on all cores.
        **settings: The options of `match`.
    """
    output, reference = as_path(output, "output").absolute(), as_path(reference, "The map").absolute()
    settings |= {name: str(as_path(path, name).absolute()) for name, path in _named_files(settings).items()}
    _check_map(reference, settings)
    inputs = [reference, *map(Path, _named_files(settings).values())]
    scenes = _find_scenes(as_path(folder, "folder").absolute(), pattern, output, inputs)
    started = _open_record(output, _record(inputs, settings | {"resample": resample}), scenes, overwrite)

    rows = {scene: _row(scene) | {"skipped": True} for scene in scenes if _is_done(scene, started)}
    task = partial(_match_scene, reference=reference, resample=resample, settings=settings)
    progress = progress or silent
    progress(_STAGE, len(rows), len(scenes))
    with closing(_outcomes(task, [scene for scene in scenes if scene not in rows], executor)) as outcomes:
        for scene, row in outcomes:
            rows[scene] = row | {"skipped": False}
            progress(_STAGE, len(rows), len(scenes))

    table = pandas.DataFrame([rows[scene] for scene in scenes])
    table = table.astype({name: "Int64" for name in table.columns if name.startswith("count_")})
    table = table.reindex(columns=[*_COLUMNS, *sorted(set(table.columns) - set(_COLUMNS))])
    with whole_file(output / TABLE, overwrite=True, inputs=inputs) as staged:
        write_csv(table.drop(columns="skipped"), staged)
    return table


def _check_map(reference: Path, settings: dict[str, Any]) -> None:
    """Refuse at once a map or a keyword that would fail every scene."""
    known = signature(match).parameters
    if unknown := [name for name in settings if name not in known]:
        likely = "".join(f" Did you mean {name}?" for name in get_close_matches(unknown[0], known, 1))
        raise InputError(f"There is no option {unknown[0]!r}.{likely}")
    find_layer(reference, ReadOptions.among(settings).for_map)


def _named_files(settings: dict[str, Any]) -> dict[str, PathLike]:
    return {
        name: settings[name] for name in ("mask", "ties") if isinstance(settings.get(name), str | os.PathLike)
    }


def _find_scenes(folder: Path, pattern: str | None, output: Path, inputs: list[Path]) -> list[_Scene]:
    if not folder.is_dir():
        raise UnreadableError(f"{folder} is not a folder.")
    if pattern and Path(pattern).anchor:
        raise InputError(f"The pattern {pattern!r} must count from {folder}, as '*.tif' does.")
    paths = [
        path
        for path in sorted(folder.glob(pattern or "*"))
        if (pattern or path.suffix.lower() in IMAGE_SUFFIXES)
        and not (path.is_dir() or path.name.startswith(".") or path in inputs)
        and not (output in path.parents and path.with_name("summary.json").exists())
    ]
    if not paths:
        sought = pattern or " ".join(IMAGE_SUFFIXES)
        raise EmptyInputError(f"{folder} has no scenes ({sought}). Choose others with pattern= (--pattern).")
    names = [path.relative_to(folder) for path in paths]
    stems = Counter(name.with_suffix("") for name in names)
    return [
        _Scene(
            name.as_posix(),
            path,
            output / (name if stems[name.with_suffix("")] > 1 else name.with_suffix("")),
        )
        for name, path in zip(names, paths, strict=True)
    ]


def _record(inputs: list[Path], settings: dict[str, Any]) -> str:
    """What all results of a batch have in common, as the text of its record."""
    files = {str(path): [path.stat().st_size, path.stat().st_mtime] for path in inputs if path.exists()}
    record = {"version": RECORD_VERSION, "files": files, "settings": settings}
    return json.dumps(record, indent=2, sort_keys=True, default=str) + "\n"


def _open_record(output: Path, record: str, scenes: list[_Scene], overwrite: bool) -> float:
    """Begin a batch or go on with one, and return when it began. Older results are not its own."""
    path = output / RECORD
    is_fruitless = path.exists() and not any(output.rglob("summary.json"))  # so it has nothing to lose
    if overwrite or is_fruitless or not path.exists():
        check_output(output / TABLE, overwrite=overwrite or is_fruitless)
        for scene in scenes:
            check_results_folder(scene.results, overwrite=overwrite, inputs=[scene.path])
        with whole_file(path, overwrite=True) as staged:
            staged.write_text(record, "utf-8")
    elif path.read_text("utf-8", "replace") != record:
        raise OutputError(
            f"{output} holds a batch with another map or other settings, or the map has changed since. "
            "Choose another folder, or match every scene again with --overwrite (overwrite=True in Python)."
        )
    return path.stat().st_mtime


def _is_done(scene: _Scene, started: float) -> bool:
    if not (scene.summary.exists() and scene.path.exists()):
        return False
    return scene.summary.stat().st_mtime >= max(started, scene.path.stat().st_mtime)


def _outcomes(
    task: Callable[[_Scene], Row], scenes: list[_Scene], executor: Executor | None
) -> Generator[tuple[_Scene, Row], None, None]:
    """Each scene with its row, as they finish. Closing this cancels the scenes that have not begun."""
    if executor is None:
        yield from ((scene, _row_or_error(scene, partial(task, scene))) for scene in scenes)
        return
    futures = {executor.submit(task, scene): scene for scene in scenes}
    try:
        yield from (
            (futures[done], _row_or_error(futures[done], done.result)) for done in as_completed(futures)
        )
    finally:
        for future in futures:
            future.cancel()


def _match_scene(scene: _Scene, reference: Path, resample: bool, settings: dict[str, Any]) -> Row:
    write_results(match(scene.path, reference, **settings), scene.results, overwrite=True, resample=resample)
    return _row(scene)


def _row_or_error(scene: _Scene, work: Callable[[], Row]) -> Row:
    try:
        return work()
    except CancelledError:  # the executor is gone, which is no fault of the scene
        raise
    except Exception as error:  # whatever one scene does, even to a worker, the others go on
        reason = str(error) if isinstance(error, SupercliqueError) else f"{type(error).__name__}: {error}"
        return {"scene": scene.name, "verdict": "error", "reason": reason}


def _row(scene: _Scene) -> Row:
    summary = json.loads(scene.summary.read_bytes())
    shift, accuracy = (summary["pose"] or {}).get("shift") or (None, None), summary["accuracy"] or {}
    return {
        "scene": scene.name,
        "folder": str(scene.results),
        **{name: summary[name] for name in ("verdict", "reason", "unit", "coverage")},
        **dict(zip(("shift_x", "shift_y"), shift, strict=True)),
        **{name: accuracy.get(name) for name in ("rmse", "ce90")},
        **{f"count_{status}": count for status, count in (summary["counts"] or {}).items()},
        **{f"km_{status}": length for status, length in (summary["kilometres"] or {}).items()},
    }
