"""From the crowns of a map's hedges to their feet.

A crown's lean alone is a shift like any other. It is the gap behind the crown that tells its size, so
`Hedge` is fitted to the mean profiles of the lines of each heading.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import leastsq
from scipy.special import expit, i0e, ndtr

from ...arrays import Floats, Ints, totals
from ...compute import kernel
from ...pose.warp import Warp
from ...segments.geometry import left_normals, thinned
from .hedge import FLAT, Hedge, hedge_profiles
from .profiles import ACROSS
from .sample import ProfileSample

# Judgements, unless a source is given.
_SAMPLE = 4000  # pieces
_HEADINGS = 12  # sectors of the half circle
_BRIGHTEST = 6.0  # times the fields: a pylon counts for no more
_FLANK = np.abs(ACROSS) >= 4.5  # the fields
_FLANKS = _FLANK.sum()
_BESIDE = (np.abs(ACROSS) >= 1) & (np.abs(ACROSS) <= 2.5)  # where a shadow would lie
# Simulated hedges at 10 to 5 m are darker on one side by these shares of the crown, and lean so many cells.
_LOPSIDED, _USUAL_LEAN = np.array([0.06, 0.12, 0.24]), 0.6
_MOSTLY = 0.6  # of the lines
_LEAST_LEAN, _LEAST_CROWN = 0.2, 1.3  # cells; times the fields
_UNEXPLAINED = 0.25  # of the profiles' energy, past which these are no hedges
_CLEARLY_BETTER = 0.8  # of the misfit with the beam reversed
_STANDING = 0.85  # the share of a register's length that is taken to stand
# A beam runs along the axes of an image as it was taken, and near east or west in a satellite's.
_ALONG_AN_AXIS = 0.2
# A thin bright crown looks like a broad faint one, so its brightness is drawn to that of foliage: 4 dB.
_CROWN, _CROWN_WEIGHT = 2.5, 0.02
_DOUBT = 0.25  # of the lean, for incidences of 32 to 46 degrees
# The fields on the two sides differ, which says nothing of a hedge.
_FIELDS = np.linalg.qr(np.column_stack([np.ones(len(ACROSS)), ndtr(ACROSS)]))[0]
_BUT_FOR_FIELDS = np.eye(len(ACROSS)) - _FIELDS @ _FIELDS.T
_NUDGE = 1e-6  # of each parameter in turn, for the derivatives
_NUDGES = _NUDGE * np.eye(8, 7, -1)


@dataclass(frozen=True, eq=False)
class Lean:
    """The `shift` from where a warp puts the map to the feet of its lines, and its `variance`, in pixels.

    `hedge` is the scene's typical one: `FLAT` unless its lines were found to lean.
    """

    shift: Floats
    variance: float
    hedge: Hedge

    def on_feet(self, warp: Warp) -> Warp:
        return warp.after(Warp.shift(-self.shift).matrix)


def lean_of(sample: ProfileSample, expected: Floats) -> Lean:
    """The lean of the lines, which lie `expected` cells from the middles of their profiles."""
    some = thinned(np.flatnonzero(sample.profiles.length), _SAMPLE)
    normal, length = left_normals(sample.placed[some]), sample.profiles.length[some].astype(float)
    power = np.empty((len(some), len(ACROSS)), np.float32)
    _centred(sample.profiles.decibels[some], expected[some], power)
    power = np.minimum(np.exp(power * np.float32(np.log(10) / 10)), np.float32(_BRIGHTEST))
    if sample.kinds.share[0] < _MOSTLY:  # the map may lie on the shadows, where the profiles tell no side
        chance, doubt, beams = 0.0, 0.0, np.arange(4) * np.pi / 2
    else:
        chance, doubt, beam = _lopsidedness(power, length[:, None] * normal, sample.pieces.line[some])
        beams = np.array([beam] if chance > 0.5 else [])
    upright = Lean(np.zeros(2), chance * (_USUAL_LEAN * sample.cell) ** 2, FLAT)
    if not len(beams):
        return upright

    headings, weight, means = _by_heading(normal, length, power)
    weight /= np.linalg.norm(weight[:, None] * (means @ _BUT_FOR_FIELDS)) + 1e-12
    fits = sorted((_fitted(headings, weight, means, beam) for beam in beams), key=lambda fit: fit[0])
    misfit, hedge, feet = fits[0]
    reverse = min((other for other, rival, _ in fits if rival.way @ hedge.way < 0), default=np.inf)
    explained = misfit <= min(_CLEARLY_BETTER * reverse, _UNEXPLAINED)
    if not (explained and hedge.lean >= _LEAST_LEAN and hedge.crown >= _LEAST_CROWN):
        return upright
    variance = (_DOUBT**2 + doubt**2) * (sample.cell * max(hedge.lean, _USUAL_LEAN)) ** 2
    return Lean(sample.cell * feet, variance, hedge.scaled(sample.cell))


def _lopsidedness(power: Floats, normal: Floats, line: Ints) -> tuple[float, float, float]:
    """Whether bright lines are darker on one side: the probability, the relative error, and the side's angle.

    `normal` has the length of each piece. The statistic is a vector, and is Rician if the lines do lean.
    """
    length = np.hypot(*normal.T)
    crown = max(np.average(power[:, len(ACROSS) // 2], weights=length) - 1, 1e-6)
    darker = power @ (np.sign(ACROSS) * (_FLANK / _FLANKS - _BESIDE / _BESIDE.sum()))
    votes = np.array([totals(line, darker * each) for each in normal.T]) * 2 / (length.sum() * crown)
    axis = votes.sum(axis=1)
    size = np.hypot(*axis) + 1e-12
    variance = np.square(axis @ votes).sum() / size**2 + 1e-12
    overlap = size * _LOPSIDED / variance
    nats = np.logaddexp.reduce(
        np.log(i0e(overlap) / len(_LOPSIDED)) + overlap - _LOPSIDED**2 / (2 * variance)
    )
    return float(expit(nats)), float(np.sqrt(variance) / size), float(np.arctan2(axis[1], axis[0]))


def _by_heading(normal: Floats, length: Floats, power: Floats) -> tuple[Floats, Floats, Floats]:
    """For each sector of normals: their mean angle, the root of their length, and their mean profile."""
    angle = np.arctan2(normal[:, 1], normal[:, 0])
    power = np.where(angle[:, None] < 0, power[:, ::-1], power)
    angle = np.where(angle < 0, angle + np.pi, angle)
    sector = np.minimum(angle / np.pi * _HEADINGS, _HEADINGS - 1).astype(np.intp)
    member = (sector == np.arange(_HEADINGS)[:, None]) * length
    total = member.sum(axis=1)
    share = member[total > 0] / total[total > 0, None]
    return share @ angle, np.sqrt(total[total > 0]), share @ power


def _fitted(headings: Floats, weight: Floats, means: Floats, beam: float) -> tuple[float, Hedge, Floats]:
    """The least misfit from a first guess at the `beam`, with its hedge and the shift to its feet."""

    def residuals(values: Floats) -> Floats:
        found = np.empty((len(values), means.size + 2))
        _residuals(values, headings, weight, means, found)
        return found

    def jacobian(values: Floats) -> Floats:
        found = residuals(values + _NUDGES)
        return (found[1:] - found[0]) / _NUDGE

    first = [_CROWN, 1.0, 0.7, _USUAL_LEAN, beam, 0, 0]
    found, _, details, *_ = leastsq(
        lambda values: residuals(values[None])[0],
        first,
        Dfun=jacobian,
        col_deriv=True,
        full_output=True,
        ftol=1e-3,
        maxfev=20,
        diag=[0.2, *np.ones(6)],
        factor=0.3,
    )
    crown, width, blur, lean, beam, *feet = found.tolist()
    hedge = Hedge(crown, abs(width), abs(blur), abs(lean), beam)
    return float(np.square(details["fvec"]).sum()), hedge, np.array(feet)


@kernel
def _residuals(values: Floats, headings: Floats, weight: Floats, means: Floats, found: Floats) -> None:
    """For each row of a hedge's five `values` and a shift: what it leaves of the `means`, then two priors."""
    size, cosines = means.shape[1], np.empty(len(headings))
    across, power = np.empty(means.shape), np.empty(means.shape)
    for row in range(len(values)):
        crown, width, blur, lean, beam, x, y = values[row]
        for i, heading in enumerate(headings):
            cosines[i], shift = np.cos(heading - beam), x * np.cos(heading) + y * np.sin(heading)
            for k in range(size):
                across[i, k] = ACROSS[k] - shift
        hedge_profiles(crown, width, blur, lean, cosines, across, power)
        for i in range(len(headings)):
            level = step = 0.0
            for k in range(size):
                power[i, k] = weight[i] * (means[i, k] - _STANDING * power[i, k])
                level, step = level + power[i, k] * _FIELDS[k, 0], step + power[i, k] * _FIELDS[k, 1]
            for k in range(size):
                found[row, i * size + k] = power[i, k] - level * _FIELDS[k, 0] - step * _FIELDS[k, 1]
        found[row, -2], found[row, -1] = _ALONG_AN_AXIS * np.sin(2 * beam), _CROWN_WEIGHT * (crown - _CROWN)


@kernel
def _centred(decibels: Floats, expected: Floats, power: Floats) -> None:
    """Each profile around its expected offset, in decibels over its flanks."""
    size = decibels.shape[1]
    for i in range(len(decibels)):
        flanks = 0.0
        for k in range(size):
            at = min(max(k + expected[i] / (ACROSS[1] - ACROSS[0]), 0), size - 1.001)
            below = int(at)
            power[i, k] = decibels[i, below] + (at - below) * (decibels[i, below + 1] - decibels[i, below])
            flanks += power[i, k] * _FLANK[k]
        flanks /= _FLANKS
        for k in range(size):
            power[i, k] -= flanks
