"""Going back to the pixels: measure each map line's offset in the image itself, and refit the warp."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.holdout import choose_stiffness
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...radar.appearance import WIDTHS, Filters, Kinds, learn_filters, learn_kinds
from ...radar.location import Curves, Sightings, offset_curves, sight
from ...radar.profiles import Profiles, Source, sample_profiles
from .pieces import Pieces

_SAMPLE = 2500  # pieces from which a scene's appearance is learnt
_FEWEST_PIECES = 3
_CONTROL_RANGE = 7.0, 25.0  # how far a control lies from its piece, in units of the profile's scale
_GOLDEN = (np.sqrt(5) - 1) / 2
_MOST_LOOKS = 5
_MOST_STEPS = 6
_LARGEST_SCALE = 4.0
_STALE = 0.2  # a root mean square movement, in scales, past which the profiles are sampled again
_SETTLED = 0.04
_BLUR = 0.6  # pixels: about the standard deviation of a sensor's response to a thin line


@dataclass(frozen=True, eq=False)
class Look:
    """The image under the pieces, as one warp placed them: at `middle`, with the unit normal `across`."""

    middle: Floats
    across: Floats
    scale: float
    profiles: Profiles
    controls: Profiles
    strength: Floats
    filters: Filters
    kinds: Kinds
    curves: Curves


@dataclass(frozen=True, eq=False)
class Refined:
    """A warp fitted to the pixels, the offsets that it was fitted to, and the last look at the image."""

    warp: Warp
    stiffness: Stiffness
    offsets: Offsets
    look: Look
    sightings: Sightings
    expected: Floats  # where `warp` puts each piece across its profile


def refine(source: Source, pieces: Pieces, warp: Warp, stiffness: Stiffness | None = None) -> Refined | None:
    """Refine a warp that is right to a pixel or two. None if hardly any piece lies on valid pixels.

    The image is read once for each look, and the warp is iterated on the stored likelihoods. Unless
    `stiffness` is given, it is chosen on held-out blocks.
    """
    scale, refined = 1.0, None
    for _ in range(_MOST_LOOKS):
        look = look_under(source, pieces, warp, scale)
        if look is None:
            break
        refined = _settle(look, pieces, warp, stiffness)
        warp = refined.warp
        if _rms(refined.expected, refined.sightings.shown) < _STALE:
            width = look.filters.widths[look.kinds.commonest == "step"]
            if width < WIDTHS[-1] or scale == _LARGEST_SCALE:
                break
            scale *= 2
    return refined


def look_under(source: Source, pieces: Pieces, warp: Warp, scale: float) -> Look | None:
    """Sample the profiles under the pieces and at controls nearby, and learn what a line looks like."""
    count, few = len(pieces), slice(None, None, len(pieces) // _SAMPLE + 1)
    decoys = _displaced(pieces.ends[few], scale * warp.scale)
    placed = warp.inverse(np.concatenate([pieces.ends, decoys]))
    sampled = sample_profiles(source, placed, scale)
    profiles, controls = sampled[:count], sampled[count:]
    observed, usable = np.flatnonzero(profiles.length), np.flatnonzero(controls.length)
    if min(len(observed), len(usable)) < _FEWEST_PIECES:
        return None
    sample = observed[:: len(observed) // _SAMPLE + 1]
    filters = learn_filters(profiles[sample], controls[usable])
    strength = _strength(pieces.width / warp.scale)
    contrasts, weights = filters.contrasts(profiles[sample]), filters.weights(profiles.length[sample])
    kinds = learn_kinds(contrasts, weights, strength[sample])
    curves = offset_curves(profiles, strength, filters, kinds)
    middle, across = (placed[:count, 0] + placed[:count, 1]) / 2, _normals(placed[:count])
    return Look(middle, across, scale, profiles, controls, strength, filters, kinds, curves)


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


def _normals(ends: Floats) -> Floats:
    dx, dy = (ends[:, 1] - ends[:, 0]).T
    return np.column_stack([-dy, dx]) / np.hypot(dx, dy)[:, None]


def _settle(look: Look, pieces: Pieces, warp: Warp, given: Stiffness | None) -> Refined:
    """Take Newton steps on the warp until it stops moving."""
    normal = _normals(pieces.ends)
    line = np.einsum("ij,ij->i", normal, pieces.ends[:, 0])
    gain = np.einsum("ij,ij->i", normal @ warp.linear, look.across) * look.scale  # map units for each offset

    def expect(warp: Warp) -> Floats:
        return (line - np.einsum("ij,ij->i", normal, warp(look.middle))) / gain

    expected, stiffness, chosen_at = expect(warp), given, np.inf
    for _ in range(_MOST_STEPS):
        sightings = sight(look.curves, expected)
        target, weight = line - gain * sightings.offset, sightings.weight / gain**2
        offsets = Offsets(look.middle, normal, target, weight, pieces.segment)[np.flatnonzero(weight)]
        if stiffness is None or (given is None and sightings.scatter < chosen_at / 1.5):
            stiffness, chosen_at = choose_stiffness(offsets, warp), sightings.scatter
        warp = fit_warp(offsets, warp, stiffness)
        expected, before = expect(warp), expected
        if _rms(expected - before, sightings.shown) < _SETTLED:
            break
    assert stiffness is not None
    return Refined(warp, stiffness, offsets, look, sightings, expected)


def _rms(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(values**2 @ weights / max(weights.sum(), 1e-12)))
