"""One look at the image: the profiles under the map, as a warp places it, and what they are like."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from ...arrays import Floats
from ...pose.fit import Stiffness
from ...pose.warp import Warp
from ...radar.appearance import Filters, Kinds, learn_filters, learn_kinds
from ...radar.location import Curves, offset_curves
from ...radar.profiles import Profiles, Source, sample_profiles
from ...segments.geometry import thinned
from .pieces import Pieces

_SAMPLE = 2500  # pieces from which a scene's appearance is learnt
_FEWEST_PIECES = 3
_CONTROL_RANGE = 7.0, 25.0  # how far a control lies from its piece, in units of the profile's scale
_GOLDEN = (np.sqrt(5) - 1) / 2
_THIN = 1.3  # pixels: the width of a bump that the finest scale is sure to suit
_BROADER = 2.0, 4.0, 8.0
_CLEARLY_BETTER = 1.25  # a broader scale places lines less exactly, so they must stand out this much more
_BLUR = 0.6  # pixels: about the standard deviation of a sensor's response to a thin line
_FULL_WIDTH = 2.355  # of a Gaussian at half its height, in standard deviations


@dataclass(frozen=True, eq=False)
class Job:
    """An image and the map's pieces. Without a `stiffness`, one is chosen on held-out blocks.

    `probes` are segments in pixel coordinates whose contrasts are measured while the image is being read.
    """

    source: Source
    pieces: Pieces
    probes: Floats
    stiffness: Stiffness | None = None


@dataclass(frozen=True, eq=False)
class Look:
    """The image under the pieces, which were `placed` (n, 2, 2) in pixel coordinates. See `Evidence`."""

    placed: Floats
    scale: float
    profiles: Profiles
    strength: Floats
    filters: Filters
    kinds: Kinds
    curves: Curves
    probed: Floats  # the (k, 2) contrasts under the job's probes

    @property
    def breadth(self) -> float:
        """The full width in pixels, at half its height, of the commonest kind of line."""
        return 0.0 if self.kinds.commonest == "step" else _FULL_WIDTH * self.filters.widths[0] * self.scale


def best_look(job: Job, warp: Warp) -> Look | None:
    """The look at the scale that suits the lines. Thin ridges or valleys need no second try."""
    best = _look(job, warp, 1.0)
    if best is None or (best.kinds.commonest != "step" and best.filters.widths[0] <= _THIN):
        return best
    for scale in _BROADER:
        look = _look(job, warp, scale)
        if look is None or look.filters.salience < _CLEARLY_BETTER * best.filters.salience:
            break
        best = look
    return best


def _look(job: Job, warp: Warp, scale: float) -> Look | None:
    """Sample the profiles under the pieces and at controls nearby, and learn what a line looks like."""
    pieces, count = job.pieces, len(job.pieces)
    decoys = _displaced(thinned(pieces.ends, _SAMPLE), scale * warp.scale)
    placed = warp.inverse(np.concatenate([pieces.ends, decoys]))
    sampled, probed = sample_profiles(job.source, placed, job.probes, scale)
    profiles, controls = sampled[:count], sampled[count + np.flatnonzero(sampled.length[count:])]
    sample = thinned(np.flatnonzero(profiles.length), _SAMPLE)
    if min(len(sample), len(controls.length)) < _FEWEST_PIECES:
        return None
    filters, strength = learn_filters(profiles[sample], controls), _strength(pieces.width / warp.scale)
    contrasts, weights = filters.contrasts(profiles[sample]), filters.weights(profiles.length[sample])
    kinds = learn_kinds(contrasts, weights, strength[sample])
    curves = offset_curves(profiles, strength, filters, kinds)
    return Look(placed[:count], scale, profiles, strength, filters, kinds, curves, probed)


def _displaced(ends: Floats, unit: float) -> Floats:
    """Copies of the pieces, repeated if they are few, each moved its own way along a sunflower spiral."""
    index = np.arange(max(len(ends), _SAMPLE // 2 if len(ends) else 0))
    near, far = _CONTROL_RANGE
    step = unit * (near + (far - near) * (index * np.sqrt(2) % 1)) * np.exp(2j * np.pi * _GOLDEN * index)
    return ends[index % max(len(ends), 1)] + np.column_stack([step.real, step.imag])[:, None]


def _strength(width: Floats) -> Floats:
    """How strongly each piece should show, beside the others: a line thinner than the blur is fainter."""
    strength, known = np.ones(len(width)), width > 0
    if known.any():
        covered = erf(width[known] / (np.sqrt(8) * _BLUR))
        strength[known] = covered / covered.mean()
    return strength
