import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from superclique import Catalogue, InputError, OutputError, match_points
from superclique.errors import UnreadableError

RNG = np.random.default_rng(0)
SETS = [RNG.uniform(0, 55, (size, 2)) for size in RNG.integers(20, 30, 40)]
LABELS = [f"class {h % 8}" for h in range(40)]


def observe(h, shift=0.0):
    rng = np.random.default_rng(h)
    found = SETS[h][2:] + rng.normal(0, 0.7, (len(SETS[h]) - 2, 2))
    return np.concatenate([found, rng.uniform(0, 55, (3, 2))]) + shift


@pytest.mark.parametrize(
    ("options", "shift"),
    [({"max_shift": 0}, (0, 0)), ({}, (300, -70)), ({"max_shift": 10}, (6, 5)), ({"shift_prior": 5}, (6, 5))],
)
def test_label_pose_shift_and_pairs(options, shift):
    catalogue = Catalogue(SETS, LABELS, noise=0.7, poses=9 * np.arange(40), **options)
    found = catalogue.classify([observe(h, shift) for h in range(12)])
    assert found.labels.tolist() == LABELS[:12]
    assert found.poses.tolist() == [9 * h for h in range(12)]
    assert np.abs(found.shifts - shift).max() < 0.7
    assert np.mean(np.concatenate([pairs[:, 1] - pairs[:, 0] == 2 for pairs in found.pairs])) > 0.9
    assert found.none.max() < 0.01


@pytest.mark.parametrize("options", [{"max_shift": 0}, {"shift_prior": 2}])
def test_the_posterior_is_bayes_rule_over_the_match_likelihoods(options):
    rng = np.random.default_rng(1)
    sets, query = [rng.uniform(0, 8, (size, 2)) for size in (3, 4, 5, 4)], rng.uniform(0, 8, (4, 2))
    detection = [rng.uniform(0.5, 0.9, len(points)) for points in sets]
    options, priors = options | {"noise": 1.5, "false_alarm_density": 0.01}, np.array([1, 2, 3, 4])
    found = Catalogue(sets, list("abab"), detection=detection, **options).classify([query], priors=priors)

    logs = [
        match_points(query, s, detection=d, **options).log_likelihood
        for s, d in zip(sets, detection, strict=True)
    ]
    expected = softmax(logs + np.log(priors))
    assert found.hypothesis_probability[0] == pytest.approx(expected)
    assert found.class_probability[0] == pytest.approx(expected.reshape(2, 2).sum(axis=0))
    assert found.match(0).log_likelihood == pytest.approx(logs[found.hypotheses[0]])


def test_classes_are_equally_likely_unless_priors_say_otherwise():
    catalogue = Catalogue([SETS[0]] * 4, list("aaab"), noise=0.7)
    for priors, expected in (
        (None, [0.5, 0.5]),
        ({"a": 1, "b": 3}, [0.25, 0.75]),
        ({"a": 0, "b": 1}, [0, 1]),
    ):
        assert catalogue.classify([observe(0)], priors=priors).class_probability[0] == pytest.approx(expected)


@pytest.mark.parametrize("max_shift", [0, None])
def test_a_stranger_is_none_of_these(max_shift):
    catalogue = Catalogue(SETS[:30], LABELS[:30], noise=0.7, max_shift=max_shift)
    assert catalogue.classify([observe(h) for h in range(30, 40)]).none.min() > 0.9


def test_no_queries_an_empty_query_and_an_empty_set():
    catalogue = Catalogue([[], *SETS[:2]], [0, 1, 2], noise=0.7)
    assert len(catalogue.classify([])) == 0
    assert catalogue.classify([[], observe(1)]).labels.tolist() == [0, 2]


