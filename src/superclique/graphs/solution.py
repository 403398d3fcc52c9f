"""What a search ends with, and how far it is to be believed."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from ..arrays import Floats, Ints, Mask, totals
from ..engine.assignment import Candidates, assign
from ..engine.problem import Relaxed, Round
from .scores import Scores

# A tolerance, by judgement: a pair less probable than this is not passed on to a chain.
_FAINT = 2e-3
STRAY = -2
"""The piece of a node that does not lie where any motion puts it."""


@dataclass(frozen=True)
class Solution:
    """Pairs of `data` and `model` nodes with their `probability`, and each data node's label or -1.

    The probabilities take for granted that the search went right. `evidence` is in nats against "no node has
    a partner". `history` has the engine's rounds, if it ran, and `kept` the nodes left in each graph.
    If parts may have moved separately, `pieces` numbers the part of each data node. `margin` is what was
    taken off an estimate of the evidence, so that unrelated graphs do not reach it.
    """

    data: Ints
    model: Ints
    probability: Floats
    labels: Ints
    evidence: float
    kept: tuple[Mask, Mask]
    history: tuple[Round, ...] = ()
    pieces: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    margin: float = 0.0

    @classmethod
    def of(
        cls, scores: Scores, small: Ints, large: Ints, probability: Floats, labels: Ints, evidence: float
    ) -> "Solution":
        """From pairs of small and large nodes, and the small nodes' labels."""
        nodes = np.flatnonzero(labels >= 0)
        data, model = scores.turned(nodes, labels[nodes])
        n_data, n_model = scores.sizes if scores.data_is_small else scores.sizes[::-1]
        turned, taken = np.full(n_data, -1), np.zeros(n_model, bool)
        turned[data], taken[model] = model, True
        return cls(*scores.turned(small, large), probability, turned, evidence, (turned >= 0, taken))

    @classmethod
    def decoded(cls, scores: Scores, pairs: Candidates, probability: Floats, evidence: float) -> "Solution":
        """With the labels that get most pairs right. Labelling a node that has no partner costs a half."""
        alone = 1 - totals(pairs.data, probability, pairs.shape[0])
        labels = np.append(pairs.model, -1)[assign(replace(pairs, score=probability - alone[pairs.data] / 2))]
        return cls.of(scores, pairs.data, pairs.model, probability, labels, evidence)

    @classmethod
    def of_beliefs(cls, scores: Scores, beliefs: csr_array, evidence: float) -> "Solution":
        """`decoded`, from a (small, large) matrix of probabilities."""
        held = beliefs.tocoo()
        pairs = Candidates(held.row.astype(np.int64), held.col.astype(np.int64), held.data, scores.sizes)
        return cls.decoded(scores, pairs, held.data, evidence)

    @classmethod
    def empty(cls, n_data: int, n_model: int) -> "Solution":
        none, kept = np.zeros(0, np.int64), (np.zeros(n_data, bool), np.zeros(n_model, bool))
        return cls(none, none, np.zeros(0), np.full(n_data, -1), 0.0, kept)

    @classmethod
    def of_engine(cls, relaxed: Relaxed, evidence: float) -> "Solution":
        pairs, kept = relaxed.candidates, (relaxed.kept_data, relaxed.kept_model)
        return cls(
            pairs.data, pairs.model, relaxed.probability, relaxed.labels, evidence, kept, relaxed.history
        )

    def with_pairs(self, data: Ints, model: Ints) -> "Solution":
        """With some pairs as certain, whose nodes are in no others."""
        others, labels, kept = ~np.isin(self.data, data), self.labels.copy(), tuple(map(np.copy, self.kept))
        labels[data], kept[0][data], kept[1][model] = model, True, True
        probability = np.append(self.probability[others], np.ones(len(data)))
        data, model = np.append(self.data[others], data), np.append(self.model[others], model)
        return replace(
            self, data=data, model=model, probability=probability, labels=labels, kept=(kept[0], kept[1])
        )

    def labels_of_small(self, scores: Scores) -> Ints:
        nodes, labels = np.flatnonzero(self.labels >= 0), np.full(scores.sizes[0], -1)
        small, large = scores.turned(nodes, self.labels[nodes])
        labels[small] = large
        return labels

    def matrix(self, scores: Scores) -> csr_array:
        """(small, large): the probabilities."""
        return csr_array((self.probability, scores.turned(self.data, self.model)), scores.sizes)

    def beliefs(self, scores: Scores) -> csr_array:
        """(small, large): the labelling as a start for a chain, and the other pairs that it may visit."""
        held = (self.probability > _FAINT) | self.chosen
        pairs = scores.turned(self.data[held], self.model[held])
        return csr_array((np.where(self.chosen[held], 1.0, 0.0), pairs), scores.sizes)

    @property
    def chosen(self) -> Mask:
        """Which of the pairs are in the labelling."""
        return self.labels[self.data] == self.model

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.labels >= 0))

    @property
    def entropy(self) -> float:
        return entropy(self.data, self.model, self.probability)


def entropy(first: Ints, second: Ints, probability: Floats) -> float:
    """About the log of the number of labellings behind these pairs' probabilities (Bethe's estimate)."""
    alone = (np.maximum(1 - totals(nodes, probability), 0) for nodes in (first, second))
    paired = entr(probability) - entr(np.maximum(1 - probability, 0))
    return float(paired.sum() + sum(entr(each).sum() for each in alone))
