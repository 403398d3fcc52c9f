"""How to read the inputs of a match."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..errors import InputError
from .offline import without_secrets
from .paths import PathLike
from .text import files_among

Bands = int | str | Sequence[int | str]
FILE_OPTIONS = ("mask", "ties", "dem", "decisions")  # those of `match` that may name files


@dataclass(frozen=True)
class _Options:
    @classmethod
    def among(cls, keywords: dict[str, Any]) -> Self:
        """The options among a function's keywords."""
        return cls(**{each.name: keywords[each.name] for each in fields(cls) if each.name in keywords})


@dataclass(frozen=True, kw_only=True)
class ImageOptions(_Options):
    """How to read images. `match` describes the options."""

    band: Bands | None = None
    scale: str | None = None
    mask: PathLike | None = None
    crs: Any = None
    georeferencing: str | None = None
    transform: Any = None
    remote: bool = False
    dates: Any = None


@dataclass(frozen=True, kw_only=True)
class Selection(_Options):
    """Which features of one vector input to read, and how. `match` describes the options.

    Its `role` is "map", "data", "mask", "zones", "decisions", "results", or "layer" for one to rewrite.
    """

    layer: str | None = None
    where: str | None = None
    id_field: str | None = None
    class_field: str | None = None
    crs: Any = None
    encoding: str | None = None
    role: str = "map"
    remote: bool = False

    def __post_init__(self) -> None:
        for name in ("layer", "where", "id_field", "class_field", "encoding"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{self.option(name)} must be text, not {value!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"{self.encoding!r} is not a known text encoding.") from error

    def option(self, name: str) -> str:
        """An option's name in Python and on the command line, for a message."""
        if self.role == "data" or (self.role == "map" and name == "crs"):
            name = f"{self.role}_{name}"
        return f"{name}= (--{name.replace('_', '-')})"

    def remedy(self, name: str, by_option: str, by_hand: str) -> str:
        """Advice for a message: `by_option`, with the option at its {}, if this input has that option."""
        has_option = self.role in ("map", "data") or (self.role == "layer" and name != "encoding")
        return by_option.format(self.option(name)) if has_option else by_hand


@dataclass(frozen=True, kw_only=True)
class ReadOptions(_Options):
    """Options for reading the data and the map. `match` describes each."""

    dem: PathLike | None = None
    dates: Any = None
    band: Bands | None = None
    scale: str | None = None
    mask: PathLike | None = None
    georeferencing: str | None = None
    transform: Any = None
    remote: bool = False
    layer: str | None = None
    where: str | None = None
    id_field: str | None = None
    class_field: str | None = None
    encoding: str | None = None
    map_crs: Any = None
    data_layer: str | None = None
    data_where: str | None = None
    data_id_field: str | None = None
    data_class_field: str | None = None
    data_encoding: str | None = None
    data_crs: Any = None
    polygons: str = "auto"
    simplify: float | None = None
    ties: Any = None

    @property
    def for_map(self) -> Selection:
        """The options that concern the map's layer."""
        return Selection.among(vars(self) | {"crs": self.map_crs})

    @property
    def for_data(self) -> Selection:
        """The options that concern the layer of vector data."""
        own = {name.removeprefix("data_"): value for name, value in vars(self).items() if "data_" in name}
        own["class_field"] = self.data_class_field or self.class_field
        return Selection(**own, role="data", remote=self.remote)

    @property
    def for_images(self) -> ImageOptions:
        """The options that concern images."""
        return ImageOptions.among(vars(self) | {"crs": self.data_crs})

    def to_dict(self) -> dict[str, Any]:
        """The options that were given, as plain values for JSON."""
        given = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return {name: _plain(value) for name, value, default in given if not _is_default(value, default)}


def files_in(settings: dict[str, Any]) -> list[str]:
    """The files that the options of a match name."""
    return [file for name in FILE_OPTIONS for file in files_among(settings.get(name))]


def check_length(value: object, name: str, *, zero: bool = False) -> None:
    """Refuse an optional length unless it is a number above zero, or with `zero` also that."""
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if value is not None and not (is_number and (value > 0 or (zero and value == 0))):  # type: ignore[operator]
        raise InputError(
            f"{name} must be a number{', zero or more' if zero else ' above zero'}, not {value!r}."
        )


def _is_default(value: Any, default: Any) -> bool:
    return value is None or (isinstance(value, str | bool) and value == default)


def _plain(value: Any) -> Any:
    if isinstance(value, int | float):
        return value
    if hasattr(value, "to_gdal"):  # an Affine
        return list(value[:6])
    if isinstance(value, list | tuple) or np.ndim(value):
        values = np.asarray(value)
        return values.tolist() if values.dtype.kind in "biuf" else values.astype(str).tolist()
    return without_secrets(str(value))
