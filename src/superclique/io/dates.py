"""When an image was taken, from its tags, from a name, or as the user says. Times are naive, in UTC."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pandas

from ..errors import InputError

# What Sentinel-1, GDAL, OPERA, SNAP, STAC and NetCDF's conventions call the time of acquisition, best
# first. TIFFTAG_DATETIME is none of them: it says when the file was written.
_TAGS = (
    "acquisition_start_time",
    "acquisitiondatetime",
    "zero_doppler_start_time",
    "first_line_time",
    "acquisition_time",
    "acquisition_date",
    "start_datetime",
    "datetime",
    "start_time",
    "time_coverage_start",
    "date",
    "time",
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _MONTH, _DAY = r"(?P<year>19[789]\d|20\d\d)", r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>[0-3]\d)"
_CLOCK = (
    r"(?:[t _-]?(?P<hour>[01]\d|2[0-3])(?P<colon>[:_-]?)(?P<minute>[0-5]\d)(?P=colon)(?P<second>[0-5]\d))?"
)
# Only forms that cannot be read in two ways: 20240105T061500, 2024-01-05, SNAP's 05Jan2024, and 2024-01.
_FORMS = tuple(
    re.compile(rf"(?<!\d){form}(?!\d)")
    for form in (
        rf"{_YEAR}(?P<dash>[-_./]?){_MONTH}(?P=dash){_DAY}{_CLOCK}",
        rf"{_DAY}-?(?P<month>{'|'.join(_MONTHS)})-?{_YEAR}{_CLOCK}",
        rf"(?<!\d\d[-_.]){_YEAR}[-_]{_MONTH}(?![-_]\d)",
    )
)
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.]{_YEAR}(?!\d)")


def time_in(text: str) -> datetime | None:
    """The first date in a name, with its time of day if one follows."""
    for form in _FORMS:
        for found in form.finditer(text.lower()):
            parts = {name: part for name, part in found.groupdict().items() if part and part.isalnum()}
            if parts["month"] in _MONTHS:
                parts["month"] = str(_MONTHS.index(parts["month"]) + 1)
            with suppress(ValueError):  # as the 30th of February
                return datetime(**{"day": 1} | {name: int(part) for name, part in parts.items()})  # type: ignore[arg-type]
    return None


def readings_of(names: Sequence[str]) -> list[list[datetime]]:
    """The dates in names such as 14-02-2024: with the day first, and with the month, where all allow it."""
    found = [" ".join(each.groups()) if (each := _YEAR_LAST.search(name)) else "" for name in names]
    readings = []
    for form in ("%d %m %Y", "%m %d %Y"):
        with suppress(ValueError):
            readings.append(tuple(datetime.strptime(each, form) for each in found))
    return list(map(list, dict.fromkeys(readings)))


def time_in_tags(tags: Mapping[str, Any]) -> datetime | None:
    """The time of acquisition that the metadata of a file or of a band gives."""
    known = {name.lower().rpartition("#")[2]: str(value) for name, value in tags.items()}
    return next(filter(None, (time_in(known[name]) for name in _TAGS if name in known)), None)


def time_on_axis(value: str, units: str) -> datetime | None:
    """A value on a NetCDF time axis, whose units read as "days since 1970-01-01"."""
    step, _, origin = units.partition(" since ")
    with suppress(ValueError, OverflowError):
        return _naive(origin) + timedelta(seconds=round(pandas.Timedelta(float(value), step).total_seconds()))
    return None


def given_times(dates: Any) -> list[datetime]:
    """The user's `dates`: one or several, each a date, a time, or text with the year first."""
    return [
        _given_time(each) for each in np.atleast_1d(list(dates) if isinstance(dates, Iterator) else dates)
    ]


def _given_time(value: Any) -> datetime:
    is_text = isinstance(value, str) and time_in(value) is not None
    if (is_text or isinstance(value, date | np.datetime64)) and not pandas.isna(value):
        with suppress(ValueError):
            return _naive(str(value) if is_text else value)
    raise InputError(f"{str(value)!r} in dates (--dates) is no date. Write the year first, as 2024-01-05.")


def _naive(value: Any) -> datetime:
    stamp = pandas.Timestamp(value).floor("s")
    return (stamp.tz_convert(None) if stamp.tz else stamp).to_pydatetime()
