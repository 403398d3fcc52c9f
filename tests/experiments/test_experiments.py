import json
import linecache
import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy import stats

from superclique import (
    InputError,
    OutputError,
    clutter_experiment,
    grouping_experiment,
    translation_experiment,
)
from superclique.cli import main
from superclique.cli.experiment import _load, _matchers
from superclique.experiments.methods import METHODS, Trial, measure, run_trial
from superclique.experiments.targets import mstar_targets

SMALL = {"values": [0.2, 0.6], "trials": 3, "methods": ["unary", "integrated"]}


def run(*words):
    return CliRunner().invoke(main, ["experiment", *map(str, words), "-q"])


def untimed(folder):
    return pd.read_csv(folder / "trials.csv").drop(columns="seconds")


def test_the_measures():
    figures = measure(np.array([[0, 0], [1, 2], [3, 5]]), np.array([[0, 0], [1, 1], [2, 3], [3, 4]]), 6)
    assert figures == pytest.approx({"precision": 1 / 3, "recall": 1 / 4, "f1": 2 / 7, "clutter_deleted": 1})


def test_a_sweep_of_lines_shows_what_the_relations_add_on_a_rough_map(tmp_path):
    options = {"scene": "lines", "parameter": "roughness", "values": [0.2], "trials": 2}
    sweep = clutter_experiment(tmp_path, matchers={"none": lambda data, model: []}, **options)
    f1 = sweep.summary.set_index("method")["f1"]
    assert f1["none"] == 0 < f1["unary"] < f1["fixed"] < f1["integrated"]


def test_integrated_grouping_beats_both_sequential_methods_by_more_than_the_bands(tmp_path):
    methods = ["nearest", "fixed", "sequential", "integrated"]
    sweep = clutter_experiment(tmp_path, values=[72 / 95], methods=methods)
    summary = sweep.summary.set_index("method")
    low, high = summary["f1"] - summary["f1_band"], summary["f1"] + summary["f1_band"]
    assert low["integrated"] > max(high["fixed"], high["sequential"])
    assert 23 * summary["recall"]["nearest"] == pytest.approx(20, abs=1)

    f1 = sweep.trials.query("method == 'fixed'")["f1"]
    assert (low["fixed"], high["fixed"]) == pytest.approx(stats.t.interval(0.95, 29, f1.mean(), f1.sem()))
    assert {path.name for path in tmp_path.iterdir()} == {
        "trials.csv",
        "summary.csv",
        "curves.png",
        "settings.json",
    }


@pytest.mark.parametrize("damage", [{"missed": 1}, {"attributes": 0}, {"attribute_noise": 0, "clutter": 0}])
def test_every_method_runs_at_the_ends_of_the_ranges(damage):
    outcome = run_trial(Trial(8, 0, damage, METHODS, {}))
    assert list(outcome) == list(METHODS)
    if "clutter" in damage:
        assert outcome["unary"]["f1"] == outcome["full"]["f1"] == 1


def test_an_interrupted_sweep_goes_on_where_it_stopped(tmp_path):
    calls = []

    def identity(data, model):
        calls.append(len(data))
        if len(calls) == 5:
            raise KeyboardInterrupt
        return {node: node for node in model if node in data}

    def sweep(folder, **change):
        with ThreadPoolExecutor(1) as executor:
            clutter_experiment(folder, matchers={"identity": identity}, executor=executor, **SMALL | change)

    with pytest.raises(KeyboardInterrupt):
        sweep(tmp_path / "a")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["unfinished.jsonl"]
    with (tmp_path / "a" / "unfinished.jsonl").open("a") as journal:
        journal.write('{"unary": {"sec')
    with pytest.raises(OutputError, match="other settings"):
        sweep(tmp_path / "a", seed=1)

    before = len(calls)
    sweep(tmp_path / "a")
    assert len(calls) - before == 2
    sweep(tmp_path / "b")
    pd.testing.assert_frame_equal(untimed(tmp_path / "a"), untimed(tmp_path / "b"))
    with pytest.raises(OutputError, match="exists"):
        sweep(tmp_path / "a")


@pytest.mark.parametrize("from_shell", [False, True])
def test_a_sweep_does_not_go_on_with_a_matcher_that_was_edited(tmp_path, from_shell):
    def sweep(body, **more):
        (path := tmp_path / "mine.py").write_text(f"def mine(data, model):\n    {body}\n")
        linecache.clearcache()  # as a new process would find both
        _load.cache_clear()
        mine = _matchers([f"{path}:mine"]) if from_shell else {"mine": runpy.run_path(str(path))["mine"]}
        clutter_experiment(tmp_path / "out", matchers=mine, **SMALL | more)

    with pytest.raises(ZeroDivisionError):
        sweep("1 / 0")
    with pytest.raises(OutputError, match="other settings"):
        sweep("1 / 0", seed=5)
    with pytest.raises(KeyError):  # no trial is finished, so the matcher may still change
        sweep("{}[0]")
    journal = tmp_path / "out" / "unfinished.jsonl"
    journal.write_text(journal.read_text() + "{}\n")  # a finished trial
    with pytest.raises(OutputError, match="edited matchers"):
        sweep("return {}")


