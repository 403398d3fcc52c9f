"""The likelihood of what a stretch shows, for each of its offsets, fates and varieties.

On a date when it stands, a stretch of a plain variety (u, h) shows

    ridge  = expected + (u + own) * contrast + noise
    relief = (1 + h + own') * expected_relief + noise.

A faint variety shows a share a of both, and a stretch that is gone shows none:

    ridge  = a * expected + own * contrast + noise
    relief = (a + own') * expected_relief + noise.

`own` and `own'` belong to the stretch and last for all dates, so that many dates do not make a small thing
certain. They are Gaussian, and are integrated out. What remains is a quadratic in u, h and a.
"""

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Floats, Ints
from .borders import arc_ratios, without_border
from .chain import VARIETIES, Emissions
from .priors import FAINT, Priors
from .sightings import Sightings, random_effect
from .stretches import Runs, Stretches, opens

OWN = 0.12
"""The standard deviation of `own`, chosen on simulated countryside."""

_CONTRARY = 0.7  # the standard deviation, in typical ridges, of a line whose ridge has the other sign
# A line also differs from date to date, all along it, with the leaves and the crops beside it. So the
# evidence of n dates for a loss within the series is discounted by a + b / n. Chosen in simulation.
_SEASONS = 0.1, 0.3
_OUTLIER = 3e-3  # the chance that a stretch shows something that no state explains
_BORDER_ELSEWHERE = 0.3  # the chance that the strongest step in a profile is not the line's own
_LEAST = -30.0  # nats; less would be denormal, and slow


def emissions_of(stretches: Stretches, sightings: Sightings, priors: Priors, tried: Ints) -> Emissions:
    """The fates are: standing, a gap from each of the dates `tried`, and a whole loss from each."""
    epochs, stands = len(tried), np.arange(sightings.dates)[:, None] < np.r_[tried, sightings.dates]
    terms = _quadratics(sightings, stands.T.astype(np.float32))
    if priors.seasonal:
        doubt = _SEASONS[0] + _SEASONS[1] / (sightings.dates - tried[1:, None, None])
        terms[:, 1:-1] += doubt * (terms[:, -1:] - terms[:, 1:-1])
    plain = np.vstack([np.ones(VARIETIES - len(FAINT)), priors.varieties, -(priors.varieties**2) / 2])
    powers = block_diag(plain, [np.ones(len(FAINT)), FAINT, -(FAINT**2) / 2]).astype(np.float32)
    looks = (terms.T.reshape(-1, len(powers)) @ powers).reshape(len(stretches), -1)
    looks -= looks.max(axis=1, keepdims=True)
    np.exp(np.maximum(looks, _LEAST, out=looks), out=looks)
    looks += _OUTLIER

    border = np.exp(np.maximum(sightings.border, _LEAST, dtype=np.float32)) + _BORDER_ELSEWHERE
    return Emissions(
        looks=looks.reshape(len(stretches), -1, epochs + 1, VARIETIES),
        look=np.r_[epochs, np.arange(epochs), np.arange(epochs)],
        of_offset=np.ascontiguousarray(border),
        of_fate=by_borders(stretches.arcs, arc_ratios(stretches, sightings), tried, priors),
        link=opens(stretches.arc).astype(np.int8) + opens(stretches.stroke),
    )


def by_borders(arcs: Runs, ratios: Floats, tried: Ints, priors: Priors) -> Floats:
    """`Emissions.of_fate`, from the `ratios` of the arcs' steps. A gap leaves the border as it was."""
    likelihood = np.ones((len(arcs.number), 1 + 2 * len(tried)), np.float32)
    likelihood[:, -len(tried) :] = np.exp(np.maximum(without_border(arcs, ratios, tried, priors), _LEAST))
    return likelihood


def _quadratics(sightings: Sightings, stands: Floats) -> Floats:
    """The coefficients (8, looks, offsets, stretches) of 1, u, h, -u^2/2, -h^2/2 and of 1, a, -a^2/2 in the
    log likelihood ratio against bare ground. `stands` (looks, dates) says when the line is there; the first
    look is that of a line which never is, and the last of one which always is.
    """

    def summed(values: Floats) -> Floats:
        """From (dates, offsets or 1, stretches) to (looks, ...)."""
        return np.tensordot(stands, values, 1)

    names = "weight", "contrast", "expected", "expected_relief"
    weight, contrast, expected, size = (getattr(sightings, name).T[:, None] for name in names)
    ridge, relief = (
        each.transpose(1, 2, 0).astype("f", order="C") for each in (sightings.ridge, sightings.relief)
    )
    # Scores, and the information that goes with them, along the contrast, the expected ridge and the relief.
    varied, varied_weight = summed(weight * contrast * ridge), summed(weight * contrast**2)
    usual, usual_weight = summed(weight * expected * ridge), summed(weight * expected**2)
    shaded, shaded_weight = summed(weight * size * relief), summed(weight * size**2)
    overlap = summed(weight * contrast * expected)

    gone = random_effect(varied[-1] - varied, varied_weight[-1] - varied_weight, OWN)
    # A road is no sign of a hedge that should show as a bright ridge, rather than by its shadow.
    is_ridge = (np.abs(overlap[-1]) > varied_weight[-1] / 2) & (usual_weight[-1] > 2 * shaded_weight[-1])
    contrary = is_ridge & (varied[-1] * overlap[-1] < 0)
    other = np.where(contrary, random_effect(varied[-1], varied_weight[-1], _CONTRARY), -np.inf)
    gone[0] = np.maximum(gone[0], other)
    gone += random_effect(shaded[-1] - shaded, shaded_weight[-1] - shaded_weight, OWN)

    excess, taller = varied - overlap, shaded - shaded_weight
    own = random_effect(excess, varied_weight, OWN) + random_effect(taller, shaded_weight, OWN)
    plain = gone + usual + shaded - (usual_weight + shaded_weight) / 2 + own
    ridge_part, relief_part = 1 / (1 + OWN**2 * varied_weight), 1 / (1 + OWN**2 * shaded_weight)
    slopes = (
        excess * ridge_part,
        taller * relief_part,
        varied_weight * ridge_part,
        shaded_weight * relief_part,
    )

    faint = gone + random_effect(varied, varied_weight, OWN) + random_effect(shaded, shaded_weight, OWN)
    absorbed = OWN**2 * ridge_part * overlap
    slope = usual - absorbed * varied + shaded * relief_part
    curvature = usual_weight - absorbed * overlap + shaded_weight * relief_part
    return np.array(np.broadcast_arrays(plain, *slopes, faint, slope, curvature))
