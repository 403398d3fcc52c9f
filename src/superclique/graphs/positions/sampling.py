"""Small graphs whose positions leave doubt: weigh many labellings, rather than trust the first good one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import entr

from ...arrays import Floats, Ints
from ...compute import in_threads
from ...engine.assignment import Candidates, assign
from ..scores import Scores
from ..solution import Solution
from .gibbs import ChainModel, run_chain
from .kriging import GaussianProcess
from .layout import Layout
from .patches import PatchMatch, pose_density

# These were chosen on the CMU House and on contours of cars.
# A sweep costs the cube of the small graph's size, and reads the whole table.
_MOST_NODES, _MOST_PAIRS = 100, 50_000
# The first guess, in spacings, and the number of coordinates that it counts as.
_PROCESS, _TRUST = GaussianProcess(noise=0.08, bend=0.5), 12.0
# The attributes' last noise counts as this many pairs, so that a few lucky pairs cannot shrink it.
_ATTRIBUTE_TRUST = 3.0
# Nats in favour of each pair. Without them, the chains leave out many of the true pairs of real outlines.
_LEANING = 0.7
# Chains start from the best patches, and from the graphs laid over each other: upright, and turned.
_PATCHES, _UPRIGHT, _TURNED = 8, 12, 11
# Chains and starts are few and their evidence is noisy, so each weighs only as its evidence to this power.
TEMPERING = 1 / 3
# Nodes are in doubt together, so this share of their entropy is counted twice. It brings the evidence of
# unrelated uniform sets down to that of a drift.
_SHARED_DOUBT = 0.6
# No pair is surer than this after a few hundred draws.
_SURE = 0.998
_NEIGHBOURS = 5


@dataclass(frozen=True)
class _Heat:
    """The best `chains` go on: they cool from `noise` in `cooling` sweeps, and are watched for `cold`."""

    chains: int
    noise: float
    cooling: int
    cold: int


# Fewer and longer chains in each heat, to a budget of about a tenth of a second in all.
_HEATS = _Heat(_PATCHES + _UPRIGHT + _TURNED, 0.7, 40, 10), _Heat(10, 0.3, 30, 15), _Heat(6, 0.2, 15, 60)


@dataclass(frozen=True)
class _Chain:
    """`warmth` scales the noise that the chain starts its next heat from."""

    scores: Scores
    labels: Ints
    warmth: float = 1.0
    presence: Floats | None = None
    evidence: float = 0.0


def can_sample(sizes: tuple[int, int]) -> bool:
    return sizes[0] <= _MOST_NODES and sizes[0] * sizes[1] <= _MOST_PAIRS


def can_overlay(sizes: tuple[int, int]) -> bool:
    """Whether the graphs are alike enough in size that they may simply lie on each other."""
    return sizes[1] <= 2.5 * sizes[0]


@dataclass(frozen=True)
class Sampler:
    """`process` is the caller's, if there is one. `goes_on()` says whether there is time left."""

    layout: Layout
    scores: Scores
    process: GaussianProcess | None
    goes_on: Callable[[], bool]

    def explore(self, patches: list[PatchMatch]) -> Solution:
        """Chains from many starts, fewer and longer in each heat."""
        chains = [
            self._from_patch(found) for found in sorted(patches, key=lambda found: -found.evidence)[:_PATCHES]
        ]
        if not can_overlay(self.scores.sizes):
            return self._pooled(chains)
        turns = np.append(np.zeros(_UPRIGHT), np.linspace(0, 2 * np.pi, _TURNED + 2)[1:-1])
        shifts = np.random.default_rng(0).normal(0, 0.5, (len(turns), 2)) @ [1, 1j]
        return self._pooled(chains + list(map(self._overlaid, np.exp(1j * turns), shifts)))

    def _pooled(self, chains: list[_Chain]) -> Solution:
        for stage, heat in enumerate(_HEATS):
            tasks = [(chain, heat, (stage, rank)) for rank, chain in enumerate(chains[: heat.chains])]
            chains = sorted(
                in_threads(lambda task: self._advance(*task), tasks), key=lambda chain: -chain.evidence
            )
            if not self.goes_on():
                break
        weights = np.exp(TEMPERING * np.array([chain.evidence - chains[0].evidence for chain in chains]))
        presence = np.average(np.array([chain.presence for chain in chains]), 0, weights)
        best = cast(Floats, chains[0].presence)
        margin = _SHARED_DOUBT * _entropy(best)
        evidence = chains[0].evidence - _LEANING * float(best.sum()) - margin
        # The chains count known pairs as evidence, as far as a table lets any pair count.
        evidence -= float(self.scores.table(*self.scores.known).trace())
        presence[self.scores.known] = 1
        small, large = np.nonzero(presence)
        pairs = Candidates(small, large, presence[small, large], self.scores.sizes)
        return replace(Solution.decoded(self.scores, pairs, _SURE * pairs.score, evidence), margin=margin)

    def _advance(self, chain: _Chain, heat: _Heat, seed: tuple[int, int]) -> _Chain:
        process, trust = (self.process, 1e9) if self.process else (_PROCESS, _TRUST)
        table = self._table(chain.scores) - self.layout.log_density + _LEANING
        field = ChainModel(self.layout.small.z, self._neighbours, self.layout.large.z, table, process, trust)
        cooling = np.geomspace(chain.warmth * heat.noise, _PROCESS.noise / 2, heat.cooling)
        sampled = run_chain(
            field, chain.labels, np.append(cooling, np.zeros(heat.cold)), np.random.default_rng(seed)
        )
        presence = sampled.presence
        # The evidence for a chain's whole basin is its mean log posterior plus its entropy.
        evidence = sampled.log_posterior + _entropy(presence) + np.log(pose_density(np.array(sampled.pose)))
        small, large = np.nonzero(presence)
        scores = chain.scores.refit(small, large, presence[small, large], _ATTRIBUTE_TRUST)
        return _Chain(scores, sampled.labels, 1.0, presence, float(np.nan_to_num(evidence, nan=-1e9)))

    def _from_patch(self, found: PatchMatch) -> _Chain:
        labels = np.full(self.scores.sizes[0], -1)
        labels[found.small] = found.large
        scores = self._vague.refit(found.small, found.large, np.ones(len(found.small)), _ATTRIBUTE_TRUST)
        return _Chain(scores, labels, warmth=1 / 3)

    def _overlaid(self, turn: complex, shift: complex) -> _Chain:
        """The labels of least squared distance when the graphs share spacing and, nearly, centre."""
        apart = (self.layout.small.z * turn + shift)[:, None] - self.layout.large.z
        gain = (self._table(self._vague) / 2 - np.abs(apart) ** 2).ravel()
        small, large = np.indices(apart.shape).reshape(2, -1)
        chosen = assign(
            Candidates(small, large, 1 + gain - gain.min(where=gain > -np.inf, initial=0), apart.shape)
        )
        return _Chain(self._vague, np.append(large, -1)[chosen])

    def _table(self, scores: Scores) -> Floats:
        return scores.table(*map(np.arange, scores.sizes))

    @cached_property
    def _vague(self) -> Scores:
        return self.scores.widened(np.inf)

    @cached_property
    def _neighbours(self) -> Ints:
        around = self.layout.small.around(self.layout.small.z, _NEIGHBOURS + 1)
        # Among coincident nodes, a node need not be the first of its own neighbours.
        others_first = np.argsort(around == np.arange(len(around))[:, None], kind="stable")
        return np.take_along_axis(around, others_first[:, :-1], axis=1)


def _entropy(presence: Floats) -> float:
    """As if each node were in doubt on its own."""
    return float(entr(presence).sum() + entr(np.maximum(1 - presence.sum(axis=1), 0)).sum())
