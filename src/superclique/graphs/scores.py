"""All that speaks for a pair of nodes apart from their neighbours.

Searches go from each node of the smaller graph into the larger, whichever of them is the data.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import lgamma, log

import numpy as np

from ..arrays import Floats, Ints
from ..engine.assignment import Candidates
from .attribute_model import AttributeModel
from .rules import KNOWN, Rules
from .student import MOST_TELLING

# A budget of memory: the pairs that are scored at once for a table.
_BLOCK = 1 << 19


@dataclass(frozen=True)
class Scores:
    """`sizes` are those of the small and the large graph, and `matched` the expected number of pairs.

    `signatures` compares the nodes' structural signatures, where their attributes do not tell them apart.
    Beside numeric attributes it only picks among equal candidates: one node split in two has a very different
    signature. `placed` scores positions, once a motion is known.
    """

    attributes: AttributeModel
    rules: Rules
    sizes: tuple[int, int]
    data_is_small: bool
    matched: float
    matched_is_given: bool = False
    signatures: AttributeModel | None = None
    placed: Callable[[Ints, Ints], Floats] | None = None

    def __call__(self, small: Ints, large: Ints) -> Floats:
        """Each pair's log likelihood ratio against two unrelated nodes."""
        score = self.attributes(small, large) + self.rules(*self.turned(small, large))
        score += self.placed(small, large) if self.placed else 0.0
        return (
            score + self.signatures(small, large)
            if self.signatures and not len(self.attributes.unit)
            else score
        )

    def turned(self, first: Ints, second: Ints) -> tuple[Ints, Ints]:
        """(small, large) as (data, model), or (data, model) as (small, large)."""
        return (first, second) if self.data_is_small else (second, first)

    def table(self, small: Ints, large: Ints) -> Floats:
        """The scores of each of some small nodes with each of some large ones, for a search to start from.

        However sure a pair is, it counts only for so much there: it says no more than which node is meant.
        """
        table, step = np.empty((len(small), len(large))), _BLOCK // max(len(large), 1) + 1
        for start in range(0, len(small), step):
            rows = small[start : start + step]
            scores = self(np.repeat(rows, len(large)), np.tile(large, len(rows)))
            table[start : start + step] = scores.reshape(len(rows), len(large))
        return np.minimum(table, log(MOST_TELLING * self.sizes[1]), out=table)

    @property
    def known(self) -> tuple[Ints, Ints]:
        """The caller's known pairs."""
        return self.turned(*self.rules.pairs(self.rules.known))

    @property
    def log_odds(self) -> float:
        """The prior odds of one more pair, when every number of pairs is as likely as any other."""
        small, large = self.sizes
        return log(self.matched + 1) - log(small - self.matched + 0.5) - log(large - self.matched + 0.5)

    @property
    def log_prior(self) -> float:
        """The log prior of any one labelling with `matched` pairs, less what `log_odds` gives its pairs."""
        return self.log_prior_of(self.matched) - self.matched * self.log_odds

    def log_prior_of(self, pairs: float) -> float:
        """The log prior of any one labelling with so many pairs, against that of the known pairs alone."""
        known = len(self.rules.known)
        found = min(max(pairs, known), self.sizes[0]) - known
        return lgamma(found + 1) - sum(
            lgamma(size - known + 1) - lgamma(size - known - found + 1) for size in self.sizes
        )

    @property
    def known_credit(self) -> float:
        """What the known pairs add to a score only by being known, which is no evidence for the rest."""
        return KNOWN * len(self.rules.known)

    def without(self, small: Ints, large: Ints) -> "Scores":
        """With these pairs forbidden, unless they are known."""
        return replace(self, rules=self.rules.without(*self.turned(small, large)))

    def candidates(self, small: Ints, large: Ints, score: Floats) -> Candidates:
        """Distinct pairs as the engine takes them, with the prior odds added to their scores."""
        data, model = self.turned(small, large)
        order = np.argsort(data, kind="stable")
        shape = self.sizes if self.data_is_small else self.sizes[::-1]
        return Candidates(data[order], model[order], score[order] + self.log_odds, shape)

    def without_attributes(self) -> "Scores":
        return replace(self, attributes=self.attributes.blank())

    def widened(self, factor: float) -> "Scores":
        return self if factor == 1 else replace(self, attributes=self.attributes.widened(factor))

    def refit(self, small: Ints, large: Ints, probability: Floats, trust: float = 0.3) -> "Scores":
        attributes = self.attributes.refit(small, large, probability, trust)
        matched = self.matched if self.matched_is_given else min(float(probability.sum()), self.sizes[0])
        return replace(self, attributes=attributes, matched=matched)
