"""A line as a point with attributes: its offset and tilt across the map's line, and where its two ends lie.

An end is either *flush* with the map's vertex, and then tight in both directions, or *free*, and then loose
along its line. A route has a reading for each combination that is possible.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask, dot, totals
from ..points.likelihood import score_pairs
from .routes import Gates, Routes

# The degrees of freedom of Student's noise: a judgement, between a Gaussian and what detectors give.
TAILS = 6.0

# These were chosen on simulated rough and cluttered maps, and on two real pairs of maps.
_GATE = 5.0  # scales of the mean offset; at 6 degrees of freedom 1 true line in 400 lies further off
_ALONG_GATE, _ROUGH_GATE = 3.5, 4.0  # scales, of errors that are nearly Gaussian
_GAP_GATE = 2.0  # scales of a line's own error
_LEAST_COVER = 0.1  # below which a fragment is no less likely
_LOOSEST_FLUSH = 2.0  # times the noise across: ends that scatter more along their line are free
_LEAST_OWN = 0.25  # of the junctions' error: a smaller part of the noise cannot be told from it
_WHOLE = np.array([0.5, 2, 1])  # the leverage of the junctions on a line that is flush at both ends
# The first guess of how often an end is flush, stops short, or overshoots. Each scene learns its own.
_FLUSH, _SHORT, _OVER = 0.25, 0.7, 0.05


@dataclass(frozen=True, eq=False)
class Readings:
    """Reading k is of `route[k]` (ascending), with its two ends `flush` or not.

    `gaps` (k, 2) is how far the map goes on beyond each end, and `across` how far it lies to the left there.
    `leverage` (k, 2) is the variance of the mean offset and of the tilt, for unit errors of the vertices.
    `length` is the data segment's and `span` the route's.
    """

    route: Ints
    flush: Mask
    gaps: Floats
    across: Floats
    leverage: Floats
    bend: Floats
    length: Floats
    span: Floats

    def __len__(self) -> int:
        return len(self.route)

    def __getitem__(self, chosen: Mask) -> "Readings":
        return Readings(*(getattr(self, column.name).compress(chosen, 0) for column in fields(self)))

    def of_routes(self, kept: Mask) -> "Readings":
        """The same readings, once the routes have been cut down to those `kept`."""
        return replace(self, route=(np.cumsum(kept) - 1)[self.route])

    @cached_property
    def attributes(self) -> Floats:
        """(k, 4): the differences of mean offset, of tilt, and of each end along the line; NaN if free."""
        first, last = self.across.T
        return np.column_stack([(first + last) / 2, last - first, np.where(self.flush, self.gaps, np.nan)])

    @cached_property
    def log_cover(self) -> Floats:
        """The log of the product of the shares of both lines that lie between the free ends."""
        gaps = np.where(self.flush, 0, self.gaps)
        short, over = (np.maximum(way * gaps, 0).sum(axis=1) for way in (1, -1))
        return np.log(np.maximum((1 - short / self.span).clip(0) * (1 - over / self.length), _LEAST_COVER))

    @cached_property
    def log_prior(self) -> Floats:
        """The first guess of the density of the free ends: lines break, but seldom overshoot."""
        span, length = self.span[:, None], self.length[:, None]
        short = _SHORT * 2.5 / span * np.clip(1 - self.gaps / span, 1e-3, 1) ** 1.5
        over = _OVER * 4 / length * np.clip(1 + self.gaps / length, 1e-3, 1) ** 3
        ends = np.where(self.flush, _FLUSH, np.where(self.gaps > 0, short, over))
        return np.log(ends[:, 0] * ends[:, 1])


def readings_of(routes: Routes, length: Floats, gates: Gates) -> Readings:
    """The readings of routes, given the length of each one's data segment."""
    outer = routes.outer
    tips = routes.ends[outer, [0, 1]]
    steps = routes.ends[:, 1] - routes.ends[:, 0]
    gaps = np.column_stack([-tips[:, 0].real, tips[:, 1].real - length])
    onward = (steps[outer].real > 0).all(axis=1) & (tips[:, 1].real > 0) & (tips[:, 0].real < length)

    combinations = np.array([[False, False], [False, True], [True, False], [True, True]])
    possible = np.where(combinations, (np.abs(gaps) <= gates.along)[:, None], onward[:, None, None])
    route, combination = np.nonzero(possible[..., 0] & possible[..., 1])
    flush, gaps, steps_out = combinations[combination], gaps[route], steps[outer[route]]

    # A free end that stops short is compared with the point of the leg beside it, this share of the way in.
    inward = np.divide(gaps, steps_out.real, np.zeros(gaps.shape), where=~flush & (gaps > 0))
    variance = (1 - inward) ** 2 + inward**2
    first, last = inward.T
    shared = (routes.count[route] == 1) * ((1 - first) * last + first * (1 - last))
    total = variance[:, 0] + variance[:, 1]
    return Readings(
        route=route,
        flush=flush,
        gaps=gaps,
        across=tips[route].imag + inward * steps_out.imag * [1, -1],
        leverage=np.column_stack([(total + 2 * shared) / 4, total - 2 * shared]),
        bend=routes.bend[route],
        length=length[route],
        span=totals(routes.route, np.abs(steps), len(routes))[route],
    )


