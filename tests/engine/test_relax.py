from dataclasses import dataclass, replace

import numpy as np
import pytest

from superclique.engine.assignment import Candidates, marginals
from superclique.engine.discrete import discrete_rounds, objective
from superclique.engine.grouping import DelaunayGrouping, graph_of
from superclique.engine.problem import METHODS, Problem
from superclique.engine.relax import Settings, relax
from superclique.errors import InputError


@dataclass
class Given:
    pairs: Candidates

    def candidates(self, motion):
        return self.pairs


def log_density(data, model, noise):
    return -np.log(2 * np.pi * noise**2) - ((data[:, None] - model) ** 2).sum(axis=2) / (2 * noise**2)


def likely(score):
    rows, columns = np.nonzero(score > -5)
    return Candidates(rows, columns, score[rows, columns], score.shape)


def scene(seed, size=30):
    """The paper's proportions, and a weak attribute. The first `true` data nodes have their own numbers."""
    rng, true, extra, unit = np.random.default_rng(seed), size * 23 // 30, size * 72 // 30, np.sqrt(30 / size)
    xy, look = rng.random((2, size, 2))
    seen_xy, seen_look = (
        np.concatenate([values[:true] + rng.normal(0, noise * unit, (true, 2)), rng.random((extra, 2))])
        for values, noise in ((xy, 0.01), (look, 0.035))
    )
    score = np.log(true / (size - true) / extra) + log_density(seen_look, look, 0.035 * unit)
    return (Given(likely(score)), DelaunayGrouping(seen_xy), DelaunayGrouping(xy)), true


def f1(labels, true):
    return 2 * np.sum(labels[:true] == np.arange(true)) / (true + np.sum(labels >= 0))


def test_integrated_grouping_beats_both_sequential_methods():
    scenes = [scene(seed) for seed in range(20)]
    score = {
        method: np.mean(
            [f1(relax(*given, settings=Settings(method=method)).labels, true) for given, true in scenes]
        )
        for method in ("unary", "fixed", "sequential", "integrated")
    }
    assert score["integrated"] > max(score["fixed"], score["sequential"]) + 0.08
    assert score["fixed"] > score["unary"] + 0.05


def test_a_deleted_node_can_come_back():
    given, true = scene(1, size=120)
    result = relax(*given)
    back = np.concatenate([step.reinstated for step in result.history])
    assert np.any((back < true) & (result.labels[back] == back))


@pytest.mark.parametrize("method", METHODS)
def test_the_history_replays_to_the_result(method):
    result = relax(*scene(2)[0], settings=Settings(method=method))
    kept, labels = np.ones(95, bool), np.full(95, -1)
    for step in result.history:
        assert kept[step.deleted].all() and not kept[step.reinstated].any()
        kept[step.deleted], kept[step.reinstated], labels[step.relabelled] = False, True, step.labels
    assert np.array_equal(kept, result.kept_data) and np.array_equal(labels, result.labels)
    assert kept[graph_of(result.groupings[0], result.kept_data)[0]].all()


@pytest.mark.parametrize("method", ["fixed", "integrated"])
@pytest.mark.parametrize("seed", range(4))
def test_the_discrete_stage_never_lowers_the_objective(method, seed):
    (unary, data, model), _ = scene(seed, size=150)
    early = relax(unary, data, model, settings=Settings(method=method, rounds=1))
    problem = Problem(unary, data, model, Settings(method=method))
    states = list(discrete_rounds(problem, replace(early, probability=marginals(unary.pairs))))
    from_scratch = [objective(problem, state) for state in states]
    assert [state.objective for state in states] == pytest.approx(from_scratch)
    assert len(states) > 2 and (np.diff(from_scratch) > 0).all()


def test_no_time_returns_the_unary_assignment():
    given, _ = scene(0)
    hurried, unary = (
        relax(*given, settings=Settings(time_limit=0)),
        relax(*given, settings=Settings(method="unary")),
    )
    assert np.array_equal(hurried.labels, unary.labels)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 3), (3, 4)])
def test_without_candidates_all_is_clutter(method, shape):
    groupings = [DelaunayGrouping(np.random.default_rng(0).random((size, 2))) for size in shape]
    result = relax(Given(Candidates([], [], [], shape)), *groupings, settings=Settings(method=method))
    assert result.clutter.tolist() == list(range(shape[0]))


@pytest.mark.parametrize(
    "option", [{"method": "best"}, {"error": 1.0}, {"weight": -1}, {"time_limit": np.nan}]
)
def test_bad_settings_are_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        Settings(**option)