def test_worker_processes_and_a_matcher_from_a_file_give_the_same_rows(tmp_path):
    (tmp_path / "mine.py").write_text("def first(data, model):\n    return {0: 0}\n")
    words = [
        "--values",
        "0.2,0.6",
        "--trials",
        3,
        "--method",
        "unary",
        "--method",
        "integrated",
        "--workers",
        2,
    ]
    assert (
        run("clutter", "-o", tmp_path / "a", *words, "--matcher", f"{tmp_path}/mine.py:first").exit_code == 0
    )
    clutter_experiment(tmp_path / "b", matchers={"first": lambda data, model: {0: 0}}, **SMALL)
    pd.testing.assert_frame_equal(untimed(tmp_path / "a"), untimed(tmp_path / "b"))
    assert len(untimed(tmp_path / "a")) == 2 * 3 * 3


def test_a_matcher_that_answers_with_other_nodes_is_named(tmp_path):
    with pytest.raises(InputError, match="'odd' must return"):
        clutter_experiment(tmp_path, matchers={"odd": lambda data, model: {0: 99}}, **SMALL)


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("clutter --values 0.5,1.5", 1, "clutter must be a number from 0 to 0.999"),
        ("clutter --values a", 2, "not a valid float"),
        ("clutter --parameter colour", 1, "no damage parameter"),
        ("clutter --set noise=-1", 1, "noise must be"),
        ("clutter --set clutter=0.1", 1, "swept"),
        ("clutter --size 5000", 1, "pairs of nodes"),
        ("clutter --method best", 1, "methods must be"),
        ("clutter --matcher absent.py:match", 1, "no file"),
        ("grouping --trials 1", 2, "--trials"),
        ("translation --shifts 1,nan", 1, "shift must be"),
        ("translation --mstar absent", 1, "not a folder"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_work(tmp_path, line, status, cause):
    refused = run(*line.split(), "-o", tmp_path / "out")
    assert (refused.exit_code, cause in refused.output) == (status, True), refused.output
    assert not (tmp_path / "out").exists()


def test_the_hedge_experiment_has_the_papers_counts_and_does_at_least_as_well(tmp_path):
    counts = grouping_experiment(tmp_path, trials=20)
    mean = counts.table.set_index("count")["mean"]
    assert mean[["segments", "map lines", "with a partner"]].tolist() == [95, 30, 23]
    assert mean["right at the start"] == pytest.approx(20, abs=1)
    assert mean["right at the end"] >= 19
    assert mean["clutter left"] <= 17
    assert mean[["right at the end", "clutter left", "deleted"]].sum() == pytest.approx(95)
    assert "not available" in str(counts)
    assert "not available" in json.loads((tmp_path / "settings.json").read_text())["note"]
    with Image.open(tmp_path / "rounds.gif") as animation:
        assert animation.n_frames > 4


def test_the_translation_experiment_shows_the_papers_ordering(tmp_path, monkeypatch):
    monkeypatch.setattr("superclique.experiments.targets._QUERIES", 150)
    table = translation_experiment(tmp_path, shifts=[0, 4]).table
    still, moved = (table[table["shift"] == s].set_index(["classifier", "start"])["correct"] for s in (0, 4))
    assert still["no translation", "none"] > still["maximum likelihood", "global"]
    assert moved["no translation", "none"] < moved["Bayes", "zero"] < moved["Bayes", "global"]
    assert moved["maximum likelihood", "global"] == pytest.approx(
        still["maximum likelihood", "global"], abs=0.03
    )


def test_mstar_is_read_from_archives(tmp_path):
    chips = np.random.default_rng(0).random((14, 100, 90))
    np.savez(tmp_path / "15deg.npz", magnitude=chips, label=np.arange(14) % 2)
    with pytest.raises(InputError, match="17deg"):
        mstar_targets(tmp_path)
    np.savez(tmp_path / "17deg.npz", magnitude=chips[[8, 3]], label=[0, 1])
    targets = mstar_targets(tmp_path)
    assert targets.shortlists.shape == (2, 10)
    assert (targets.shortlists[0, 0], targets.shortlists[1, 5]) == (8, 3)
    assert (targets.queries[1] == targets.catalogue[3]).all()


def test_mstar_is_read_from_phoenix_files(real_data):
    targets = mstar_targets(real_data / "mstar/phoenix")
    assert (targets.catalogue_labels.tolist(), len(targets.queries)) == (["slicey"], 5)
