from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from superclique.engine.packing import Vacancies, overlapping, pack_greedily, packing_of
from superclique.engine.sites import Sites

seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=25, deadline=None, derandomize=True)


def claims(rng, labels=7):
    """Each label claims a part of line 0 or 1, and the first also one of line 2 with the second."""
    label, line = np.r_[np.arange(labels), 0, 1], np.r_[0, 1, rng.integers(2, size=labels - 2), 2, 2]
    return label, line, np.sort(rng.random((len(label), 2)), axis=1)


def clash(a, b, line, spans):
    return line[a] == line[b] and spans[a, 0] < spans[b, 1] and spans[b, 0] < spans[a, 1]


def allowed(chosen, label, line, spans):
    return not any(clash(a, b, line, spans) for a, b in combinations(np.flatnonzero(chosen[label]), 2))


@quick
@given(seeds)
def test_probabilities_are_those_of_all_sets_of_labels_that_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    label, line, spans = claims(rng)
    score = rng.normal(0, 2, 7)
    sets = np.array([s for s in product([False, True], repeat=7) if allowed(np.array(s), label, line, spans)])
    weight = np.exp(sets @ score)
    vacancies = Vacancies.of(packing_of(label, line, spans, 7)).propagated(score, 20)
    assert expit(score + vacancies.by_label) == pytest.approx(weight @ sets / weight.sum(), abs=5e-3)


@quick
@given(seeds)
def test_greedy_packing_is_allowed_and_leaves_no_room(seed):
    rng = np.random.default_rng(seed)
    label, line, spans = claims(rng)
    chosen = pack_greedily(packing_of(label, line, spans, 7), rng.permutation(7))
    assert allowed(chosen, label, line, spans)
    assert not any(allowed(chosen | (np.arange(7) == k), label, line, spans) for k in np.flatnonzero(~chosen))


@quick
@given(seeds)
def test_the_claims_on_a_span_are_counted(seed):
    rng = np.random.default_rng(seed)
    label, line, spans = claims(rng)
    probability, rows = rng.random(7), range(len(label))
    expected = [sum(probability[label[b]] for b in rows if clash(a, b, line, spans)) for a in rows]
    assert overlapping(packing_of(label, line, spans, 7), probability, line, spans) == pytest.approx(expected)


@quick
@given(seeds)
def test_a_junction_s_support_is_the_hamming_prior_averaged_over_its_other_arms(seed):
    """Three arms, each of which puts the junction at one of two sites, or has no label."""
    belief, error, agreement = np.random.default_rng(seed).dirichlet(np.ones(3), 3), 0.1, np.array([4.0, 2.0])
    arm, site = np.divmod(np.arange(6), 2)
    sites = Sites.of(np.arange(6), 0 * arm, arm, site, np.ones(6), agreement=lambda _, at: agreement[at])
    support, _ = sites.support(belief[:, :2].ravel(), np.zeros(6), error)

    for own, at, found in zip(arm, site, support, strict=True):
        others = np.delete(belief, own, axis=0)
        factor = np.where(np.arange(3) == at, agreement[at], [1.5 * error, 1.5 * error, 1])
        expected = sum(others[0, a] * others[1, b] * factor[a] * factor[b] for a, b in np.ndindex(3, 3))
        assert np.exp(found) == pytest.approx(expected)
