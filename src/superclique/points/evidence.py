"""Whether two point sets are related at all.

The paper's likelihood takes for granted that most model points are there, and some shift always pairs a few.
So a match is weighed against a measured set that has nothing to do with the model, and is as clumped as it
is.
"""

from dataclasses import replace
from math import gamma, pi

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, gammaln

from ..arrays import Floats
from ..engine.verdict import Verdict, by_evidence
from .model import extent
from .result import PointMatch
from .space import Space

# These were chosen on related and unrelated sets, even and clumped.
# Clumps are measured out to this many neighbours, among at most that many points, at no more places than
# that.
_NEIGHBOURS, _MOST_POINTS, _MOST_PLACES = 8, 50_000, 2000
# A pair counts for no more than singling its point out of this many times the set, or a few exact copies
# would outweigh many true pairs.
_MOST_TELLING = 1000.0
# Another shift is as good if it is within this many nats.
_TIED = 4.0


def log_clumped(points: Floats, rows: np.ndarray, space: Space) -> Floats:
    """The log probability density of the set at some of its `rows`, from each one's nearest other points."""
    white, size = space.whiten(points), points.shape[1]
    among = white[:: len(points) // _MOST_POINTS + 1]
    if (rank := min(_NEIGHBOURS, len(among) - 1)) < 2:
        return np.full(len(rows), -np.inf)
    # Nothing is denser than the noise allows.
    reach = np.maximum(KDTree(among).query(white[rows], [rank + 1])[0][:, 0], 2.0)
    ball = np.log(pi ** (size / 2) / gamma(size / 2 + 1)) + size * np.log(reach)
    return np.log((rank - 1) / len(among)) - ball + np.linalg.slogdet(space.whitener)[1]


def evidence(match: PointMatch, measured: Floats, model: Floats, space: Space, fitted_noise: bool) -> float:
    """The log Bayes factor of the best of the pairs, if every number of pairs is as likely as any other."""
    count = len(match.pairs)
    if not count:
        return -np.inf
    step = count // _MOST_PLACES + 1
    rows, columns = match.pairs[::step].T
    missed = np.square(space.whiten(measured[rows] - model[columns] - match.shift)).sum(axis=1)
    sides = extent(measured, space)
    unrelated = np.maximum(log_clumped(measured, rows, space), -np.log(sides).sum())
    ratio = np.minimum(space.log_peak_density - missed / 2 - unrelated, np.log(_MOST_TELLING * len(measured)))
    # A pair of probability p stands for 1 / p that are as good.
    gains = np.sort(ratio - np.log(np.maximum(match.probability[::step], 1e-9)) / 2)[::-1]
    pairs = np.arange(1, len(gains) + 1) * count / len(gains)
    ways = sum(gammaln(len(each) + 1) - gammaln(len(each) - pairs + 1) for each in (measured, model))
    noise = fitted_noise * measured.shape[1] * (2 + np.log(pairs) / 2)
    best = (np.cumsum(gains) * count / len(gains) + gammaln(pairs + 1) - ways - noise).max()
    return float(best - space.log_shifts(sides + extent(model, space), count))


def judged(match: PointMatch, nats: float) -> PointMatch:
    """With a verdict, and probabilities that allow for unrelated sets and for another shift."""
    verdict = by_evidence(nats)
    if verdict.word == "matched" and not np.isnan(match.margin):
        trust = verdict.trust * float(expit(match.margin))
        tied = Verdict("ambiguous", "Another shift fits nearly as well, as on a lattice.", trust)
        verdict = tied if match.margin < _TIED else replace(verdict, trust=trust)
    return replace(
        match, probability=match.probability * verdict.trust, verdict=verdict.word, reason=verdict.reason
    )
