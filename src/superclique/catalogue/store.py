"""A catalogue on disk: a NumPy `.npz` archive of plain arrays, with a format version and no pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from ..io.archives import read_archive
from ..io.paths import PathLike
from ..io.staging import whole_file

FORMAT = "superclique catalogue"
VERSION = 1  # of the format, which this module defines


def write_arrays(path: PathLike, arrays: dict[str, Any], overwrite: bool) -> None:
    """Write the arrays that are not None."""
    present = {name: value for name, value in arrays.items() if value is not None}
    with whole_file(path, overwrite=overwrite) as staged, staged.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, version=VERSION, **present)


@contextmanager
def read_arrays(path: PathLike) -> Iterator[dict[str, NDArray[Any]]]:
    """Yield the stored arrays. If the block finds them missing or unfit, the file is reported as damaged."""
    with read_archive(path, "a catalogue") as arrays:
        if str(arrays["format"]) != FORMAT:
            raise UnreadableError(f"{path} is not a catalogue")
        if (version := arrays["version"].item()) != VERSION:
            raise UnreadableError(
                f"{path} has format version {version}; this release reads version {VERSION}"
            )
        yield arrays
