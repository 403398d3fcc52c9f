"""What a simulator may do to a scene, and the range of each parameter.

Lengths are in the map's unit: metres for generated fields. Making one of these classes checks its values.
"""

import math
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from ...errors import InputError, LimitError

# Limits, by judgement.
LARGEST_COUNT = 10_000_000  # lines or points on a side, so that a scene fits in a few gigabytes
STEEPEST_WARP = 0.05  # `warp / wavelength` past which the ground may fold over itself
FAR = 1e9  # the bound of lengths that have no natural one


def ranged(default: float, low: float, high: float) -> Any:
    """A parameter that must lie from `low` to `high`."""
    return field(default=default, metadata={"range": (low, high)})


def check_range(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    """Refuse a value that is no number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= float(value) <= high and not (whole and value % 1)):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {low:g} to {high:g}, not {value!r}")


def check_count(name: str, count: Any, low: int = 1) -> None:
    """Refuse a number of lines or points that is not one, or would not fit in memory."""
    check_range(name, count, low, whole=True)
    if count > LARGEST_COUNT:
        raise LimitError(f"{name} would be {count:,}, and a simulated scene holds {LARGEST_COUNT:,} at most")


@dataclass(frozen=True, kw_only=True)
class Displacement:
    """How the data lies on the map: a smooth warp, then a similarity about the scene's centre."""

    shift: float = ranged(100.0, 0, FAR)  #: its length; the direction is random
    rotation: float = ranged(0.0, -360, 360)  #: degrees, anticlockwise
    scale: float = ranged(1.0, 1e-3, 1e3)  #: a factor
    mirror: bool = ranged(False, 0, 1)  #: a reflection
    warp: float = ranged(0.0, 0, FAR)  #: RMS of the smooth displacement; at most wavelength / 20
    wavelength: float = ranged(3000.0, 1e-9, FAR)  #: its waves lie within a factor of 1.4 of this

    def __post_init__(self) -> None:
        for parameter in fields(self):
            value, whole = getattr(self, parameter.name), parameter.type is not float
            check_range(parameter.name, value, *parameter.metadata["range"], whole=whole)
            object.__setattr__(self, parameter.name, parameter.type(value))  # type: ignore[operator]
        if self.warp > STEEPEST_WARP * self.wavelength:
            raise InputError(
                f"a warp of {self.warp:g} would fold the scene: "
                f"it needs a wavelength of {self.warp / STEEPEST_WARP:g} or more"
            )


@dataclass(frozen=True, kw_only=True)
class Detection(Displacement):
    """A detector's faults. The defaults are the paper's: 23 of 30 are found, among 95 detections."""

    missed: float = ranged(7 / 30, 0, 1)  #: share of the map that is not detected
    clutter: float = ranged(72 / 95, 0, 0.999)  #: share of the detections that match nothing
    noise: float = ranged(2.0, 0, FAR)  #: standard deviation of a position

    def clutter_count(self, true_count: int) -> int:
        """How many false detections go with `true_count` true ones."""
        count = round(true_count * self.clutter / (1 - self.clutter))
        check_count("the number of false detections", count, low=0)
        return count


@dataclass(frozen=True, kw_only=True)
class PointDamage(Detection):
    """How measured points differ from a model whose points lie about 100 apart.

    The attributes are as weak as the paper's: the nearest in them is right for about 20 of the 23.
    """

    attributes: int = ranged(2, 0, 1000)  #: how many each point has; each is standard normal
    attribute_noise: float = ranged(0.12, 0, FAR)  #: standard deviation of their measurement


@dataclass(frozen=True, kw_only=True)
class LineDamage(Detection):
    """How detected segments differ from a map. `noise` moves each end across its line."""

    fragments: int = ranged(1, 1, 100)  #: a line breaks into at most this many
    trim: float = ranged(0.2, 0, 0.49)  #: each end of a fragment loses up to this share of it
    merged: float = ranged(0.0, 0, 1)  #: chance that two lines in a row are detected as one
    roughness: float = ranged(0.0, 0, 1)  #: each map junction's error in x and y, in median lines
    coverage: float = ranged(1.0, 1e-6, 1)  #: share of the map's lines in the square that is observed


@dataclass(frozen=True, kw_only=True)
class Sensor(Displacement):
    """A radar's pixels and speckle. The defaults resemble Sentinel-1."""

    pixel: float = ranged(10.0, 1e-9, FAR)  #: the side of a pixel
    looks: int = ranged(4, 1, 1000)  #: of the gamma-distributed speckle
    correlation: float = ranged(0.25, 0, 0.5)  #: of the speckle's power in neighbouring pixels


@dataclass(frozen=True, kw_only=True)
class RadarDamage(Sensor):
    """Flat ground on which every line is a hedge."""

    contrast: float = ranged(4.0, -40, 40)  #: dB of the mean hedge over the mean field; under 0, a canal
    contrast_spread: float = ranged(1.5, 0, 20)  #: standard deviation between hedges, dB
    field_spread: float = ranged(2.0, 0, 20)  #: standard deviation between fields, dB
    width: float = ranged(1.2, 0.1, 20)  #: of a hedge, in pixels
    texture: float = ranged(1.0, 0, 4)  #: strength of woods, uneven crops and buildings; 0 is none
    furrows: float = ranged(0.0, 0, 20)  #: faint lines in the fields, for each hedge; new on each date
    removed: float = ranged(0.1, 0, 1)  #: share of the map's lines that are gone from the ground
    unmapped: float = ranged(0.1, 0, 0.99)  #: share of all the lines that are left off the map
    dates: int = ranged(1, 1, 100)  #: each has its own displacement, crops and speckle


@dataclass(frozen=True, kw_only=True)
class CountryDamage(Sensor):
    """Whole countryside, in metres, and what happens to its hedges."""

    pixel: float = ranged(10.0, 0.1, 100)  #: the side of a pixel
    shift: float = ranged(40.0, 0, FAR)  #: its length; the direction is random
    incidence: float = ranged(39.0, 15, 75)  #: degrees from the vertical
    heading: float = ranged(12.0, -180, 180)  #: degrees west of north, of an ascending pass
    descending: float = ranged(0.5, 0, 1)  #: share of the dates, evenly spread, that look from the east
    dates: int = ranged(1, 1, 1000)  #: how many images; each crop follows the seasons in its own way
    revisit: int = ranged(12, 1, 366)  #: days between dates

    height: float = ranged(6.0, 0, 40)  #: of the median hedge; woods are 2.5 times as high
    width: float = ranged(7.0, 1, 40)  #: of the median hedge
    contrast: float = ranged(5.0, -20, 20)  #: dB of level foliage over the mean field
    contrast_spread: float = ranged(1.2, 0, 20)  #: standard deviation between hedges, dB
    field_spread: float = ranged(2.0, 0, 20)  #: standard deviation between fields on one date, dB
    verges: float = ranged(0.2, 0, 1)  #: share of the bare borders with a faint strip of rough grass

    removed: float = ranged(0.05, 0, 1)  #: share of the mapped hedges that go whole
    gapped: float = ranged(0.1, 0, 1)  #: share of the others, if long enough, that lose 40 to 120 m
    planted: float = ranged(0.05, 0, 0.99)  #: share of all hedges that the map lacks
    borders_stay: float = ranged(0.5, 0, 1)  #: chance that a removed hedge's two fields stay two
    during: float = ranged(0.0, 0, 1)  #: share of the changes that fall between two dates
    astray: float = ranged(0.0, 0, 100)  #: root mean square error of the map's drawing
