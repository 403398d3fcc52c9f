"""From the crowns of a map's hedges to their feet.

A crown's lean alone is a shift like any other. It is the gap behind the crown that tells its size, so
`Hedge` is fitted to the mean profiles of the lines of each heading.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import leastsq
from scipy.special import ndtr

from ...arrays import Floats, totals
from ...compute import kernel
from ...segments.geometry import thinned
from .hedge import Hedge
from .look import Look, left_normals
from .profiles import ACROSS

_SAMPLE = 4000  # pieces
_HEADINGS = 12
_BRIGHTEST = 6.0  # times the fields: a pylon counts for no more
_FLANK = np.abs(ACROSS) >= 4.5
_BESIDE = (np.abs(ACROSS) >= 1) & (np.abs(ACROSS) <= 2.5)
_SURE = 3.5  # standard errors by which the profiles must be lopsided
_MOSTLY = 0.6  # of the lines
_LEAST_LEAN, _LEAST_CROWN = 0.2, 1.3  # cells; times the fields
_UNEXPLAINED = 0.25  # of the profiles' energy, past which these are no hedges
_CLEARLY_BETTER = 0.8  # of the misfit with the beam reversed
_STANDING = 0.85  # the share of a register's length that is taken to stand
# A beam runs along the axes of an image as it was taken, and near east or west in a satellite's.
_ALONG_AN_AXIS = 0.2
# A thin bright crown looks like a broad faint one, so its brightness is drawn to that of foliage: 4 dB.
_CROWN, _USUAL_CROWN = 2.5, 0.02
_DOUBT = 0.25  # of the lean, for incidences of 32 to 46 degrees
# The fields on the two sides differ, which says nothing of a hedge.
_FIELDS = np.column_stack([np.ones(len(ACROSS)), ndtr(ACROSS)])
_BUT_FOR_FIELDS = np.eye(len(ACROSS)) - _FIELDS @ np.linalg.pinv(_FIELDS)


@dataclass(frozen=True, eq=False)
class Lean:
    """The scene's typical `hedge`, and the `shift` from where a warp puts the map to its feet, in pixels."""

    hedge: Hedge
    shift: Floats

    @property
    def variance(self) -> float:
        return (_DOUBT * self.hedge.lean) ** 2


def lean_of(look: Look, expected: Floats) -> Lean | None:
    """The lean of the lines, which lie `expected` cells from their profiles' middles. None if none shows."""
    some = thinned(np.flatnonzero(look.profiles.length), _SAMPLE)
    normal, length = left_normals(look.placed[some]), look.profiles.length[some].astype(float)
    power = np.empty((len(some), len(ACROSS)))
    _centred(look.profiles.decibels[some], expected[some], power)
    lopsided = power @ (np.sign(ACROSS) * (_BESIDE / _BESIDE.sum() - _FLANK / _FLANK.sum())) * length
    votes = np.array([totals(look.pieces.line[some], lopsided * each) for each in normal.T])
    axis = votes.sum(axis=1)
    if __import__('os').environ.get('DBG'): print('   z',(axis@axis)/np.sqrt(np.square(axis @ votes).sum()))
    if __import__('os').environ.get('DBG'): print('   z',(axis@axis)/np.sqrt(np.square(axis @ votes).sum()),'e',np.hypot(*axis)/length.sum()*2/(length@power[:,12]/length.sum()-1),'crown',length@power[:,12]/length.sum())
    if look.kinds.share[0] < _MOSTLY:  # the map may lie on the shadows, where the profiles tell no side
        beams = np.arange(4) * np.pi / 2
    elif (axis @ axis) ** 2 > _SURE**2 * np.square(axis @ votes).sum():
        beams = np.array([np.arctan2(-axis[1], -axis[0])])
    else:
        return None

    headings, weight, means = _by_heading(normal, length, power)
    weight /= np.linalg.norm(weight[:, None] * (means @ _BUT_FOR_FIELDS))
    fits = sorted((_fitted(headings, weight, means, beam) for beam in beams), key=lambda fit: fit[0])
    misfit, hedge, feet = fits[0]
    reverse = min((other for other, rival, _ in fits if rival.way @ hedge.way < 0), default=np.inf)
    if __import__('os').environ.get('DBG'): print('   lean',look.cell,np.round(list(vars(hedge).values()),2),feet.round(2),round(misfit/reverse,2),round(misfit,3))
    if misfit > min(_CLEARLY_BETTER * reverse, _UNEXPLAINED):
        return None
    if hedge.lean < _LEAST_LEAN or hedge.crown < _LEAST_CROWN:
        return None
    return Lean(hedge.scaled(look.cell), look.cell * feet)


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
    normal = np.column_stack([np.cos(headings), np.sin(headings)])

    def residuals(values: Floats) -> Floats:
        x = ACROSS - (normal @ values[-2:])[:, None]
        model = Hedge(*values[:-2]).power(np.cos(headings - values[-3]), x)
        misfit = weight[:, None] * ((means - _STANDING * model) @ _BUT_FOR_FIELDS)
        return np.append(misfit, (_ALONG_AN_AXIS * np.sin(2 * values[-3]), _USUAL_CROWN * (values[0] - _CROWN)))

    first = [_CROWN, 1.0, 0.7, 0.6, beam, 0, 0]
    found, _, details, *_ = leastsq(
        residuals, first, full_output=True, ftol=1e-3, maxfev=160, diag=[0.2, *np.ones(6)], factor=0.3
    )
    hedge = Hedge(found[0], *np.abs(found[1:4]), found[4])
    return float(np.square(details["fvec"]).sum()), hedge, found[-2:]


@kernel
def _centred(decibels: Floats, expected: Floats, power: Floats) -> None:
    """Each profile around its expected offset, as power over that of its flanks."""
    size = decibels.shape[1]
    for i in range(len(decibels)):
        flanks = 0.0
        for k in range(size):
            at = min(max(k + expected[i] / (ACROSS[1] - ACROSS[0]), 0), size - 1.001)
            power[i, k] = decibels[i, int(at)] + at % 1 * (decibels[i, int(at) + 1] - decibels[i, int(at)])
            flanks += power[i, k] * _FLANK[k]
        flanks /= _FLANK.sum()
        for k in range(size):
            power[i, k] = min(np.exp((power[i, k] - flanks) * (np.log(10) / 10)), _BRIGHTEST)
