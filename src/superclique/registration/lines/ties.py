"""The warps that tie points propose."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.trend import quadratic_terms
from ...pose.warp import Warp

# Judgements, unless a source is given.
_IN_A_ROW = 0.05  # the spread of tie points across their line, over that along it
_FEWEST_FOR_PERSPECTIVE, _FEWEST_FOR_QUADRATIC = 4, 5  # ties; a fifth is the first to bend a quadratic
_CURVATURE = 0.1  # of the ties' spread: how far a curve is expected to stray where they leave it open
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

    Those are the perspective of a tilted camera, and a quadratic, which follows slant range.
    """
    affine, *mirrored = through_ties(ties)
    misfit = ties[:, 1] - affine(ties[:, 0])
    if mirrored or len(ties) < _FEWEST_FOR_PERSPECTIVE or np.hypot(*misfit.T).max() < error / 2:
        return []
    lattice = np.stack(np.meshgrid(*np.linspace(*box, _LATTICE).T), axis=-1).reshape(-1, 2)
    centre, spread = ties[:, 0].mean(axis=0), np.sqrt(ties[:, 0].var(axis=0).sum())
    known, wanted, unit = (ties[:, 0] - centre) / spread, (lattice - centre) / spread, spread * affine.scale
    to_map = spread * affine.linear.T
    moves = [(_perspective(known, known + misfit @ np.linalg.inv(to_map), wanted) - wanted) @ to_map]
    if len(ties) >= _FEWEST_FOR_QUADRATIC:
        moves.append(_quadratic(known, misfit, wanted, error / (_CURVATURE * unit)))
    weights, trend = np.full(len(lattice), error**-2), Stiffness("quadratic")
    length, warps = float(np.max(box[1] - box[0])) / _BENDS_IN_A_SCENE, []
    for move in filter(lambda move: np.isfinite(move).all(), moves):
        offsets = Offsets.of_points(lattice, affine(lattice) + move, weights)
        warp = fit_warp(offsets, fit_warp(offsets, affine, trend), trend)
        left = float(offsets.residuals(warp).std())
        warps.append(
            fit_warp(offsets, warp, replace(trend, amplitude=left, length=length))
            if left > error / 2
            else warp
        )
    return warps


def open_curvature(known: Floats, places: Floats, error: float) -> Floats:
    """The root mean square error at `places` of the quadratic through ties at (k, 2) `known` places.

    Each tie has that `error`, and what they leave open is as large as a curve is expected to be.
    """
    centre, spread = known.mean(axis=0), np.sqrt(known.var(axis=0).sum())
    terms, wanted = (quadratic_terms((xy - centre) / spread) for xy in (known, places))
    prior = np.repeat([1.0, _CURVATURE], 3) * spread
    covariance = np.linalg.inv(terms.T @ terms / error**2 + np.diag(prior**-2.0))
    return np.sqrt(((wanted @ covariance) * wanted).sum(axis=1))


def _perspective(sources: Floats, targets: Floats, places: Floats) -> Floats:
    """Where the homography from `sources` to `targets` takes `places`; NaN if its horizon comes near them."""
    lifted, blank = np.column_stack([sources, np.ones(len(sources))]), np.zeros((len(sources), 3))
    rows = np.block([[lifted, blank, -targets[:, :1] * sources], [blank, lifted, -targets[:, 1:] * sources]])
    matrix = np.append(np.linalg.lstsq(rows, targets.T.ravel())[0], 1).reshape(3, 3)
    moved = places @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / np.where(moved[:, 2:] > _NEAREST_HORIZON, moved[:, 2:], np.nan)


def _quadratic(sources: Floats, values: Floats, places: Floats, ridge: float) -> Floats:
    """At `places`, the quadratic through (k, 2) `values` whose second-order terms a `ridge` keeps small."""
    rows = np.vstack([quadratic_terms(sources), ridge * np.eye(6)[3:]])
    return quadratic_terms(places) @ np.linalg.lstsq(rows, np.vstack([values, np.zeros((3, 2))]))[0]
