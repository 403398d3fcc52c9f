"""How to read the inputs of a match."""

from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from ..errors import InputError
from .paths import PathLike


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which features of one vector input to read, and how. See `ReadOptions`.

    Its `role` is "map", "data", "mask", or "layer" for one that is only carried through a transform.
    """

    layer: str | None = None
    where: str | None = None
    id_field: str | None = None
    class_field: str | None = None
    crs: Any = None
    encoding: str | None = None
    role: str = "map"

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


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options for reading the data and the map. By default each is taken from the files.

    Attributes:
        band: The image's band or bands, by number from 1 or by name. Default: all with backscatter.
        scale: "amplitude", "power", "db" or "complex". Default: guessed, and the guess is reported.
        mask: A raster whose non-zero pixels, or a vector file whose polygons, are left out of the image.
        georeferencing: Which of the image's to trust: "affine", "gcps" or "none".
        layer: The map's layer, in a file that has several.
        where: An SQL condition on the attributes of the map's file, such as "barrier = 'hedge'".
        id_field: The attribute that identifies a map feature. Default: the feature id or the index.
        class_field: An attribute of both inputs whose agreement breaks ties between two maps.
        encoding: The text encoding of the map's attributes, where the file declares none or a wrong one.
        map_crs: The map's CRS, where it declares none or a wrong one, or "none". `data_crs` is the data's.
        data_layer: With `data_where`, `data_id_field` and `data_encoding`, the same for vector data.
        data_class_field: The data's class attribute, if its name is not `class_field`.
        polygons: "outline", "centre" (centre lines), or "auto": centre lines for thin polygons only.
        simplify: How far straight segments may stray from a winding line, in the unit of `max_shift`.
        ties: Tie points: a CSV or QGIS .points file, or rows of (data x, data y, map x, map y).
    """

    band: int | str | tuple[int | str, ...] | None = None
    scale: str | None = None
    mask: PathLike | None = None
    georeferencing: str | None = None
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
        return Selection(
            layer=self.layer,
            where=self.where,
            id_field=self.id_field,
            class_field=self.class_field,
            crs=self.map_crs,
            encoding=self.encoding,
        )

    @property
    def for_data(self) -> Selection:
        """The options that concern the layer of vector data."""
        return Selection(
            layer=self.data_layer,
            where=self.data_where,
            id_field=self.data_id_field,
            class_field=self.data_class_field or self.class_field,
            crs=self.data_crs,
            encoding=self.data_encoding,
            role="data",
        )

    @property
    def for_raster(self) -> dict[str, Any]:
        """The keyword arguments of `open_raster`."""
        chosen = {name: getattr(self, name) for name in ("band", "scale", "mask", "georeferencing")}
        return chosen | {"crs": self.data_crs}

    def to_dict(self) -> dict[str, Any]:
        """The options that were given, as plain values for JSON."""
        given = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return {name: _plain(value) for name, value, default in given if not _is_default(value, default)}


def read_options(keywords: dict[str, Any]) -> ReadOptions:
    """The options that a user's keywords name."""
    known = [each.name for each in fields(ReadOptions)]
    if unknown := [name for name in keywords if name not in known]:
        likely = "".join(f" Did you mean {name}?" for name in get_close_matches(unknown[0], known, 1))
        raise InputError(f"There is no option {unknown[0]!r}.{likely}")
    return ReadOptions(**keywords)


def check_length(value: object, name: str, *, zero: bool = False) -> None:
    """Refuse an optional length unless it is a number above zero, or with `zero` also that."""
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if value is not None and not (is_number and (value > 0 or (zero and value == 0))):  # type: ignore[operator]
        raise InputError(
            f"{name} must be a number{', zero or more' if zero else ' above zero'}, not {value!r}."
        )


def _is_default(value: Any, default: Any) -> bool:
    return value is None or (isinstance(value, str) and value == default)


def _plain(value: Any) -> Any:
    if isinstance(value, int | float):
        return value
    return np.asarray(value).tolist() if isinstance(value, list | tuple) or np.ndim(value) else str(value)
