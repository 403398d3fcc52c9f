"""A catalogue on disk: a NumPy `.npz` archive of plain arrays, with a format version and no pickle."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, UnreadableError
from ..io.staging import PathLike, whole_file

FORMAT = "superclique catalogue"
VERSION = 1


def write_arrays(path: PathLike, arrays: dict[str, Any], overwrite: bool) -> None:
    """Write the arrays that are not None."""
    present = {name: value for name, value in arrays.items() if value is not None}
    with whole_file(path, overwrite=overwrite) as staged, staged.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, version=VERSION, **present)


@contextmanager
def read_arrays(path: PathLike) -> Iterator[dict[str, NDArray[Any]]]:
    """Yield the stored arrays. If the block finds them missing or unfit, the file is reported as damaged."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:  # noqa: PTH123
            arrays = dict(archive) if str(archive.get("format")) == FORMAT else None
    except OSError as error:
        raise UnreadableError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UnreadableError(f"{path} is not a catalogue, or is damaged: {error}") from error
    if arrays is None:
        raise UnreadableError(f"{path} is not a catalogue")
    if str(version := arrays.get("version")) != str(VERSION):
        raise UnreadableError(f"{path} has format version {version}; this release reads version {VERSION}")
    try:
        yield arrays
    except (LookupError, TypeError, ValueError) as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__} {error}"
        raise UnreadableError(f"{path} is a damaged catalogue: {cause}") from error
