"""The filter that tells the map's kind of line from the ground, learnt from the map in one pool.

It is Fisher's discriminant. The mean profile across the map's lines is regressed on their heading, since a
crown leans and a shadow falls. It is divided by the covariance of controls, which are profiles at wrong
places. That discounts speckle, and also the steps between fields, which come with any sign and size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...arrays import Floats
from ...segments.geometry import thinned
from ..sections import SPACING
from ..stretches import STRETCH
from .across import HEADINGS, profiles_at

TAPS = 17  # samples in a filter: it reaches four cells to each side, for a line and its shadow. A judgement

# Judgements.
_PIECE = 3  # stretches that are read as one, so that their noise includes what neighbours share
_CONTROL = 9.0  # cells from a line to its control, whose profiles then do not overlap
_FEWEST = 20  # pieces from which a filter can be told. As many more are taken to ignore their heading
# Chosen on simulated countryside of 0.5 to 10 m.
_HARMONICS = 4  # of the heading: a shadow opens quickly as a hedge turns out of the beam
_VARIETY = 0.25  # of the covariance between the lines themselves counts as noise
_FLOOR = 0.02  # of the mean variance, at every frequency: the mean profile is not exact
_CLUTTER = 0.3  # the ground itself mimics a line of about this share of the typical one
_FAINTEST, _ENOUGH = 0.65, 1.0  # the line that is sought: this share of the typical, or this information

_RAMP = np.tanh((np.arange(TAPS) - TAPS // 2) * SPACING)  # a step, by definition


class MatchedFilter(NamedTuple):
    """For each heading and channel: `weights` (..., TAPS), and the `information` I of one stretch.

    Applied to a profile over its mean, the weights give a response S. A line that is `a` times as strong as
    the faintest that is sought then has the log likelihood ratio a S - a^2 I / 2.
    """

    weights: Floats
    information: Floats


def lines_and_controls(picture: Floats, xy: Floats, angle: Floats) -> Floats:
    """(channels, 2, n, TAPS): the profiles of short pieces of line, and those of controls beside them."""
    way = np.column_stack([np.cos(angle), np.sin(angle)])
    aside = _CONTROL * way[:, ::-1] * [-1, 1] * (-1) ** np.arange(len(xy))[:, None]
    along = (np.arange(_PIECE) - (_PIECE - 1) / 2)[:, None, None] * STRETCH * way
    places = np.array([xy + along, xy + along + aside]).reshape(-1, 2)
    profiles = profiles_at(picture, places, np.tile(way, (2 * _PIECE, 1)), TAPS)
    return profiles.reshape(len(picture), 2, _PIECE, len(xy), TAPS).sum(axis=2)


def learn_filters(profiles: Floats, angle: Floats, *, borders: bool) -> MatchedFilter:
    """From `lines_and_controls`. A channel that shows too few of them gets a filter of zeros.

    If the map's lines are mere `borders`, each is taken to head the way that has its brighter field at
    positive offsets.
    """
    weights = np.zeros((HEADINGS, len(profiles), TAPS), np.float32)
    information = np.zeros(weights.shape[:2], np.float32)
    for channel, both in enumerate(profiles):
        seen = (both[..., 0] != both[..., -1]).all(axis=0)  # neither unseen nor on a fill value
        if seen.sum() >= _FEWEST:
            lines, controls = both[:, seen] / both[:, seen].mean(axis=2, keepdims=True, dtype=float) - 1
            weights[:, channel], information[:, channel] = _discriminant(
                lines, controls, angle[seen], borders
            )
    share = np.minimum(_FAINTEST, np.sqrt(_ENOUGH / (information.sum(axis=1, keepdims=True) + 1e-9)))
    return MatchedFilter(weights * share[..., None], information * share**2)


def _discriminant(lines: Floats, controls: Floats, angle: Floats, borders: bool) -> tuple[Floats, Floats]:
    # A line that is walked the other way has the mirrored profile.
    lines, controls = (np.vstack([each, each[:, ::-1]]) for each in (lines, controls))
    angle = np.r_[angle, angle + np.pi]
    if borders:
        lines, angle = lines[lines @ _RAMP > 0], angle[lines @ _RAMP > 0]
    terms = _harmonics(angle)
    trends = np.linalg.solve(terms.T @ terms + np.diag([0] + [_FEWEST] * 2 * _HARMONICS), terms.T @ lines)
    noise = np.cov(controls.T) + _VARIETY * np.cov((lines - terms @ trends).T)
    noise += _FLOOR * noise.trace() / TAPS * np.eye(TAPS)

    expected = _harmonics(2 * np.pi * np.arange(HEADINGS) / HEADINGS) @ trends
    weights = np.linalg.solve(noise, expected.T).T
    mean = (weights * expected).sum(axis=1)
    spread = np.median(np.abs(weights @ thinned(controls, 1000).T), axis=1) / ndtri(0.75)
    variance = _PIECE * spread**2 + (_CLUTTER * mean) ** 2 + 1e-12
    return weights * (mean / variance)[:, None], mean**2 / variance


def _harmonics(angle: Floats) -> Floats:
    turns = np.vander(np.exp(1j * angle), _HARMONICS + 1, increasing=True)
    return np.hstack([turns.real, turns.imag[:, 1:]])
