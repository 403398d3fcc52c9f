"""What a user may ask of a result's files beyond the match: zones, periods, and attributes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import geopandas
import numpy as np
import pandas as pd
import shapely

from ..changes.editing.carrying import OneWay
from ..changes.totals import PERIODS
from ..errors import InputError
from ..io.options import Selection
from ..io.text import files_among, id_texts, listed
from ..io.vectors import read_layer

if TYPE_CHECKING:
    from ..maps.result import MatchResult


@dataclass(frozen=True, eq=False)
class Extras:
    """`zones` are polygons whose only attribute is their name, `zone`. See `write_results` for the rest."""

    zones: geopandas.GeoDataFrame
    period: str | None
    show: list[str]
    carry: list[str]
    carry_one_way: list[OneWay]
    files: list[str]

    @classmethod
    def of(
        cls,
        zones: Any = None,
        zone_field: str | None = None,
        period: str | None = None,
        show: str | Sequence[str] = (),
        carry: str | Sequence[str] = (),
        carry_one_way: str | Sequence[OneWay] = (),
    ) -> "Extras":
        """Read and check what does not need the match."""
        if period not in (None, *PERIODS):
            raise InputError(f"period must be one of {', '.join(PERIODS)}, not {period!r}.")
        if zones is None and zone_field is not None:
            raise InputError(
                "zone_field (--zone-field) names a field of the zones. Give those too (--zones)."
            )
        files = files_among(zones)
        return cls(
            _read_zones(zones, zone_field), period, listed(show), listed(carry), listed(carry_one_way), files
        )

    @property
    def carried(self) -> list[str]:
        """The names of all the fields that are to be carried."""
        return [*self.carry, *(name for each in self.carry_one_way for name in listed(each))]

    def check_fields(self, of_map: Iterable[str], of_data: Iterable[str] | None) -> None:
        """Refuse the name of an attribute that the input lacks. An image, whose fields are None, has none."""
        if of_data is None and self.carried:
            raise InputError("Attributes are carried between two maps, and an image has none.")
        for side, names, known in (
            ("map", self.show, of_map),
            ("data", self.carried, () if of_data is None else of_data),
        ):
            if unknown := [name for name in names if name not in known]:
                fields = ", ".join(map(str, known)) or "none"
                raise InputError(f"There is no field {unknown[0]!r} in the {side}. Its fields are: {fields}.")


def _read_zones(source: Any, field: str | None) -> geopandas.GeoDataFrame:
    if source is None:
        return geopandas.GeoDataFrame({"zone": pd.Series(dtype=object)}, geometry=[])
    layer = read_layer(source, Selection(class_field=field, role="zones"))
    if np.isin(shapely.get_dimensions(layer.geometry), [0, 1]).any():
        raise InputError(f"Zones must be polygons, but {layer.name} holds points or lines.")
    names = id_texts(layer.ids if layer.classes is None else layer.classes)
    return geopandas.GeoDataFrame({"zone": names}, geometry=layer.geometry, crs=layer.crs)


def totals_of(result: "MatchResult", extras: Extras) -> pd.DataFrame:
    """The rows of `totals.csv`: the whole scene and each zone, over the whole series and in each period.

    `row` is that of the zone, or -1 for the whole scene.
    """
    tables, is_registered = [], result.verdict == "registered"
    for period in [None, extras.period] if extras.period and is_registered else [None]:
        for zones in [None, extras.zones] if len(extras.zones) else [None]:
            table = result.totals(zones, period)
            row = table.index.get_level_values(0) if zones is not None else -1
            periods = table.index.get_level_values(-1).astype(str) if period else ""
            tables.append(table.assign(row=row, period=periods))
    totals = pd.concat(tables).sort_values("row", kind="stable", ignore_index=True)
    totals["zone"] = extras.zones["zone"].reindex(totals["row"], fill_value="").to_numpy()
    return totals[["row", "zone", "period", *totals.columns.drop(["row", "zone", "period"])]]
