"""A folder of scenes against one map: a folder of results for each, and one table for all."""

import json
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Executor, as_completed
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import pandas

from ..errors import EmptyInputError, InputError, SupercliqueError, UnreadableError
from ..io.offline import is_address
from ..io.options import FILE_OPTIONS, ReadOptions, files_in
from ..io.paths import PathLike, as_path
from ..io.products import IMAGE_SUFFIXES, is_product, scenes_in
from ..io.spreadsheet import write_csv
from ..io.staging import check_output, whole_file
from ..io.text import files_among, listed
from ..io.vector_files import find_layer
from ..maps.match import match
from ..progress import Progress, silent
from .batch_record import Record, stamp_of
from .results import check_results_folder, write_results

TABLE = "scenes.csv"

_COLUMNS = ["scene", "verdict", "reason", "folder", "unit", "shift_x", "shift_y", "rmse", "ce90", "coverage"]
_STAGE = "matching scenes"

Row = dict[str, Any]


@dataclass(frozen=True)
class _Job:
    """A scene, by its `name` within the folder, and the folder for its `results`."""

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
    show: str | Sequence[str] = (),
    executor: Executor | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> pandas.DataFrame:
    """Match each image in a folder to one map, and return the table that is also written to `scenes.csv`.

    A scene that cannot be matched gets the verdict "error" and its cause, and the others go on. A second
    run skips the scenes that are done, and marks them `skipped` in the returned table.

    Parameters
    ----------
    folder : path
        The scenes.
    reference : path
        The map.
    output : path
        The folder for the table, and for a folder of results for each scene.
    pattern : str, optional
        Which files are scenes, such as ``**/*_VV.tif``. By default the images and products, without
        their masks and browse pictures.
    overwrite : bool
        Match every scene again. Needed if the map or the settings have changed.
    resample : bool
        Also write each image resampled onto the map.
    show : str or a sequence of them
        The map's attributes that the reports may show.
    executor : concurrent.futures.Executor, optional
        Runs whole scenes side by side. By default they take turns, each on all cores.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.
    **settings
        The options of `match`.

    Returns
    -------
    pandas.DataFrame
        A row for each scene.

    Examples
    --------
    >>> import pathlib, superclique
    >>> scene = superclique.simulate_country(300, looks=10)
    >>> pathlib.Path("scenes").mkdir()
    >>> image = scene.images[0].write("scenes/january.tif")
    >>> scene.register.to_file("hedges.gpkg")
    >>> superclique.match_batch("scenes", "hedges.gpkg", "results")["verdict"].tolist()
    ['registered']
    """
    output, reference = as_path(output, "output").absolute(), as_path(reference, "The map").absolute()
    settings |= {name: _absolute(settings[name]) for name in FILE_OPTIONS if name in settings}
    _check_map(reference, settings)
    writing = {"resample": resample, **({"show": listed(show)} if show else {})}
    inputs = [reference, *(Path(file) for file in files_in(settings) if not is_address(file))]
    scenes = _find_scenes(as_path(folder, "folder").absolute(), pattern, output, inputs)
    record = _open_record(Record.of(output, inputs, settings | writing), scenes, overwrite)

    # Taken before matching, in case a file changes meanwhile.
    stamps = {scene: stamp_of(scene.path) for scene in scenes}
    done = (scene for scene in scenes if record.scenes.get(scene.name) == stamps[scene])
    rows = {scene: row | {"skipped": True} for scene in done if (row := _stored_row(scene))}
    task = partial(_match_scene, reference=reference, writing=writing, settings=settings)
    progress = progress or silent
    progress(_STAGE, len(rows), len(scenes))
    with closing(_outcomes(task, [scene for scene in scenes if scene not in rows], executor)) as outcomes:
        for scene, row in outcomes:
            rows[scene] = row | {"skipped": False}
            if row["verdict"] != "error":
                record.scenes[scene.name] = stamps[scene]
                record.save()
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


def _absolute(given: Any) -> Any:
    """An option whose files any worker can find, and the record can name."""
    if isinstance(given, list | tuple) and files_among(given):
        return list(map(_absolute, given))
    return str(as_path(given, "A file").absolute()) if files_among(given) and not is_address(given) else given


def _find_scenes(folder: Path, pattern: str | None, output: Path, inputs: list[Path]) -> list[_Job]:
    if not folder.is_dir():
        raise UnreadableError(f"{folder} is not a folder.")
    if pattern and Path(pattern).anchor:
        raise InputError(f"The pattern {pattern!r} must count from {folder}, as '*.tif' does.")
    paths = [
        path
        for path in (sorted(folder.glob(pattern)) if pattern else scenes_in(folder))
        if not (path.name.startswith(".") or path in inputs or path == output or path in output.parents)
        and not (output in path.parents and path.with_name("summary.json").exists())
        and (not path.is_dir() or is_product(path))
    ]
    if not paths:
        sought = pattern or f"{' '.join(IMAGE_SUFFIXES)}, or products"
        raise EmptyInputError(f"{folder} has no scenes ({sought}). Choose others with pattern= (--pattern).")
    names = [path.relative_to(folder) for path in paths]
    stems = Counter(name.with_suffix("") for name in names)
    return [
        _Job(
            name.as_posix(),
            path,
            output / (name if stems[name.with_suffix("")] > 1 else name.with_suffix("")),
        )
        for name, path in zip(names, paths, strict=True)
    ]


def _open_record(record: Record, scenes: list[_Job], overwrite: bool) -> Record:
    """Begin a batch, or go on with one."""
    output = record.path.parent
    is_fruitless = record.path.exists() and not any(output.rglob("summary.json"))  # so it has nothing to lose
    if overwrite or is_fruitless or not record.path.exists():
        check_output(output / TABLE, overwrite=overwrite or is_fruitless)
        for scene in scenes:
            check_results_folder(scene.results, overwrite=overwrite, inputs=[scene.path])
    else:
        record.resume({scene.name: (scene.path, scene.summary) for scene in scenes})
    record.save()
    return record


def _stored_row(scene: _Job) -> Row | None:
    """The row of a scene that was done before; None if its summary is gone or damaged."""
    try:
        row = _row(scene)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    numbers = [value for name, value in row.items() if name.startswith(("count_", "km_"))]
    return (
        row if isinstance(row["verdict"], str) and all(isinstance(n, int | float) for n in numbers) else None
    )


def _outcomes(
    task: Callable[[_Job], Row], scenes: list[_Job], executor: Executor | None
) -> Generator[tuple[_Job, Row], None, None]:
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


def _match_scene(scene: _Job, reference: Path, writing: dict[str, Any], settings: dict[str, Any]) -> Row:
    write_results(match(scene.path, reference, **settings), scene.results, overwrite=True, **writing)
    return _row(scene)


def _row_or_error(scene: _Job, work: Callable[[], Row]) -> Row:
    try:
        return work()
    except CancelledError:  # the executor is gone, which is no fault of the scene
        raise
    except Exception as error:  # whatever one scene does, even to a worker, the others go on
        reason = str(error) if isinstance(error, SupercliqueError) else f"{type(error).__name__}: {error}"
        return {"scene": scene.name, "verdict": "error", "reason": reason}


def _row(scene: _Job) -> Row:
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
