"""Results that appear whole or not at all.

Everything is written into a hidden folder on the same disk, flushed, and only then renamed into place.
"""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import OutputError, SupercliqueError
from .companions import owners_of, side_files
from .paths import PathLike, as_path
from .seal import is_sealed


def check_output(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a result's path if it holds an input, cannot be written, or is taken and may not be replaced.

    Call it before long work; `whole_file` and `whole_folder` call it again.
    """
    path = as_path(path, "The output")
    with _writing(path):
        if path.exists():
            _check_replaceable(path, overwrite, inputs)
        folder = _nearest_existing(path.parent)
    if not folder.is_dir():
        raise OutputError(f"cannot write {path}: {folder} is a file, not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OutputError(f"cannot write {path}: no permission to write in {folder}")


@contextmanager
def whole_file(path: PathLike, *, overwrite: bool = False, inputs: Sequence[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path to write to. It becomes `path`, with any side files, if the block ends well."""
    path = as_path(path, "The output")
    if os.path.isdir(path):  # noqa: PTH112 - which never raises; `whole_folder` names such faults
        raise OutputError(f"{path} is a folder: give the name of a file")
    with whole_folder(path.parent, [path.name], overwrite=overwrite, inputs=inputs) as stage:
        yield stage / path.name


@contextmanager
def whole_folder(
    folder: PathLike, names: Sequence[str], *, overwrite: bool = False, inputs: Sequence[PathLike] = ()
) -> Iterator[Path]:
    """Yield an empty folder to write into. Its contents move to `folder` if the block ends well.

    `names` are all that such a result may hold. Earlier results of those names go, even if this time
    they are not written, and so do their indexes and overviews; anything else in `folder` stays. So does
    a GeoPackage that someone has changed, under another name. The last name marks a complete result: it
    is the first to go and the last to arrive.
    """
    folder = as_path(folder, "The output")
    for name in names:
        check_output(folder / name, overwrite=overwrite, inputs=inputs)
    with _writing(folder), TemporaryDirectory(prefix=".partial-", dir=_nearest_existing(folder)) as scratch:
        stage, retired = Path(scratch, "new"), Path(scratch, "old")
        stage.mkdir()
        yield stage
        shared = _shared_crs_files(stage, folder, names)
        names = [*sorted(set(os.listdir(stage)) - set(names)), *names]  # noqa: PTH208
        for name in names:
            check_output(folder / name, overwrite=overwrite, inputs=inputs)
        _flush(stage)
        sides = [side.name for name in names for side in side_files(folder / name)]
        sides = [name for name in sides if name not in (*names, *shared)]
        for name in sides:
            _check_replaceable(folder / name, True, inputs)
        _publish(stage, folder, [*sides, *names], retired)


def _shared_crs_files(stage: Path, folder: Path, names: Sequence[str]) -> list[str]:
    """The .prj files that a result shares with other files. They stay, so they must have its CRS."""
    shared = []
    for old in filter(Path.is_file, {(folder / name).with_suffix(".prj") for name in names}):
        if not (others := [owner for owner in owners_of(old) if owner.name not in names]):
            continue
        shared.append(old.name)
        if (new := stage / old.name).exists():
            from .crs import is_same, parse_crs

            ours, theirs = (path.read_text("utf-8", "replace") for path in (new, old))
            if not (parse_crs(theirs) and is_same(ours, theirs)):
                raise OutputError(
                    f"{old} gives {others[0].name} another CRS: choose another name for the output"
                )
            new.unlink()
    return shared


def _check_replaceable(path: Path, overwrite: bool, inputs: Iterable[PathLike]) -> None:
    for source in (as_path(each, "An input") for each in inputs):
        if source.exists() and (path.samefile(source) or path.resolve() in source.resolve().parents):
            raise OutputError(f"{source} is an input, and is never replaced: choose another output")
    if not overwrite:
        raise OutputError(f"{path} exists: replace it with --overwrite (overwrite=True in Python)")
    if any(side.name.endswith(("-wal", "-journal")) for side in side_files(path)):
        raise OutputError(
            f"{path} is open in another program, and may have edits that are not in it yet. Close it there; "
            "after a crash, open and close it once."
        )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn the system's faults into ours."""
    try:
        yield
    except SupercliqueError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write to {path}: {error.strerror or error}") from error


def _nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(folder for folder in (path, *path.parents) if folder.exists())


def _flush(stage: Path) -> None:
    """Force the files to disk: a full one may not show itself before this."""
    for path in filter(Path.is_file, stage.rglob("*")):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _publish(stage: Path, folder: Path, names: Sequence[str], retired: Path) -> None:
    """Rename the staged files into place. Old and new never lie side by side; an error undoes it all."""
    edited = [old for name in names if (old := folder / name).suffix.lower() == ".gpkg" and old.is_file()]
    kept = {old: _spare_name(old) for old in edited if not is_sealed(old)}
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        stage.rename(folder)
    elif len(names) == 1 and (stage / names[0]).is_file() and not kept:
        (stage / names[0]).replace(folder / names[0])
    else:
        retired.mkdir()
        moves = [(folder / name, kept.get(folder / name, retired / name)) for name in reversed(names)]
        moves += [(stage / name, folder / name) for name in names]
        with ExitStack() as undo:
            for source, target in moves:
                if source.exists():
                    source.rename(target)
                    undo.callback(target.rename, source)
            undo.pop_all()
    for old, spare in kept.items():
        warnings.warn(f"{old} may hold someone's edits, so it is kept as {spare.name}.", stacklevel=2)


def _spare_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
