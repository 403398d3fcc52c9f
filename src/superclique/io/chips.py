"""Image chips of single targets: MSTAR's Phoenix files and ordinary images."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ..arrays import Floats
from ..errors import EmptyInputError, LimitError, UnreadableError
from .paths import PathLike, as_path

# A limit by judgement: a chip shows one target, and from anything larger chips should be cut first.
MAX_CHIP_SIDE = 2048

_PHOENIX_START = b"[PhoenixHeaderVer"
_PHOENIX_END = b"[EndofPhoenixHeader]"
_LONGEST_HEADER = 2**16  # bytes, a limit; real ones have about 2,000
_IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp"}


@dataclass(frozen=True, eq=False)
class Chip:
    """Linear magnitudes (rows, columns), with the label and pose that the file gives.

    A Phoenix file names its target type, and its azimuth and nominal depression in degrees. An image's label
    is the name of its folder, and its angles are NaN.
    """

    magnitude: Floats
    label: str
    pose: float = np.nan
    depression: float = np.nan


def read_chip(path: PathLike) -> Chip:
    """Read a Phoenix file or an image. Colour becomes grey.

    Parameters
    ----------
    path : path
        A Phoenix file, as in MSTAR, or an image such as a PNG.

    Returns
    -------
    Chip
        The linear `magnitude` (rows, columns), the `label`, and the `pose` and `depression` in degrees. An
        image's label is the name of its folder, and its angles are NaN.

    Examples
    --------
    >>> import pathlib, superclique
    >>> from PIL import Image
    >>> pathlib.Path("chips/tank").mkdir(parents=True)
    >>> Image.new("L", (64, 48), 100).save("chips/tank/1.png")
    >>> chip = superclique.read_chip("chips/tank/1.png")
    >>> chip.label, chip.magnitude.shape
    ('tank', (48, 64))
    """
    path = as_path(path, "A chip")
    try:
        return _read_phoenix(path) if _is_phoenix(path) else _read_image(path)
    except Image.DecompressionBombError as error:
        raise LimitError(f"{path} is larger than a chip's limit of {MAX_CHIP_SIDE} pixels a side") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableError(
            f"{path} is neither a Phoenix file nor an image of grey or colour pixels"
        ) from error
    except UnreadableError:
        raise
    except OSError as error:
        raise UnreadableError(f"cannot read {path}: {error.strerror or error}") from error


def find_chips(folder: PathLike) -> list[Path]:
    """The Phoenix files and images in a folder and below it, sorted. Hidden files are passed over.

    Parameters
    ----------
    folder : path

    Returns
    -------
    list of pathlib.Path
        Never empty: a folder without chips raises `EmptyInputError`.

    Examples
    --------
    >>> import pathlib, superclique
    >>> from PIL import Image
    >>> pathlib.Path("chips/tank").mkdir(parents=True)
    >>> Image.new("L", (64, 48), 100).save("chips/tank/1.png")
    >>> [path.name for path in superclique.find_chips("chips")]
    ['1.png']
    """
    folder = as_path(folder, "The folder of chips")
    if not folder.is_dir():
        raise UnreadableError(f"{folder} is not a folder")
    visible = (
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    try:
        chips = [path for path in visible if path.suffix.lower() in _IMAGE_SUFFIXES or _is_phoenix(path)]
    except OSError as error:
        raise UnreadableError(f"cannot read {error.filename}: {error.strerror}") from error
    if not chips:
        raise EmptyInputError(f"{folder} holds no Phoenix file and no image")
    return chips


def check_chip_shape(shape: tuple[int, ...], name: object) -> None:
    if max(shape) > MAX_CHIP_SIDE:
        raise LimitError(f"{name} has the shape {shape}; a chip's limit is {MAX_CHIP_SIDE} pixels a side")


def _is_phoenix(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2 * len(_PHOENIX_START)).lstrip().startswith(_PHOENIX_START)


def _read_phoenix(path: Path) -> Chip:
    """A text header, perhaps a native one, then big-endian float32 magnitudes and as many phases."""
    with path.open("rb") as file:
        text = file.read(_LONGEST_HEADER).partition(_PHOENIX_END)[0].decode("latin-1")
    header = {name: value.strip() for name, value in re.findall(r"(\w+)=(.*)", text)}
    try:
        shape = int(header["NumberOfRows"]), int(header["NumberOfColumns"])
        offset = int(header["PhoenixHeaderLength"]) + int(header.get("native_header_length", 0))
        angles = [float(header.get(name) or "nan") for name in ("TargetAz", "DesiredDepression")]
    except (KeyError, ValueError) as error:
        raise UnreadableError(f"{path} has a damaged Phoenix header: {error}") from error
    check_chip_shape(shape, path)
    count = shape[0] * shape[1]
    if min(*shape, offset) <= 0 or path.stat().st_size < offset + 8 * count:
        raise UnreadableError(
            f"{path} does not hold the {shape[0]} x {shape[1]} pixels that its header names"
        )
    magnitude = np.fromfile(path, ">f4", count, offset=offset).reshape(shape).astype(np.float32)
    return Chip(magnitude, header.get("TargetType") or _folder_name(path), *angles)


def _read_image(path: Path) -> Chip:
    with Image.open(path) as image:
        check_chip_shape(image.size[::-1], path)
        return Chip(np.asarray(image.convert("F")), _folder_name(path))


def _folder_name(path: Path) -> str:
    return Path(os.path.abspath(path)).parent.name  # noqa: PTH100 - a link keeps the folder that it lies in
