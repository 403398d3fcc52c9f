"""Whether a match is to be believed, and the words for it."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

from scipy.special import expit

# A match has even odds of being real at this many nats: its parameters were fitted to it, which flatters it.
_FITTED = 3.0
# Without fitting it has them at this many, for the labellings that the search did not meet: measured on
# related and unrelated graphs of 10 to 14 nodes. It is "matched" at the customary odds of 19 to 1.
_UNSEEN, _SURE = 1.0, 0.95
# Where graphs are unrelated, the best match leads the best without its pairs by a share of its fit: at most
# about the first of these, give or take the second, and the third over the root of the fit. Measured on
# random, scale-free, small-world, geometric, clustered and bipartite graphs and trees of 25 to 500 nodes.
_CHANCE_LEAD, _SCATTER, _SMALL_SCATTER = 0.05, 0.02, 0.6
# A lead of this many such deviations has even odds, and each one more adds this many nats.
_EVEN, _NATS = 2.5, 2.5
# By position, a match has even odds if it leads its rival by this many nats and that share of the rival's,
# give or take a sixth of it. Measured on unrelated uniform, Gaussian and clumped sets of 12 to 300 points.
_LEAD, _RELATIVE_LEAD, _LEAD_SCATTER = 12.0, 0.2, 1 / 6
# A rival with this many nats for each pair is a real likeness too, as of a symmetric shape.
_ALIKE = 1.5
# A match with less may only have laid clumps on clumps, and must lead by this share instead.
_LEAD_IF_BLURRED = 1.0


@dataclass(frozen=True)
class Verdict:
    """`trust` is the probability that the search went right, by which every pair's is multiplied."""

    word: Literal["matched", "ambiguous", "failed"]
    reason: str
    trust: float


def by_evidence(evidence: float, doubt: float = 1.0) -> Verdict:
    """For a log Bayes factor against unrelated graphs. `doubt` is what other tests leave of the trust."""
    trust = float(expit(evidence - _FITTED)) * doubt
    if trust > 0.5:
        return Verdict("matched", f"The pairs have {evidence:,.0f} nats of evidence against chance.", trust)
    return Verdict("failed", "The best pairs are no better than those that chance gives.", trust)


def by_odds(evidence: float) -> Verdict:
    """For a log Bayes factor to which nothing was fitted, of graphs too small for a rival to say more."""
    trust = float(expit(evidence - _UNSEEN))
    if trust > _SURE:
        return Verdict("matched", f"The pairs have {evidence:,.0f} nats of evidence against chance.", trust)
    if trust > 0.5:
        return Verdict("ambiguous", "The graphs agree, but so few nodes may do so by chance.", trust)
    return Verdict("failed", "The best pairs are no better than those that chance gives.", trust)


def by_rival(evidence: float, lead: float, fit: float, alike: bool) -> Verdict:
    """Chance is measured by a second search that may use none of the match's pairs, which `lead` it in nats.

    That rival meets the same hubs, cliques and communities, so it scores as well as the match unless the
    match is a real one. `fit` is the match's log likelihood ratio, and `alike` says that the rival too is
    nearly a copy.
    """
    fit = max(fit, 1.0)
    deviations = (lead / fit - _CHANCE_LEAD) / (_SCATTER + _SMALL_SCATTER / sqrt(fit))
    ahead, alone = float(expit(_NATS * (deviations - _EVEN))), by_evidence(evidence)
    if alone.word == "failed":
        return by_evidence(evidence, ahead)
    if alike and ahead <= 0.5:
        return Verdict(
            "ambiguous", "The graphs agree, but nearly as well under quite other pairs.", alone.trust / 2
        )
    if alone.trust * ahead <= 0.5:
        return Verdict(
            "failed", "Quite other pairs fit about as well, as in unrelated graphs.", alone.trust * ahead
        )
    reason = (
        f"The pairs lead the best match without any of them by {lead:,.0f} nats, far more than by chance."
    )
    return Verdict("matched", reason, alone.trust * ahead)


def by_contest(evidence: float, rival: float, pairs: int) -> Verdict:
    """Chance is measured by the searches that ended elsewhere, the best of which has the evidence `rival`.

    Any two clumped or ring-shaped sets fit each other somehow, and so do all those searches.
    """
    chance = max(rival, 0.0)
    needed = _LEAD + (_RELATIVE_LEAD if evidence > _ALIKE * pairs else _LEAD_IF_BLURRED) * chance
    ahead = float(expit(((evidence - chance) / needed - 1) / _LEAD_SCATTER))
    alone = by_evidence(evidence)
    if ahead > 0.5 or alone.word == "failed":
        return by_evidence(evidence, ahead)
    if rival > _ALIKE * pairs:
        return Verdict("ambiguous", "The shapes agree, but nearly as well in another pose.", max(ahead, 0.25))
    return Verdict(
        "failed", "Quite other pairs fit about as well, as in unrelated sets.", alone.trust * ahead
    )
