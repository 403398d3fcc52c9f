"""The paths that users give."""

import os
from pathlib import Path

from ..errors import InputError

PathLike = str | os.PathLike[str]


def as_path(path: object, name: str) -> Path:
    """A path in which `~` is the home folder. `name` says what it is for, if it is no path at all."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's own raises for a name such as ~old.tif


def check_vector_path(path: Path) -> None:
    """Refuse a vector file's path that pyogrio would cut short as if it were a URL, and so open another."""
    if "!" in str(path.absolute()) or ";" in path.name:
        raise InputError(
            f"{path.absolute()} cannot be used: a vector file may have no '!' in its path, and no ';' in "
            "its name. Rename it or its folder."
        )
