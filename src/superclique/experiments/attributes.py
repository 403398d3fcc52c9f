"""The grouping paper's unary model: Gaussian attribute differences, with the noise known.

Every variant of the engine gets these same scores, so that the experiments compare their use of relations
and not their luck in estimating the noise.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..engine.assignment import Candidates
from ..segments.geometry import lengths, steps

# A limit of memory, since the scores are worked out for every pair of nodes.
MAX_PAIRS = 2_000_000
# A data node's candidates are the model nodes within this many nats of its nearest.
_GATE = 8.0
# Relative to an attribute's spread: true pairs may agree exactly.
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class FixedScores:
    """A unary model that depends on no motion."""

    scores: Candidates

    def candidates(self, motion: None) -> Candidates:
        return self.scores


def point_scores(data: Floats, model: Floats, noise: float, partners: int) -> FixedScores:
    """For attributes (n, a) and (m, a) that are standard normal, and measured with this `noise`."""
    spread = np.hypot(1, noise)
    log_clutter = -((data / spread) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * spread)).sum(axis=1)
    noise = max(noise, _LEAST_NOISE)
    squares = (data**2).sum(axis=1)[:, None] + (model**2).sum(axis=1) - 2 * data @ model.T
    log_peak = -data.shape[1] * np.log(np.sqrt(2 * np.pi) * noise)
    return _scores(squares / (2 * noise**2), log_peak - log_clutter, partners)


def segment_scores(data: Floats, model: Floats, truth: Ints) -> FixedScores:
    """For the log length and the orientation of segments. The true pairs give only their count and noise."""
    log_length, turn = np.log(lengths(data)), _orientation(data)[:, None] - _orientation(model)
    gaps = np.stack(
        [log_length[:, None] - np.log(lengths(model)), (turn + np.pi / 2) % np.pi - np.pi / 2], -1
    )
    noise = np.maximum(np.sqrt((gaps[truth[:, 0], truth[:, 1]] ** 2).mean(axis=0)), _LEAST_NOISE)
    spread = log_length.std()
    log_clutter = -(((log_length - log_length.mean()) / spread) ** 2) / 2
    log_clutter -= np.log(np.sqrt(2 * np.pi) * spread * np.pi)  # any orientation is as likely as another
    log_peak = -np.log(2 * np.pi * noise.prod())
    return _scores(((gaps / noise) ** 2).sum(axis=2) / 2, log_peak - log_clutter, len(truth))


def _orientation(segments: Floats) -> Floats:
    x, y = steps(segments).T
    return np.arctan2(y, x)


def _scores(cost: Floats, log_ratio: Floats, partners: int) -> FixedScores:
    """From half the squared Mahalanobis distances (n, m), and each data node's log ratio at distance 0.

    The prior odds of a pair are partners / (missed * clutter); half a node is added to each count.
    """
    n_data, n_model = cost.shape
    log_odds = np.log((partners + 0.5) / ((n_model - partners + 0.5) * (n_data - partners + 0.5)))
    data, model = np.nonzero(cost <= cost.min(axis=1, keepdims=True) + _GATE)
    return FixedScores(Candidates(data, model, log_odds + log_ratio[data] - cost[data, model], cost.shape))