@dataclass(frozen=True)
class LineNoise:
    """The scales of a line's own errors: of its mean `offset`, its `tilt`, and a flush end `along` it.

    Besides, each `junction` of the map is off by that much in x and in y, and takes all its lines with it.
    """

    offset: float
    tilt: float
    along: float
    junction: float = 0.0

    @classmethod
    def of_ends(cls, deviation: float) -> "LineNoise":
        """The noise of two independent ends."""
        return cls(deviation / np.sqrt(2), deviation * np.sqrt(2), deviation)

    @property
    def ends(self) -> float:
        """The scale of all the error at an end, across the line."""
        return float(np.sqrt(self.offset**2 + self.tilt**2 / 4 + self.junction**2))

    @property
    def gates(self) -> Gates:
        own = max(self.offset, self.tilt / 2)
        across, along = np.hypot(own, self.junction / np.sqrt(2)), np.hypot(self.along, self.junction)
        return Gates(_GATE * across, _ALONG_GATE * along, _ROUGH_GATE * self.junction, _GAP_GATE * own)

    def variances(self, readings: Readings) -> Floats:
        """(k, 4): the squared scale of each of the readings' attributes."""
        variances = np.empty((len(readings), 4))
        variances[:, :2] = self.junction**2 * readings.leverage + [self.offset**2, self.tilt**2]
        variances[:, 2:] = self.junction**2 + self.along**2
        return variances

    def distances(self, attributes: Floats, readings: Readings) -> tuple[Floats, Ints]:
        """Each reading's squared Mahalanobis distance, and its number of attributes."""
        return np.nansum(attributes**2 / self.variances(readings), axis=1), 2 + readings.flush.sum(axis=1)

    def log_likelihood(self, attributes: Floats, readings: Readings) -> Floats:
        """The log density of the readings' `attributes` for a true route, in the map's units."""
        variances = self.variances(readings)
        volume = np.where(np.isnan(attributes), 1.0, variances).prod(axis=1)
        gain = readings.log_prior - np.log(volume) / 2
        return score_pairs(gain, attributes / np.sqrt(variances), TAILS)

    def spread(self, attributes: Floats, readings: Readings, weight: Floats, prior: float) -> Floats:
        """The weighted mean squares of the whitened offsets, tilts and flush ends, with outliers tempered.

        The value 1, which this noise expects of them, has the weight `prior`.
        """
        squared, count = self.distances(attributes, readings)
        whitened = np.nan_to_num(attributes**2 / self.variances(readings))
        squares = dot(weight * (TAILS + count) / (TAILS + squared), whitened)
        counts = np.array([weight.sum(), weight.sum(), dot(weight, count - 2)])
        return (np.append(squares[:2], squares[2:].sum()) + prior) / (counts + prior)

    def leverage(self, readings: Readings, weight: Floats) -> Floats:
        """The junctions' mean leverage on the three variances, among the readings that tell most of each."""
        telling = weight[:, None] / self.variances(readings)[:, :2] ** 2
        mean = (telling * readings.leverage).sum(axis=0) / (telling.sum(axis=0) + np.finfo(float).tiny)
        return np.append(mean, 1.0)

    def rescaled(self, ratios: Floats, leverage: Floats, junction: float, floor: float) -> "LineNoise":
        """With the three variances at that `leverage` multiplied by `ratios`, and `junction` part of them."""
        total = (np.array([self.offset, self.tilt, self.along]) ** 2 + leverage * self.junction**2) * ratios
        shared = min(junction**2, (total / (leverage + _WHOLE * _LEAST_OWN**2))[:2].min())
        own = np.maximum(total - leverage * shared, _WHOLE * max(floor**2, _LEAST_OWN**2 * shared))
        offset, tilt, along = np.sqrt(own).tolist()
        noise = LineNoise(offset, tilt, along, float(np.sqrt(shared)))
        return replace(noise, along=min(along, _LOOSEST_FLUSH * noise.ends))
