"""The warps that tie points propose."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.trend import quadratic_terms
from ...pose.warp import Warp

# Judgements, unless a source is given.
_IN_A_ROW = 0.05  # the spread of tie points across their line, over that along it
_FEWEST_FOR_A_CURVE = 4  # ties: an affine map fits any three
# Shares of the ties' spread, by which a curve is expected to stray. An airborne image in slant range had
# 0.13 and 0.035 in the square and the cube of the range.
_CURVATURE, _CUBIC, _FAINT_CURVATURE = 0.1, 0.03, 0.003
_TIE_ERRORS = 2 ** np.arange(0, 2.1, 0.5)  # that are equally likely, in units of the least
_NEAREST_HORIZON = 0.3  # of the distance at the ties: a horizon nearer to the data comes of a slip
_LATTICE, _BENDS_IN_A_SCENE = 24, 3  # on a side: the points through which a curve is fitted, and its bends


def through_ties(ties: Floats) -> list[Warp]:
    """The poses that (k, 2, 2) tie points allow.

    That is an affine map, unless the points are nearly in a row, as two are. Then it is a similarity of
    either handedness.
    """
    offsets = Offsets.of_points(ties[:, 0], ties[:, 1], np.ones(len(ties)))
    along, across = np.linalg.svd(ties[:, 0] - ties[:, 0].mean(axis=0), compute_uv=False)
    if across > _IN_A_ROW * along:
        return [fit_warp(offsets, Warp(), Stiffness("affine"))]
    return [fit_warp(offsets, Warp(np.eye(2, 3) * [1, hand, 0]), Stiffness("similarity")) for hand in (1, -1)]


def curved_through_ties(ties: Floats, box: tuple[Floats, Floats], error: float) -> list[Warp]:
    """The curved warps that ties suggest over a `box` of the data, if an affine map misses by `error`.

    Those are the perspective of a tilted camera, and the curve that `foretold` expects.
    """
    affine, *mirrored = through_ties(ties)
    misfit = ties[:, 1] - affine(ties[:, 0])
    if mirrored or len(ties) < _FEWEST_FOR_A_CURVE or np.hypot(*misfit.T).max() < error / 2:
        return []
    places, centre, spread = lattice(box), ties[:, 0].mean(axis=0), np.sqrt(ties[:, 0].var(axis=0).sum())
    known, wanted = (ties[:, 0] - centre) / spread, (places - centre) / spread
    tilted = affine(
        centre + spread * _perspective(known, (affine.inverse(ties[:, 1]) - centre) / spread, wanted)
    )
    curves = tilted, foretold(ties, affine, places, error)[0]
    return [curve_through(places, each, affine, error) for each in curves if np.isfinite(each).all()]


def lattice(box: tuple[Floats, Floats]) -> Floats:
    """(n, 2) points, enough to give a curve over a box."""
    return np.stack(np.meshgrid(*np.linspace(*box, _LATTICE).T), axis=-1).reshape(-1, 2)


def curve_through(places: Floats, targets: Floats, start: Warp, error: float) -> Warp:
    """A quadratic from a `lattice` to its `targets`, with any bends that it needs to keep within `error`."""
    offsets = Offsets.of_points(places, targets, np.full(len(places), error**-2))
    trend = Stiffness("quadratic")
    warp = fit_warp(offsets, fit_warp(offsets, start, trend), trend)
    if (left := float(offsets.residuals(warp).std())) < error / 2:
        return warp
    return fit_warp(offsets, warp, replace(trend, amplitude=left, length=offsets.extent / _BENDS_IN_A_SCENE))


def foretold(ties: Floats, pose: Warp, places: Floats, error: float) -> tuple[Floats, Floats]:
    """Where ties put (n, 2) `places` of the data, and the root mean square error of that.

    This is Bayesian regression about a rough affine `pose`, averaged over the kinds of curve that `_terms`
    gives, and over errors of a tie from `error` up. The kinds with fewer terms win if they fit.
    """
    asked, outcomes = (ties[:, 1] - pose(ties[:, 0])).ravel(), []
    for terms in _terms(np.vstack([ties[:, 0], places]), len(ties), pose):
        known, wanted = terms[: len(ties)].reshape(len(asked), -1), terms[len(ties) :]
        for noise in error * _TIE_ERRORS:
            covariance = np.linalg.inv(known.T @ known / noise**2 + np.eye(known.shape[1]))
            weights = covariance @ known.T @ asked / noise**2
            misfit = np.square((asked - known @ weights) / noise).sum() + weights @ weights
            nats = (np.linalg.slogdet(covariance)[1] - misfit) / 2 - len(asked) * np.log(noise)
            outcomes.append((nats, wanted @ weights, (wanted @ covariance * wanted).sum(axis=(1, 2))))
    evidence, moves, variances = map(np.array, zip(*outcomes, strict=True))
    belief = softmax(evidence)
    move = np.tensordot(belief, moves, 1)
    return pose(places) + move, np.sqrt(belief @ (variances + np.square(moves - move).sum(axis=2)))


def _terms(xy: Floats, ties: int, pose: Warp) -> Iterator[Floats]:
    """For each kind of curve, the (n, 2, terms) moves on the map that a standard deviation of a term gives.

    One kind is any quadratic. The others are slant range, which stretches one axis of the data along itself.
    The first rows of `xy` are the `ties`.
    """
    spread = np.sqrt(xy[:ties].var(axis=0).sum())
    local = (xy - xy[:ties].mean(axis=0)) / spread

    def quadratic(curvature: float) -> Floats:
        terms = quadratic_terms(local) * spread * pose.scale * np.repeat([1, curvature], 3)
        return np.kron(terms[:, None], np.eye(2))

    yield quadratic(_CURVATURE)
    for along, way in zip(local.T, spread * pose.linear.T, strict=True):
        stretches = np.column_stack([_CURVATURE * along**2, _CUBIC * along**3])[:, None] * way[:, None]
        yield np.dstack([quadratic(_FAINT_CURVATURE), stretches])


def _perspective(sources: Floats, targets: Floats, places: Floats) -> Floats:
    """Where the homography from `sources` to `targets` takes `places`; NaN if its horizon comes near them."""
    lifted, blank = np.column_stack([sources, np.ones(len(sources))]), np.zeros((len(sources), 3))
    rows = np.block([[lifted, blank, -targets[:, :1] * sources], [blank, lifted, -targets[:, 1:] * sources]])
    matrix = np.append(np.linalg.lstsq(rows, targets.T.ravel())[0], 1).reshape(3, 3)
    moved = places @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / np.where(moved[:, 2:] > _NEAREST_HORIZON, moved[:, 2:], np.nan)
