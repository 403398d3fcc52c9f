"""The paths that users give."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError

PathLike = str | os.PathLike[str]


def as_path(path: object, name: str) -> Path:
    """A path in which `~` is the home folder. `name` says what it is for, if it is no path at all."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's own raises for a name such as ~old.tif


@contextmanager
def for_pyogrio(path: Path) -> Iterator[Path]:
    """A name under which pyogrio reaches a file, since it cuts a path short at "!" or ";" like a URL.

    That is then a link, beside links to the file's side files. What is written there is moved into place.
    """
    if path.drive or not re.search(r"!|;[^/]*$", str(path)):  # pyogrio leaves the paths of Windows alone
        yield path
        return
    with TemporaryDirectory() as folder:
        links = {
            Path(folder, re.sub("[!;]", "_", file.name)): file
            for file in (path, *path.parent.glob(f"{glob.escape(path.stem)}.*"))
        }
        for link, file in links.items():
            if file.exists():
                link.symlink_to(file.absolute())
        yield (name := next(iter(links)))
        for made in Path(folder).iterdir():
            if not made.is_symlink():
                shutil.move(made, path.with_name(path.stem + made.name.removeprefix(name.stem)))
