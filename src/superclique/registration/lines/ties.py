"""The warps that tie points propose."""

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp

_IN_A_ROW = 0.05  # the spread of tie points across their line, over that along it
_FEWEST_FOR_PERSPECTIVE, _FEWEST_FOR_QUADRATIC = 4, 5
_CURVATURE = 0.1  # of the ties' spread: how far a curve may be expected to stray, which settles what they leave open
_NEAREST_HORIZON = 0.3  # a camera whose scale changes more over the data than by this factor is taken for a slip
_LATTICE, _BENDS_IN_A_SCENE = 24, 3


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
    """The curved warps over a `box` of the data that ties suggest, if no affine map meets them within `error`.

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
    length = float(np.max(box[1] - box[0])) / _BENDS_IN_A_SCENE
    return [
        fit_warp(
            Offsets.of_points(lattice, affine(lattice) + move, np.full(len(lattice), error**-2)),
            affine,
            Stiffness("affine", float(move.std()) + error, length),
        )
        for move in moves
        if np.isfinite(move).all()
    ]


def _perspective(sources: Floats, targets: Floats, places: Floats) -> Floats:
    """Where the homography from `sources` to `targets` takes `places`; NaN if its horizon comes near them."""
    lifted, blank = np.column_stack([sources, np.ones(len(sources))]), np.zeros((len(sources), 3))
    rows = np.block([[lifted, blank, -targets[:, :1] * sources], [blank, lifted, -targets[:, 1:] * sources]])
    matrix = np.append(np.linalg.lstsq(rows, targets.T.ravel())[0], 1).reshape(3, 3)
    moved = places @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / np.where(moved[:, 2:] > _NEAREST_HORIZON, moved[:, 2:], np.nan)


def _quadratic(sources: Floats, values: Floats, places: Floats, ridge: float) -> Floats:
    """At `places`, the quadratic through (k, 2) `values` whose second-order terms a `ridge` keeps small."""

    def terms(xy: Floats) -> Floats:
        x, y = xy.T
        return np.column_stack([np.ones(len(xy)), x, y, x * x, np.sqrt(2) * x * y, y * y])

    rows, wanted = np.vstack([terms(sources), ridge * np.eye(6)[3:]]), np.vstack([values, np.zeros((3, 2))])
    return terms(places) @ np.linalg.lstsq(rows, wanted)[0]
