"""The Hamming prior (eq. 1 of the grouping paper) of supercliques that meet in a point.

A junction's dictionary has an entry for each site of the other graph, in which all of its arms put it at that
site. An arm whose label says otherwise is an error, which has the probability Pe. An arm without a label is
deleted, and says nothing. So for a label that puts the junction at one site,

    P / chance = product over the other arms of: its `agreement`, or Pe / (1 - chance), or 1

which is averaged over the labels that those arms would have without this junction's support.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, dot, totals

_CHANCE = 1 / 3  # that a wrong label agrees; a judgement, for junctions of three arms
_PRIOR_ARMS = 10.0  # a judgement: the present Pe counts as so many arms when it is estimated again
_TINY = 1e-9  # arbitrary; it keeps logarithms finite


@dataclass(frozen=True, eq=False)
class Sites:
    """Claim k is that of `label[k]`, and counts for `weight[k]` of an arm's `vote[k]` for one site.

    Each vote is of an `arm`, for an `entry` of the dictionary, and has the likelihood ratio `agreement` for
    another arm that votes the same. Each arm is at a `junction`.
    """

    label: Ints
    weight: Floats
    vote: Ints
    arm: Ints
    entry: Ints
    agreement: Floats
    junction: Ints

    @classmethod
    def of(
        cls,
        label: Ints,
        junction: Ints,
        line: Ints,
        site: Ints,
        weight: Floats,
        *,
        agreement: Callable[[Ints, Ints], Floats],
    ) -> "Sites":
        """From claims that a `junction` on a `line` lies at a `site`, and `agreement(junction, site)`."""
        arm, of_arm = _numbered(junction, line)
        vote, of_vote = _numbered(arm, site)
        voted = junction[of_vote], site[of_vote]
        return cls(
            label, weight, vote, arm[of_vote], _numbered(*voted)[0], agreement(*voted), junction[of_arm]
        )

    def support(self, probability: Floats, before: Floats, error: float) -> tuple[Floats, float]:
        """Each claim's log(P / chance), and a new estimate of Pe.

        The labels have their `probability` with the help of the log support that the claims had `before`.
        """
        believed = probability[self.label] * self.weight
        votes, unaided = totals(self.vote, believed), totals(self.vote, believed * np.exp(-before))
        unaided /= (np.maximum(1 - totals(self.arm, votes), _TINY) + totals(self.arm, unaided))[self.arm]
        labelled, dissent = totals(self.arm, unaided), min(error / (1 - _CHANCE), 1.0)
        # An arm's factor for an entry that it has no vote for, and for each one that it has.
        opposed = np.maximum(1 - (1 - dissent) * labelled, _TINY)
        shared = opposed[self.arm] + unaided * (self.agreement - dissent)

        wrong = dissent * (labelled[self.arm] - unaided) / shared
        errors = dot(votes, self._of_others(dissent * labelled / opposed, wrong))
        hits = dot(votes, self._of_others(np.zeros(len(labelled)), unaided * self.agreement / shared))
        error = float((errors + _PRIOR_ARMS * error) / (errors + hits + _PRIOR_ARMS))
        return self._of_others(np.log(opposed), np.log(shared))[self.vote], error

    def _of_others(self, by_arm: Floats, by_vote: Floats) -> Floats:
        """For each vote, a sum over the junction's other arms: `by_vote` where they vote the same."""
        in_all = totals(self.junction, by_arm)[self.junction[self.arm]]
        return in_all + totals(self.entry, by_vote - by_arm[self.arm])[self.entry] - by_vote


def _numbered(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """A number for each distinct pair, and one row that has it."""
    low = second.min(initial=0)
    key = first * (second.max(initial=0) - low + 1) + second - low
    _, row, number = np.unique(key, return_index=True, return_inverse=True)
    return number, row
