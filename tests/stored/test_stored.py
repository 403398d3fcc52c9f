"""What release 0.1.0 stored still opens, and a damaged copy gets one clear message.

The files in `version_1` were written by commit bc7c6e0. Only their folder was renamed, to /survey.
"""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas
import pytest

from superclique import Catalogue, Transform, clutter_experiment
from superclique.errors import InputError, UnreadableError
from superclique.report.update import update_map

STORED = Path(__file__).with_name("version_1")
EXPECTED = json.loads((STORED / "expected.json").read_text())
LABELS = ["lorry", "tank", "tractor"]
SETS = list(np.random.default_rng(0).uniform(-20, 20, (3, 12, 2)))


def chips():
    rng = np.random.default_rng(0)
    made = rng.rayleigh(1, (3, 32, 32))
    for chip in made:
        chip[tuple(rng.integers(10, 22, (2, 8)))] += 20
    return list(made)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_transform_moves_points_as_it_did(name):
    transform, points = Transform.load(STORED / name), EXPECTED[name]
    np.testing.assert_allclose(transform.to_map(points["data"]), points["map"], rtol=1e-11)
    np.testing.assert_allclose(transform.to_data(points["map"]), points["data"], rtol=0, atol=1e-3)


@pytest.mark.parametrize(("name", "queries"), [("points.npz", SETS), ("chips.npz", chips())])
def test_a_catalogue_knows_its_targets(name, queries):
    found = Catalogue.load(STORED / name).classify(queries)
    assert (found.labels.tolist(), found.poses.tolist()) == (LABELS, [0, 10, 20])


def test_a_sweep_goes_on_from_its_journal(tmp_path):
    journal = Path(shutil.copy(STORED / "unfinished.jsonl", tmp_path))
    done = [json.loads(line)["unary"]["seconds"] for line in journal.read_text().splitlines()[1:]]
    clutter_experiment(tmp_path, values=[0.2], trials=3, methods=["unary"])
    seconds = pandas.read_csv(tmp_path / "trials.csv")["seconds"]
    assert len(seconds) == 3
    np.testing.assert_allclose(seconds[:2], done, atol=1e-4)


def test_an_update_from_a_summary_without_losses_asks_for_a_new_match(tmp_path):
    with pytest.raises(InputError, match=r"earlier release.*Match again"):
        update_map(STORED, tmp_path / "next.gpkg")


def spoilt(value):
    """Copies of a JSON value, each with one part missing or wrong."""
    yield from (None, "EPSG:3263x", [], [[0, 0, 0], [0, 0, 0]], float("nan"), 10**400)
    if isinstance(value, dict):
        for key, part in value.items():
            yield {name: value[name] for name in value if name != key}
            yield from (value | {key: each} for each in spoilt(part))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_damaged_transform_is_refused_or_works(tmp_path, name):
    refused = 0
    for saved in spoilt(json.loads((STORED / name).read_text())):
        (tmp_path / name).write_text(json.dumps(saved))
        try:
            transform = Transform.load(tmp_path / name)
        except UnreadableError as error:
            assert name in str(error) and "Error" not in str(error)
            refused += 1
        else:  # as where a CRS became null
            assert transform.to_data(transform.to_map(EXPECTED[name]["data"])).shape == (2, 2)
    assert refused > 150


@pytest.mark.parametrize(("name", "queries"), [("points.npz", SETS), ("chips.npz", chips())])
def test_a_catalogue_with_a_changed_byte_is_refused_or_whole(tmp_path, name, queries):
    whole, rng = (STORED / name).read_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(whole), size=60):
        (tmp_path / name).write_bytes(whole[:place] + bytes([whole[place] ^ 0x21]) + whole[place + 1 :])
        with suppress(InputError):
            assert Catalogue.load(tmp_path / name).classify(queries).labels.tolist() == LABELS


def test_a_damaged_cache_of_compiled_code_mends_itself(tmp_path):
    (tmp_path / "twice.py").write_text(
        "from superclique.compute import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )
    script = """
import importlib, pathlib, twice
for pattern in ("*.nbi", "*.nbc", "nothing", "nothing"):
    kernel = importlib.reload(twice).twice
    print(kernel(21), len(kernel.stats.cache_hits))
    for path in pathlib.Path(kernel.stats.cache_path).glob(pattern):
        path.write_bytes(path.read_bytes()[:40])
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.splitlines() == ["42 0", "42 0", "42 0", "42 1"], run.stderr
