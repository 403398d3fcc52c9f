"""How the kinds of arc count in the prior: which correspond, and which are likely to have no counterpart."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats

# A judgement: the first guess counts as this many arcs for each level.
_PRIOR_ARCS = 5.0


@dataclass(frozen=True)
class ArcFeature:
    """Something that an arc is known by, in a number of `levels`. Near levels are alike if it is `graded`."""

    levels: int
    graded: bool = False


class KindTables(NamedTuple):
    """`paired[feature, data level, model level]` for corresponding arcs; `single[graph, feature, level]`.

    As counts, `single` is of all arcs. As odds, it is the log likelihood ratio of an arc without a
    counterpart against any arc, and `paired` is the likelihood ratio of two corresponding arcs against two
    without.
    """

    paired: Floats
    single: Floats


def kind_odds(features: tuple[ArcFeature, ...], counts: KindTables | None = None) -> KindTables:
    """The odds that follow from counts, and from the guess that an arc mostly keeps its level."""
    levels = max((feature.levels for feature in features), default=0)
    odds = KindTables(np.ones((len(features), levels, levels)), np.zeros((2, len(features), levels)))
    for index, feature in enumerate(features):
        used = slice(feature.levels)
        paired, every = (
            (counts.paired[index, used, used], counts.single[:, index, used]) if counts else (0.0, 0.0)
        )
        paired = paired + _guessed(feature)
        with_counterpart = np.array([paired.sum(axis=1), paired.sum(axis=0)])
        # Where few arcs lack a counterpart, those few are taken to be like the rest.
        without = np.maximum(every - with_counterpart, 0) + _PRIOR_ARCS * feature.levels * _shares(
            with_counterpart
        )
        odds.paired[index, used, used] = paired / paired.sum() / np.outer(*_shares(without))
        odds.single[:, index, used] = np.log(_shares(without) / _shares(without + with_counterpart))
    return odds


def _guessed(feature: ArcFeature) -> Floats:
    apart = np.abs(np.subtract.outer(*[np.arange(feature.levels)] * 2))
    alike = np.exp(-4 * apart / feature.levels) if feature.graded else (apart == 0) + 0.5 / feature.levels
    return _PRIOR_ARCS * feature.levels * alike / alike.sum()


def _shares(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
