"""The dictionary prior against dictionaries that are written out."""

from itertools import combinations, permutations, product
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from superclique.engine.grouping import Supercliques
from superclique.engine.kinds import ArcFeature, kind_odds
from superclique.engine.support import Beliefs, Pairs, Prior

degrees, errors, seeds = st.integers(0, 5), st.floats(0.05, 0.45), st.integers(0, 2**16)


def star(degree, size, kinds=None):
    """Node 0 with the neighbours 1, 2, ... in that order."""
    kind = np.zeros((degree, 0), int) if kinds is None else np.reshape(kinds, (degree, 1))
    return Supercliques.of(np.zeros(degree, int), np.arange(1, degree + 1), kind, size)


def ratio_of(prior, data, model, beliefs):
    centre = Pairs(np.zeros(1, int), np.zeros(1, int), np.zeros(1))
    return np.exp(prior.support(centre, data, model, beliefs).log_ratio[0])


def mappings(k, l, h, ordered):  # noqa: E741 (the degrees' names in the formula)
    """Every way to pair h of k data neighbours with h of l model neighbours."""
    for rows, columns in product(combinations(range(k), h), combinations(range(l), h)):
        orders = [columns[turn:] + columns[:turn] for turn in range(max(h, 1))]
        yield from ((rows, order) for order in (orders if ordered else permutations(columns)))


def enumerated(ratio, error, ordered):
    slots, total = min(ratio.shape), 0.0
    for h in range(slots + 1):
        entries = [np.prod(ratio[rows, columns]) for rows, columns in mappings(*ratio.shape, h, ordered)]
        total += comb(slots, h) * (1 - error) ** h * error ** (slots - h) * np.mean(entries)
    return total


@given(degrees, degrees, errors, seeds)
def test_unordered_sum_is_the_papers_sum_over_hamming_distances(k, l, error, seed):  # noqa: E741
    labels = np.append(0, 1 + np.random.default_rng(seed).permutation(8)[:k])
    if k <= l:
        right = [np.sum(labels[1:] == entry) for entry in permutations(range(1, l + 1), k)]
    else:
        right = [
            np.sum(labels[list(slots)] == np.arange(1, l + 1)) for slots in permutations(range(1, k + 1), l)
        ]
    hamming = min(k, l) - np.array(right)
    printed = (1 - error) ** min(k, l) * np.mean(np.exp(-np.log((1 - error) / error) * hamming))

    prior = Prior((), False, kind_odds(()), error, chance=(1 - error) / (1 - 2 * error))
    assert ratio_of(prior, star(k, k + 1), star(l, 9), Beliefs.hard(labels)) == pytest.approx(printed)


@given(degrees, degrees, errors, seeds)
def test_ring_sum_of_soft_labels_equals_the_enumerated_dictionary(k, l, error, seed):  # noqa: E741
    rng = np.random.default_rng(seed)
    belief = rng.uniform(0.05, 0.2, (k, l)) * (rng.random((k, l)) < 0.6)
    rows, columns = np.nonzero(belief)
    beliefs = Beliefs(np.searchsorted(rows + 1, np.arange(k + 2)), columns + 1, belief[rows, columns])
    prior = Prior((), True, kind_odds(()), error, chance=0.02)
    found = ratio_of(prior, star(k, k + 1), star(l, l + 1), beliefs)
    assert found == pytest.approx(enumerated(belief / 0.02, error, ordered=True))


@pytest.mark.parametrize("ordered", [False, True])
def test_random_labels_have_a_ratio_of_one_on_average(ordered):
    assert enumerated(np.ones((4, 3)), 0.3, ordered) == pytest.approx(1)


def test_a_ring_may_turn_but_not_be_shuffled():
    prior = Prior((), True, kind_odds(()), 0.2, chance=0.01)
    same, turned, shuffled = (
        ratio_of(prior, star(5, 6), star(5, 6), Beliefs.hard(np.array([0, *ring])))
        for ring in ([1, 2, 3, 4, 5], [3, 4, 5, 1, 2], [1, 3, 5, 2, 4])
    )
    assert turned == pytest.approx(same)
    assert shuffled < same / 1000


def test_an_arc_of_the_wrong_kind_counts_against():
    guess = Prior.first_guess((ArcFeature(3),), ordered=True)
    prior = Prior(guess.features, True, guess.kinds, 0.2, chance=0.01)
    data, model = np.array([0, 1, 2, 2]), np.array([0, 1, 0, 2])
    found = ratio_of(prior, star(4, 5, data), star(4, 5, model), Beliefs.hard(np.arange(5)))
    assert found == pytest.approx(
        enumerated(np.diag(guess.kinds.paired[0, data, model]) / 0.01, 0.2, ordered=True)
    )
    assert found < ratio_of(prior, star(4, 5, data), star(4, 5, data), Beliefs.hard(np.arange(5))) / 3


def test_a_hub_does_not_overflow():
    prior = Prior((), False, kind_odds(()), 0.1, chance=1e-6)
    centre = Pairs(np.zeros(1, int), np.zeros(1, int), np.zeros(1))
    support = prior.support(centre, star(2000, 2001), star(2000, 2001), Beliefs.hard(np.arange(2001)))
    assert 1e4 < support.log_ratio[0] < 2000 * np.log(1e6)
    assert support.agreeing[0] == pytest.approx(2000, abs=0.1)
