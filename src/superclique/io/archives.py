"""Reading NumPy `.npz` archives of plain arrays."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableError
from .paths import PathLike, as_path

# What zipfile, NumPy and the caller's own checks raise for a changed byte. RuntimeError is a set flag.
_DAMAGE = (
    IndexError,
    TypeError,
    ValueError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
    SyntaxError,
)


@contextmanager
def read_archive(path: PathLike, kind: str) -> Iterator[dict[str, NDArray[Any]]]:
    """Yield the arrays; never unpickle. If the block finds them missing or unfit, the file is no `kind`."""
    path = as_path(path, kind.capitalize())
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        yield arrays
    except UnreadableError:
        raise
    except KeyError as error:
        raise UnreadableError(f"{path} is not {kind}, or is damaged: it has no {error}") from error
    except OSError as error:
        raise UnreadableError(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise UnreadableError(f"{path} is not {kind}, or is damaged: {error}") from error
