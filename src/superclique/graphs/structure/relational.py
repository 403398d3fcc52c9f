"""The unary model where positions say nothing: candidates come from attributes, and spread along arcs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints
from ...engine.assignment import Candidates
from ...engine.problem import Relaxed
from ..job import GraphJob
from ..scores import Scores
from .edges import Networks
from .proposals import distinct, keys_of, pointed_to, shortlist
from .signatures import signature_model

# These were chosen on co-author networks, and on cluttered points with a weak attribute.
# The first guess at the attributes' noise takes in about this share of a node's shortlist. Too little noise
# is never corrected, since the true pairs are then not believed.
_FIRST_SHARE = 1 / 6
# The number of pairs is estimated from this round on, when the relations have their full weight.
_COUNTING_FROM = 8
# Each round, a node gets this many of the partners that its neighbours' labels point to.
_PROPOSALS = 8
# A pair is dropped if it is believed less than this.
_HOPELESS = 1e-3
# In a graph this many times the other's size, nodes have neighbours that the other lacks, and other
# signatures.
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
        if links and (columns := len(scores.attributes.unit)):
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
        held, (n_small, n_large) = probability > _HOPELESS, scores.sizes
        beliefs = csr_array((probability[held], (small[held], large[held])), scores.sizes)
        keys = [self.alike, keys_of(beliefs)]
        if self.links:
            nodes, partners = pointed_to(self.links, beliefs, np.arange(n_small), scores, _PROPOSALS)
            keys.append(nodes * n_large + partners)
        return replace(self, scores=scores, keys=distinct(np.concatenate(keys)), rounds=self.rounds + 1)


class RelationalUnary:
    def candidates(self, motion: Spread) -> Candidates:
        small, large = np.divmod(motion.keys, motion.scores.sizes[1])
        score = motion.scores(small, large)
        allowed = score > -np.inf
        return motion.scores.candidates(small[allowed], large[allowed], score[allowed])


def relaxed_along(job: GraphJob, networks: Networks, scores: Scores) -> Relaxed:
    """The engine's match from the nodes' most alike partners, spread along the arcs."""
    if scores.rules.own is None and scores.attributes.leaves_ties and comparable(scores):
        scores = replace(scores, signatures=signature_model(networks))
    if not (len(scores.attributes.unit) or scores.rules.own or job.planar or scores.matched_is_given):
        # Structure alone cannot say which nodes are extra until it has tried to place them all.
        scores = replace(scores, matched=scores.sizes[0], matched_is_given=True)
    return job.relax(RelationalUnary(), Spread.first(scores, networks.links, job.planar))


def comparable(scores: Scores) -> bool:
    return scores.sizes[1] < _MUCH_LARGER * scores.sizes[0]
