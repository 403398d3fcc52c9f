"""Going back to the pixels: measure each map line's offset in the image itself, and refit the warp."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erf

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.holdout import choose_stiffness
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...radar.appearance import Filters, Kinds, learn_filters, learn_kinds
from ...radar.location import Curves, Sightings, agreement, offset_curves, sight
from ...radar.profiles import Profiles, Source, sample_profiles
from ...segments.geometry import lengths, middles, steps, thinned
from .pieces import Pieces

_SAMPLE = 2500  # pieces from which a scene's appearance is learnt
_FEWEST_PIECES = 3
_CONTROL_RANGE = 7.0, 25.0  # how far a control lies from its piece, in units of the profile's scale
_GOLDEN = (np.sqrt(5) - 1) / 2
_MOST_LOOKS = 5
_MOST_STEPS = 6
_THIN = 1.3  # pixels: the width of a bump that the finest scale is sure to suit
_BROADER = 2.0, 4.0, 8.0
_CLEARLY_BETTER = 1.25
_STALE = 0.2  # a root mean square movement, in scales, past which the profiles are sampled again
_STEEP = 0.05  # the root mean square gradient of the displacement
_WIDER_BLOCK = 1.8  # for holding out parts of a rough map, whose errors run on along its lines
_SETTLED = 0.04
_BLUR = 0.6  # pixels: about the standard deviation of a sensor's response to a thin line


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
    """The image under the pieces, as one warp placed them: at `middle`, with the unit normal `across`."""

    middle: Floats
    across: Floats
    scale: float
    profiles: Profiles
    strength: Floats
    filters: Filters
    kinds: Kinds
    curves: Curves
    probed: Floats  # (n, 2) contrasts


@dataclass(frozen=True, eq=False)
class Refined:
    """A warp fitted to the pixels, the offsets that it was fitted to, and the last look at the image."""

    warp: Warp
    stiffness: Stiffness
    offsets: Offsets
    look: Look
    sightings: Sightings
    expected: Floats  # where `warp` puts each piece across its profile

    @cached_property
    def steep(self) -> bool:
        """Whether the warp bends so sharply that parts of it may have locked on the wrong lines."""
        places, rigid = thinned(self.look.middle, _SAMPLE), self.warp.linear
        strain = [self.warp(places + step) - self.warp(places) - rigid @ step for step in np.eye(2)]
        return bool(np.sqrt(np.square(strain).sum() / len(places)) > _STEEP * self.warp.scale)

    @cached_property
    def agreement(self) -> Floats:
        """By how many nats each piece prefers the place that the warp gives it."""
        return agreement(self.look.curves, self.expected, self.sightings.scatter)


def refine(job: Job, warp: Warp) -> Refined | None:
    """Refine a warp that is right to a pixel or two. None if hardly any piece lies on valid pixels.

    The image is read once for each look, and the warp is iterated on the stored likelihoods.
    """
    refined = None
    for _ in range(_MOST_LOOKS):
        look = _best_look(job, warp)
        settled = _settle(look, job.pieces, warp, job.stiffness) if look else None
        if settled is None:
            break
        refined, warp = settled, settled.warp
        if _rms(refined.expected, refined.sightings.shown) < _STALE:
            break
    return refined


def _best_look(job: Job, warp: Warp) -> Look | None:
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
    placed = warp.inverse(
        np.concatenate([pieces.ends, _displaced(thinned(pieces.ends, _SAMPLE), scale * warp.scale)])
    )
    sampled = sample_profiles(job.source, np.concatenate([placed, job.probes]), scale)
    profiles, probes = sampled[:count], sampled[len(placed) :]
    controls = sampled[count + np.flatnonzero(sampled.length[count : len(placed)])]
    sample = thinned(np.flatnonzero(profiles.length), _SAMPLE)
    if min(len(sample), len(controls.length)) < _FEWEST_PIECES:
        return None
    filters, strength = learn_filters(profiles[sample], controls), _strength(pieces.width / warp.scale)
    contrasts, weights = filters.contrasts(profiles[sample]), filters.weights(profiles.length[sample])
    kinds = learn_kinds(contrasts, weights, strength[sample])
    curves = offset_curves(profiles, strength, filters, kinds)
    return Look(
        middles(placed[:count]),
        _normals(placed[:count]),
        scale,
        profiles,
        strength,
        filters,
        kinds,
        curves,
        filters.contrasts(probes),
    )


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
    return steps(ends)[:, ::-1] * (-1, 1) / lengths(ends)[:, None]


def _settle(look: Look, pieces: Pieces, warp: Warp, given: Stiffness | None) -> Refined | None:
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
        if not len(offsets):
            return None
        if stiffness is None or (given is None and sightings.scatter < chosen_at / 1.5):
            block = offsets.block_side() * _WIDER_BLOCK if sightings.rough else None
            stiffness, chosen_at = choose_stiffness(offsets, warp, block=block), sightings.scatter
        warp = fit_warp(offsets, warp, stiffness)
        expected, before = expect(warp), expected
        if _rms(expected - before, sightings.shown) < _SETTLED:
            break
    assert stiffness is not None
    return Refined(warp, stiffness, offsets, look, sightings, expected)


def _rms(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(values**2 @ weights / max(weights.sum(), 1e-12)))