def test_save_and_load(tmp_path):
    options = {"noise": [[0.5, 0.1], [0.1, 0.5]], "shift_prior": [3, np.inf], "false_alarm_density": 0.002}
    catalogue = Catalogue(SETS, LABELS, detection=np.linspace(0.6, 0.9, 40), poses=LABELS[::-1], **options)
    catalogue.save(path := tmp_path / "sets.catalogue")
    before, after = (c.classify([observe(3), observe(4)[:3]]) for c in (catalogue, Catalogue.load(path)))
    assert (before.hypothesis_probability == after.hypothesis_probability).all()
    assert before.poses.tolist() == after.poses.tolist()
    with pytest.raises(OutputError, match="exists"):
        catalogue.save(path)
    catalogue.save(path, overwrite=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "other"}, "not a catalogue"),
        ({"labels": np.array([{}] * 40)}, "pickle"),
        ({"labels": np.arange(3)}, "damaged"),
        ({"first": np.array(7)}, "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, change, cause):
    Catalogue(SETS, LABELS, noise=0.7).save(path := tmp_path / "sets.npz")
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | change)
    with pytest.raises(UnreadableError, match=cause):
        Catalogue.load(path)


def test_a_missing_or_cut_file_is_refused(tmp_path):
    with pytest.raises(UnreadableError, match="No such file"):
        Catalogue.load(path := tmp_path / "sets.npz")
    Catalogue(SETS, LABELS, noise=0.7).save(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UnreadableError, match="damaged"):
        Catalogue.load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"point_sets": [], "labels": []}, "at least one"),
        ({"labels": ["a"]}, "1 labels for 2"),
        ({"labels": ["a", 1]}, "all text or all numbers"),
        ({"labels": [1.0, np.nan]}, "NaN"),
        ({"point_sets": [SETS[0], np.zeros((4, 3))]}, "point set 1 has 3"),
        ({"detection": [0.5] * 3}, "each of 2 sets"),
        ({"noise": 0}, "noise"),
    ],
)
def test_a_bad_catalogue_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        Catalogue(**{"point_sets": SETS[:2], "labels": ["a", "b"], "noise": 1} | change)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"queries": SETS[0]}, "query 0 must have the shape"),
        ({"priors": {"a": 1}}, "every class"),
        ({"priors": [0, 0]}, "above 0"),
        ({"none_prior": 1}, "none_prior"),
        ({"evidence": "correlation"}, "chips"),
    ],
)
def test_a_bad_question_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        Catalogue(SETS[:2], ["a", "b"], noise=1).classify(**{"queries": SETS[:1]} | change)


@pytest.mark.parametrize("labels", [{"a", "b", "c"}, [2**70, 1, 2], [2**63 + 1, 2**63 + 2, -1]])
def test_labels_that_would_be_shuffled_or_merged_are_refused(labels):
    with pytest.raises(InputError, match="labels"):
        Catalogue(SETS[:3], labels, noise=1)


def test_a_stranger_with_the_same_clumps_is_not_believed():
    rng = np.random.default_rng(0)
    sets = np.repeat([[0, 0], [30, 0], [0, 40]], 10, axis=0) + rng.normal(0, 2, (21, 30, 2))
    found = Catalogue(sets[:20], range(20), noise=0.7).classify(
        [sets[3] + rng.normal(0, 0.7, (30, 2)), sets[20]]
    )
    assert found.verdicts.tolist() == ["matched", "failed"]
    assert found.labels[0] == 3 and found.probability[1] < 0.5


def test_a_saved_catalogue_knows_its_columns_names(tmp_path):
    tables = [
        pd.DataFrame(each, columns=["x", "y"]) for each in np.random.default_rng(0).uniform(0, 50, (3, 20, 2))
    ]
    Catalogue([tables[0], tables[1][["y", "x"]], tables[2]], list("abc"), noise=0.5).save(tmp_path / "c.npz")
    found = Catalogue.load(tmp_path / "c.npz").classify([tables[1], tables[2][["y", "x"]]])
    assert found.labels.tolist() == ["b", "c"] and found.probability.min() > 0.99
