"""Kernels that judge the affine map between two wedges by the segments around them, the *checks*."""

from typing import NamedTuple

import numpy as np

from ....arrays import Floats, Ints
from ....compute import inlined, kernel
from ....relations.junctions import modulus
from .propagation import Bending, GrowthIndex, likeliest_line

# Judgements, unless a source is given.
_SLOPE = 0.04  # the error of a linear part that three junctions give: a few metres in a field's side
_GRACE, _LEAST_NATS = 1.2, 0.2  # it ends once it falls this far behind so many nats for each check


class Limits(NamedTuple):
    """Which affine maps z -> a z + b conj(z) are possible.

    The larger of |a| and |b| lies between `least` and `most`, and the smaller is below `stretch` times
    that. `a` is within `turn` of 1, and the wedge moves by at most `reach`.
    With two `hands` it may be mirrored.
    """

    least: float
    most: float
    stretch: float
    turn: float
    reach: float
    hands: int


@inlined
def verify(
    ground: GrowthIndex,
    bending: Bending,
    checks: Ints,
    origin: complex,
    affine: np.ndarray,
    lines: Ints,
    spot: Floats,
) -> float:
    """The nats of the checks for the local `affine` map at `origin`. Lists each check's map line, or -1."""
    total, curvature, noise = 0.0, bending.amplitude / bending.length**2 / 2, bending.noise**2
    for k in range(len(checks)):
        z, half = ground.middle[checks[k]] - origin, ground.half[checks[k]]
        z, half = affine[1] * z + affine[2] * z.conjugate(), affine[1] * half + affine[2] * half.conjugate()
        far = z.real**2 + z.imag**2
        offset = 4 * noise + far * (_SLOPE**2 + curvature**2 * far)
        tilt = (half.real**2 + half.imag**2) * (_SLOPE**2 + 4 * curvature**2 * far)
        own, middle = offset + tilt + noise, affine[0] + z
        line, probability, nats = likeliest_line(
            ground, middle - half, middle + half, own, offset - tilt, own, spot
        )
        lines[k], total = line if probability > 0.5 else -1, total + nats
        if total < _LEAST_NATS * (k + 1) - 2 * _GRACE:
            break
    return total


@kernel
def best_partners(
    ground: GrowthIndex,
    bending: Bending,
    ours: np.ndarray,
    checks: Ints,
    theirs: np.ndarray,
    limits: Limits,
    affines: np.ndarray,
    lines: Ints,
    scores: Floats,
) -> int:
    """For each of our wedges, find the best of theirs: the affine map at its centre, the lines of its checks,
    and the score, if that beats the one given. Returns the number of verifications.
    """
    affine, verified, spot, count = np.empty(3, np.complex128), np.empty_like(lines[0]), np.empty((2, 2)), 0
    for k in range(len(ours)):
        centre = (ours[k, 0] + ours[k, 1] + ours[k, 2]) * (1 / 3)
        u, v = ours[k, 1] - ours[k, 0], ours[k, 2] - ours[k, 0]
        over = -0.5j / (u * v.conjugate()).imag
        for j in range(len(theirs)):
            place = (theirs[j, 0] + theirs[j, 1] + theirs[j, 2]) * (1 / 3)
            for mirrored in range(limits.hands if modulus(place - centre) <= limits.reach else 0):
                p, q = theirs[j, 1 + mirrored] - theirs[j, 0], theirs[j, 2 - mirrored] - theirs[j, 0]
                a, b = (p * v.conjugate() - q * u.conjugate()) * over, (q * u - p * v) * over
                large, small = max(modulus(a), modulus(b)), min(modulus(a), modulus(b))
                if (
                    limits.least < large < limits.most
                    and small < limits.stretch * large
                    and modulus(a - 1) < limits.turn
                ):
                    affine[0], affine[1], affine[2], count = place, a, b, count + 1
                    score = verify(ground, bending, checks[k], centre, affine, verified, spot)
                    if score > scores[k]:
                        affines[k, 0], affines[k, 1], affines[k, 2], scores[k] = place, a, b, score
                        for check in range(len(verified)):
                            lines[k, check] = verified[check]
    return count
