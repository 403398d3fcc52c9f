import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from superclique.engine.assignment import Candidates, assign, marginals


def from_table(table):
    """Candidates from a dense table of scores, with NaN where there is none."""
    table = np.asarray(table, float)
    data, model = np.nonzero(~np.isnan(table))
    return Candidates(data, model, table[data, model], table.shape)


def random_table(rng, shape, density, whole=False):
    table = rng.normal(1, 3, shape)
    return np.where(rng.random(shape) < density, table.round() if whole else table, np.nan)


def matchings(candidates, start=0, taken=()):
    """Every one-to-one matching, as a tuple of candidate indices."""
    yield taken
    for k in range(start, len(candidates)):
        if all(
            candidates.data[k] != candidates.data[t] and candidates.model[k] != candidates.model[t]
            for t in taken
        ):
            yield from matchings(candidates, k + 1, (*taken, k))


def exact_marginals(candidates):
    weight, total = np.zeros(len(candidates)), 0
    for matching in map(list, matchings(candidates)):
        total += (share := np.exp(candidates.score[matching].sum()))
        weight[matching] += share
    return weight / total


def total_score(candidates):
    chosen = assign(candidates)
    taken = chosen[chosen >= 0]
    assert candidates.data[taken].tolist() == np.flatnonzero(chosen >= 0).tolist()
    assert len(set(candidates.model[taken])) == len(taken)
    return candidates.score[taken].sum()


@given(st.integers(0, 2**32), st.integers(0, 5), st.integers(0, 5), st.booleans())
def test_assignment_equals_brute_force(seed, rows, columns, ties):
    candidates = from_table(random_table(np.random.default_rng(seed), (rows, columns), 0.7, ties))
    best = max(candidates.score[list(matching)].sum() for matching in matchings(candidates))
    assert total_score(candidates) == pytest.approx(best)


@pytest.mark.parametrize("density", [0.01, 0.05, 1])
@pytest.mark.parametrize("shape", [(200, 200), (90, 250), (250, 90)])
@pytest.mark.parametrize("bonus", [0, 40])
def test_assignment_equals_scipy_on_large_tables(shape, density, bonus):
    table = bonus + random_table(np.random.default_rng(1), shape, density)
    gain = np.fmax(table, 0)
    assert total_score(from_table(table)) == pytest.approx(gain[linear_sum_assignment(-gain)].sum())


def test_two_nodes_with_the_same_single_candidate_give_one_match():
    assert assign(from_table([[2], [3]])).tolist() == [-1, 1]
    assert sorted(assign(from_table([[2], [2]])) >= 0) == [False, True]
    assert assign(from_table([[0], [1]])).tolist() == [-1, 1]


def test_a_pair_no_better_than_a_miss_and_a_false_alarm_is_not_taken():
    assert assign(from_table([[0, -1], [-np.inf, np.nan]])).tolist() == [-1, -1]


@given(st.integers(0, 2**32))
def test_marginals_are_exact_without_loops(seed):
    chain = np.eye(8) + np.eye(8, k=1) > 0
    candidates = from_table(np.where(chain, np.random.default_rng(seed).normal(1, 3, (8, 8)), np.nan))
    assert marginals(candidates) == pytest.approx(exact_marginals(candidates), abs=2e-3)


@given(st.integers(0, 2**32))
def test_marginals_are_exact_in_small_groups_with_loops(seed):
    candidates = from_table(4 + random_table(np.random.default_rng(seed), (5, 6), 0.45))
    assert marginals(candidates) == pytest.approx(exact_marginals(candidates), abs=2e-3)


def test_a_near_tie_between_two_ways_round_stays_a_near_tie():
    table = [[20, 20], [20, 20 + np.log(1.5)]]
    assert marginals(from_table(table)) == pytest.approx([0.6, 0.4, 0.4, 0.6])


@given(st.integers(0, 2**32))
def test_no_node_has_more_than_all_of_the_probability(seed):
    candidates = from_table(10 + random_table(np.random.default_rng(seed), (30, 25), 0.3))
    probability = marginals(candidates)
    for nodes in (candidates.data, candidates.model):
        assert np.bincount(nodes, probability).max() <= 1 + 1e-9


def test_marginals_survive_huge_scores():
    assert marginals(from_table([[400], [400 + np.log(3)]])) == pytest.approx([0.25, 0.75])
    assert marginals(from_table([[5000, -np.inf]])) == pytest.approx([1, 0])


def test_no_candidates():
    candidates = Candidates([], [], [], (3, 0))
    assert assign(candidates).tolist() == [-1, -1, -1]
    assert marginals(candidates).shape == (0,)
