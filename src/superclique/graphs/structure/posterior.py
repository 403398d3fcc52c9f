"""From a start to the posterior of two networks' labellings, with their parameters estimated on the way."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints
from ...engine.assignment import Candidates, assign
from ...engine.labels import carried_over
from ..scores import Scores
from ..solution import Solution
from .chain import EdgeTerms, Walk, walk, walk_turned
from .dependence import design_effect
from .edges import Networks, Overlap, edge_score
from .proposals import distinct, keys_of, second_thoughts

# Edges come in triangles and are lost in clumps, so they count for this share of their face value, and none
# for more than this many nats. Chosen so that probabilities were true on connectomes and co-author networks.
_FACE_VALUE, _MOST_NATS = 0.75, 3.8
# But a node's share of its edges keeps this many times the log of the nodes, or trees would melt.
_HOLDING = 1.5
# The rest were chosen on the same networks.
# Inverse temperatures. A chain is warmed and cooled again and again, so that cliques can change places.
_CYCLE = np.concatenate([np.geomspace(0.6, 1, 10, endpoint=False), np.ones(15)])
_QUENCH = np.geomspace(1, 8, 6)
_FITTING = np.ones(4), _CYCLE[::2].copy()
# The most cycles of a chain, and the length and weight of the first chains beside the one from their
# consensus.
_CYCLES, _FIRST_CHAINS = 24, 0.25
# Chains have fewer cycles if they would do more work than this, which takes a few seconds.
_MOST_WORK = 5e9
# Graphs of a dozen nodes are melted and frozen whole, from no start, and then watched for a while.
_MELTING = np.tile(np.concatenate([np.geomspace(0.4, 1, 5, endpoint=False), np.ones(3)]), 6)
_AROUND = np.ones(12)
# In the last descent, a pair that was always present gets this many nats.
_FAVOUR = 40.0
# No longer chain is run if every sampled label has this lead.
_SAMPLE, _CERTAIN = 64, 4.0
# In a mesh, a runner-up shares two neighbours or more, and trails by at most this many: measured on unrelated
# triangulations and lattices, in the plane and in space.
_MESH_LEAD = 8


@dataclass(frozen=True)
class Posterior:
    """`pairs` go from the small graph to the large. `chosen` is each small node's candidate, or -1."""

    networks: Networks
    scores: Scores
    pairs: Candidates
    presence: Floats
    chosen: Ints

    @cached_property
    def labels(self) -> Ints:
        return np.append(self.pairs.model, -1)[self.chosen]

    @property
    def beliefs(self) -> csr_array:
        """(small, large): each pair's presence."""
        return csr_array((self.presence, (self.pairs.data, self.pairs.model)), self.scores.sizes)

    @cached_property
    def overlap(self) -> Overlap:
        return self.networks.overlap(self.labels)

    @cached_property
    def fit(self) -> float:
        """The labelling's log likelihood ratio against two unrelated graphs."""
        unary = float(self.pairs.score[self.chosen[self.chosen >= 0]].sum())
        return edge_score(self._terms, self.overlap) + unary - self.scores.known_credit

    @property
    def evidence(self) -> float:
        """The labelling's log posterior, against "no node has a partner"."""
        return self.fit + self.scores.log_prior_of(self.overlap.pairs)

    @property
    def solution(self) -> Solution:
        return Solution.of(
            self.scores, self.pairs.data, self.pairs.model, self.presence, self.labels, self.evidence
        )

    @cached_property
    def leads(self) -> Floats:
        """For a sample of the labels, their lead over the runner-up, in units of the log of the nodes."""
        own, other, unary = self._contests
        return self._in_logs(own - other, unary)

    @property
    def unlike_a_mesh(self) -> Floats:
        """`leads`, without the edges that any two meshes or lattices would agree on, patch by patch."""
        own, other, unary = self._contests
        return self._in_logs((own - other) * ((other < 2) | (own - other > _MESH_LEAD)), unary)

    @cached_property
    def _contests(self) -> Floats:
        """For a sample of the labels: the edges that each keeps, those its runner-up would, and its score."""
        labels, (small, large) = self.labels, self.networks.links
        matched = np.flatnonzero(labels >= 0)
        nodes = np.setdiff1d(matched, self.scores.known[0])
        if not len(nodes):
            return np.zeros((3, 1))
        nodes = nodes[:: len(nodes) // _SAMPLE + 1]
        mapped = csr_array((np.ones(len(matched)), (matched, labels[matched])), self.scores.sizes)
        kept = (small[nodes] @ mapped @ large).tocoo()
        other, edges = kept.col != labels[nodes][kept.row], np.zeros((2, len(nodes)))
        np.maximum.at(edges, (other.astype(int), kept.row), kept.data)
        return np.vstack([edges, self.pairs.score[self.chosen[nodes]]])

    def _in_logs(self, edges: Floats, unary: Floats) -> Floats:
        # An edge is shared by two nodes. In a nearly complete graph, a node leads only by not being its own
        # neighbour.
        gain = min(self._terms.gain, -4 * log(self.networks.density)) / 2
        return (edges * gain + unary) / log(self.scores.sizes[1] + 1)

    @property
    def agreement(self) -> float:
        """The share of the edges that are kept, of those that chance alone would not keep."""
        return (self.overlap.agreement - self.networks.density) / max(1 - self.networks.density, 0.05)

    @property
    def local_agreement(self) -> Floats:
        """For each small node, the share of its own and its neighbours' edges that correspond."""
        small, large, links = self.networks.small, self.networks.large, self.networks.links[0]
        kept = np.bincount(small.centre[self.overlap.small], minlength=len(self.labels))
        edges = (np.diff(small.start) + np.append(np.diff(large.start), 0)[self.labels]) / 2
        return (kept + links @ kept / 2) / (edges + links @ edges / 2 + 2)

    @cached_property
    def design_effect(self) -> float:
        return design_effect(self.networks, self._terms, self.overlap) if self.networks.features else 1.0

    @cached_property
    def _terms(self) -> EdgeTerms:
        return self.networks.terms(self.overlap, 0.0)

    def _walk(self, coldness: Floats, seed: int, favour: Floats | float = 0.0, most: float = 1.0) -> Walk:
        """The edges count for at `most` that share of their face value."""
        terms = self.networks.terms(self.overlap, self.scores.log_odds)
        per_node = max(terms.gain * len(self.overlap.small) / 2 / max(self.overlap.pairs, 1), 1e-9)
        least = min(_HOLDING * log(self.scores.sizes[1] + 1) / per_node, 1.0)
        weight = min(max(min(_FACE_VALUE, _MOST_NATS / max(terms.gain, 1.0)), least), most)
        pairs = replace(self.pairs, score=(self.pairs.score + favour) / weight)
        sparser = 2 * len(terms.large_cost) < len(terms.small_cost)
        return (walk_turned if sparser else walk)(terms, pairs, self.chosen, weight * coldness, seed)

    def _presence(self, effort: float, seed: int) -> Floats:
        worth = 1 / self.design_effect
        walked = self._walk(_CYCLE, 2 * seed, most=worth)
        more = int(effort * min(_CYCLES, _MOST_WORK / walked.work))
        if more and not _frozen(walked):
            walked = replace(self, chosen=walked.last)._walk(np.tile(_CYCLE, more), 2 * seed + 1, most=worth)
        return walked.presence

    def _consensus(self, presence: Floats) -> "Posterior":
        """The likeliest partners one by one may be a blend of labellings, which a descent makes whole."""
        likeliest = replace(self, presence=presence, chosen=assign(replace(self.pairs, score=presence)))
        return replace(likeliest, chosen=likeliest._walk(_QUENCH, 0, _FAVOUR * presence).best)

    def _refitted(self) -> "Posterior":
        taken = self.chosen[self.chosen >= 0]
        scores = self.scores.refit(self.pairs.data[taken], self.pairs.model[taken], np.ones(len(taken)))
        return replace(
            self, scores=scores, pairs=replace(self.pairs, score=scores(self.pairs.data, self.pairs.model))
        )


def polished(networks: Networks, scores: Scores, beliefs: csr_array, *besides: Ints) -> Posterior:
    """A short chain from a start's (small, large) `beliefs`, which may also visit the keys `besides`."""
    start = beliefs.tocoo()
    labels = np.append(start.col, -1)[assign(Candidates(start.row, start.col, start.data, scores.sizes))]
    posterior = _around(networks, scores, np.concatenate([keys_of(beliefs), *besides]), labels)
    for seed, coldness in enumerate(_FITTING):
        posterior = posterior._refitted()
        walked = posterior._walk(coldness, seed)
        if _frozen(walked) and np.array_equal(walked.last, posterior.chosen):
            break
        posterior = replace(posterior, presence=walked.presence, chosen=walked.last)
        posterior = replace(posterior, chosen=posterior._walk(_QUENCH, seed).best)
    return posterior


def pooled(runs: list[Posterior], weights: Floats, effort: float) -> Posterior:
    """The posterior from a chain for each run, and then from one that starts at their consensus.

    The first run is the best. `effort`, from 0 to 1, sets how long the chains are.
    """
    best, networks, scores = runs[0], runs[0].networks, runs[0].scores
    if len(runs) == 1 and (best.labels >= 0).all() and best.leads.min() > _CERTAIN:
        return best
    best = _around(networks, scores, np.concatenate([keys_of(run.beliefs) for run in runs]), best.labels)
    presence = [
        replace(best, chosen=_choices(best.pairs, run.labels))._presence(
            _FIRST_CHAINS * effort * weight, seed
        )
        for seed, (run, weight) in enumerate(zip(runs, weights, strict=True))
    ]
    best = best._consensus(weights @ np.array(presence))
    if not effort:
        return best
    # Pairs that no chain chose make way for new ones.
    seen = (best.presence > 0) | (best.labels[best.pairs.data] == best.pairs.model)
    keys = [keys_of(best.beliefs)[seen], *second_thoughts(scores, networks.links, best.beliefs)]
    wider = _around(networks.by_embeddedness(), scores, np.concatenate(keys), best.labels)
    before = carried_over(best.pairs, best.presence, wider.pairs)
    return wider._consensus(_FIRST_CHAINS * before + (1 - _FIRST_CHAINS) * wider._presence(effort, len(runs)))


def melted(networks: Networks, scores: Scores) -> Posterior:
    """The best labelling of graphs so small that a chain needs no start, and the posterior around it."""
    pairs, terms = (
        _allowed(scores, np.arange(scores.sizes[0] * scores.sizes[1])),
        networks.terms(None, scores.log_odds),
    )
    best = walk(terms, pairs, np.full(scores.sizes[0], -1), _MELTING, 0).best
    return Posterior(networks, scores, pairs, walk(terms, pairs, best, _AROUND, 1).presence, best)


def _frozen(walked: Walk) -> bool:
    return bool(np.abs(walked.presence - 0.5).min(initial=0.5) > 0.499)


def _around(networks: Networks, scores: Scores, keys: Ints, labels: Ints) -> Posterior:
    """A labelling among some pairs, and for each of those the pair that would complete its swap."""
    size, owner = scores.sizes[1], np.full(scores.sizes[1] + 1, -1)
    owner[labels] = np.arange(len(labels))
    small, large = owner[keys % size], labels[keys // size]
    pairs = _allowed(scores, distinct(np.append(keys, (small * size + large)[(small >= 0) & (large >= 0)])))
    return Posterior(
        networks, scores, pairs, 1.0 * (labels[pairs.data] == pairs.model), _choices(pairs, labels)
    )


def _allowed(scores: Scores, keys: Ints) -> Candidates:
    small, large = np.divmod(keys, scores.sizes[1])
    score = scores(small, large)
    allowed = score > -np.inf
    return Candidates(small[allowed], large[allowed], score[allowed], scores.sizes)


def _choices(pairs: Candidates, labels: Ints) -> Ints:
    chosen, held = np.full(len(labels), -1), np.flatnonzero(labels[pairs.data] == pairs.model)
    chosen[pairs.data[held]] = held
    return chosen
