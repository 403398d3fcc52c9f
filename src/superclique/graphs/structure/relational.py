"""The unary model where positions say nothing: candidates come from attributes, and spread along arcs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints, Mask
from ...compute import in_threads, kernel
from ...engine.assignment import Candidates
from ...engine.problem import Relaxed
from ..job import Job
from ..scores import Scores
from .edges import Networks
from .profiles import structure_likeness
from .shortlist import distinct, shortlist

# The first guess at the attributes' noise takes in about this share of a node's shortlist. Too little noise
# is never corrected, since the true pairs are then not believed.
_FIRST_SHARE = 1 / 6
# The number of pairs is estimated from this round on, when the relations have their full weight.
_COUNTING_FROM = 8
# Each round, a node gets this many of the partners that its neighbours' labels point to.
_PROPOSALS = 8
# A pair is dropped if it is believed less than this, and points to no others if believed less than that.
_HOPELESS, _TOO_FAINT_TO_POINT = 1e-3, 0.02
# A pair that would point to more pairs than this says next to nothing about any of them.
_MOST_POINTED = 100_000
_POINTED_PER_TASK = 1_000_000
# In a graph this many times the other's size, nodes have neighbours that the other lacks, and other profiles.
_MUCH_LARGER = 1.5


@dataclass(frozen=True)
class Spread:
    """The engine's motion here: the estimated `scores`, and the `keys` of the pairs now worth considering.

    A key is `small node * large size + large node`. The pairs in `alike` are always considered. `links` are
    the adjacency matrices of the small graph and the large, if their arcs count.
    """

    scores: Scores
    links: tuple[csr_array, csr_array] | None
    planar: bool
    alike: Ints
    keys: Ints
    rounds: int = 0

    @classmethod
    def first(cls, scores: Scores, links: tuple[csr_array, csr_array] | None, planar: bool) -> "Spread":
        alike = shortlist(scores)
        if links and (columns := len(scores.likeness.unit)):
            scores = scores.widened(max(1.0, _FIRST_SHARE * len(alike) / scores.sizes[0]) ** (1 / columns))
        return cls(scores, links, planar, alike, alike)

    @property
    def log_prior(self) -> float:
        return self.scores.log_prior

    def refit(self, candidates: Candidates, probability: Floats) -> "Spread":
        small, large = self.scores.turned(candidates.data, candidates.model)
        # Until the relations have spoken, the beliefs only repeat the first guesses.
        scores = self.scores.refit(small, large, probability) if self.rounds else self.scores
        # In the plane, any clutter that lies in a missed node's place has the right neighbours. So the
        # relations there can show that the pairs are fewer than was guessed, but not that they are more.
        if self.rounds < _COUNTING_FROM or (self.planar and scores.matched > self.scores.matched):
            scores = replace(scores, matched=self.scores.matched)
        held, pointing = probability > _HOPELESS, probability > _TOO_FAINT_TO_POINT
        keys = [self.alike, small[held] * scores.sizes[1] + large[held]]
        if self.links:
            keys += _pointed_to(scores, self.links, small[pointing], large[pointing], probability[pointing])
        return replace(self, scores=scores, keys=distinct(np.concatenate(keys)), rounds=self.rounds + 1)


class RelationalUnary:
    def candidates(self, motion: Spread) -> Candidates:
        small, large = np.divmod(motion.keys, motion.scores.sizes[1])
        score = motion.scores(small, large)
        allowed = score > -np.inf
        return motion.scores.candidates(small[allowed], large[allowed], score[allowed])


def relaxed_along(job: Job, networks: Networks, scores: Scores) -> Relaxed:
    """The engine's match from the nodes' most alike partners, spread along the arcs."""
    if scores.rules.own is None and scores.likeness.leaves_ties and comparable(scores):
        scores = replace(scores, structure=structure_likeness(networks))
    if not (len(scores.likeness.unit) or scores.rules.own or job.planar or scores.matched_is_given):
        # Structure alone cannot say which nodes are extra until it has tried to place them all.
        scores = replace(scores, matched=scores.sizes[0], matched_is_given=True)
    return job.relax(RelationalUnary(), Spread.first(scores, networks.links, job.planar))


def comparable(scores: Scores) -> bool:
    return scores.sizes[1] < _MUCH_LARGER * scores.sizes[0]


def _pointed_to(
    scores: Scores, links: tuple[csr_array, csr_array], small: Ints, large: Ints, probability: Floats
) -> list[Ints]:
    """The keys of each small node's best partners among the neighbours of its neighbours' labels."""
    small_degree, large_degree = (np.diff(each.indptr).astype(int) for each in links)
    telling = small_degree[small] * large_degree[large] <= _MOST_POINTED
    reached = (
        csr_array((probability[telling], (small[telling], large[telling])), shape=scores.sizes) @ links[1]
    )

    def best_of(rows: slice) -> Ints:
        votes = links[0][rows] @ reached
        node = np.repeat(np.arange(rows.start, rows.stop), np.diff(votes.indptr))
        partner = votes.indices.astype(int)
        degrees = small_degree[node], large_degree[partner]
        # Roughly the support that the dictionary will find.
        support = votes.data * np.log(1 + scores.sizes[1] / np.maximum(*degrees)) - np.minimum(*degrees) / 2
        best = best_of_rows(votes.indptr.astype(int), scores(node, partner) + support, _PROPOSALS)
        return node[best] * scores.sizes[1] + partner[best]

    task = np.cumsum(links[0] @ np.diff(reached.indptr)) // _POINTED_PER_TASK
    cuts = [0, *(np.flatnonzero(np.diff(task)) + 1).tolist(), len(task)]
    return in_threads(best_of, map(slice, cuts, cuts[1:]))


@kernel
def best_of_rows(start: Ints, value: Floats, count: int) -> Mask:
    """Marks the `count` greatest values of each row."""
    best, ranked = np.zeros(len(value), np.bool_), np.empty(count + 1, np.int64)
    for row in range(len(start) - 1):
        filled = 0
        for entry in range(start[row], start[row + 1]):
            at = filled
            while at and value[ranked[at - 1]] < value[entry]:
                ranked[at] = ranked[at - 1]
                at -= 1
            ranked[at], filled = entry, min(filled + 1, count)
        for at in range(filled):
            best[ranked[at]] = True
    return best
