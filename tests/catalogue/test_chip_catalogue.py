import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from superclique import Catalogue, InputError
from superclique.catalogue.correlation import Templates, reach
from superclique.cli import main
from superclique.io.chips import Chip

TARGETS = list(range(12))


@pytest.fixture(scope="module")
def catalogue(draw_chip):
    return Catalogue.from_chips([draw_chip(t, 0) for t in TARGETS], TARGETS, poses=[10 * t for t in TARGETS])


def test_correlation_equals_brute_force():
    rng = np.random.default_rng(0)
    images, margin = rng.random((3, 12, 12), np.float32), reach(12)
    query = rng.random((12 + 2 * margin,) * 2, np.float32)
    correlation, shifts = Templates(images).fine(query, np.arange(3))
    for image, value, shift in zip(images, correlation, shifts, strict=True):
        by_shift = {
            (x - margin, y - margin): np.corrcoef(image.ravel(), query[y : y + 12, x : x + 12].ravel())[0, 1]
            for x, y in np.ndindex(2 * margin + 1, 2 * margin + 1)
        }
        assert by_shift[tuple(shift)] == max(by_shift.values()) == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("evidence", ["both", "peaks", "correlation"])
def test_any_place_size_and_gain(catalogue, draw_chip, evidence):
    queries = [1e4 * draw_chip(t, 1, shift=(15, -9), shape=(70, 90)) for t in TARGETS]
    found = catalogue.classify(queries, evidence=evidence)
    assert found.labels.tolist() == TARGETS
    assert found.poses.tolist() == [10 * t for t in TARGETS]
    assert np.abs(found.shifts[:, :2] - [13 + 15, 3 - 9]).max() < 0.7


def test_pairs_join_the_same_scatterers(catalogue, draw_chip):
    found = catalogue.classify([draw_chip(5, 1, shift=(4, 0))])
    measured, model = found.pairs[0][:10].T
    gaps = found.points[0][measured, :2] - catalogue.point_sets[5][model, :2]
    assert np.abs(gaps - [4, 0]).max() < 1


def test_strangers_and_bare_speckle_are_none_of_these(catalogue, draw_chip):
    speckle = np.random.default_rng(0).rayleigh(size=(64, 64))
    assert catalogue.classify([draw_chip(t, 1) for t in TARGETS]).none.max() < 0.01
    assert np.median(catalogue.classify([draw_chip(t, 1) for t in range(50, 60)], none_prior=0.5).none) > 0.9
    assert catalogue.classify([speckle]).none[0] > 0.5


def test_a_class_without_prior_leaves_the_shortlist(draw_chip):
    catalogue = Catalogue.from_chips([draw_chip(t, 0) for t in range(3)], list("abc"), shortlist=1)
    assert catalogue.classify([draw_chip(0, 1)], priors={"a": 0, "b": 0, "c": 1}).labels.tolist() == ["c"]


def test_save_and_load(catalogue, draw_chip, tmp_path):
    catalogue.save(tmp_path / "chips.npz")
    before, after = (
        c.classify([draw_chip(50, 1)]) for c in (catalogue, Catalogue.load(tmp_path / "chips.npz"))
    )
    assert (before.hypothesis_probability == after.hypothesis_probability).all()


def test_a_chip_without_peaks_has_an_answer(catalogue):
    assert catalogue.classify([np.indices((64, 64)).sum(axis=0)]).none[0] > 0.5


@pytest.mark.parametrize(
    ("chip", "cause"),
    [
        (np.zeros((64, 64)), "chip 1 is blank"),
        (np.full((64, 64), np.nan), "NaN"),
        (-np.eye(64), "decibels"),
        (np.ones((64, 64, 3)), "shape"),
        (np.ones((30, 2)), "shape"),
        (np.ones((9, 3000)), "limit"),
        ("nowhere.png", "nowhere.png"),
    ],
)
def test_a_bad_chip_is_named(catalogue, draw_chip, chip, cause):
    with pytest.raises(InputError, match=cause):
        catalogue.classify([draw_chip(0, 0), chip])


def test_the_two_commands(draw_chip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1", "lorry", "tank"]
    for target, name in enumerate(names):
        (tmp_path / "known" / name).mkdir(parents=True)
        for seed, path in enumerate([f"known/{name}/a.png", f"known/{name}/b.JPG", f"new{target}.png"]):
            chip = draw_chip(target, seed)
            Image.fromarray(np.uint8(255 * chip / chip.max())).save(path)
    (tmp_path / "known" / "README.txt").write_text("not a chip")

    def run(line):
        return CliRunner().invoke(main, line.split())

    assert "6 chips of 3 classes" in run("catalogue known -o c.npz").output
    assert "lorry" in run("classify c.npz new1.png").output
    assert run("classify c.npz new0.png new2.png known/lorry -o found.csv").exit_code == 0
    assert pd.read_csv("found.csv")["label"].tolist() == ["'=1+1", "tank", "lorry", "lorry"]
    for line, cause in (
        ("catalogue known -o c.npz", "--overwrite"),
        ("catalogue absent -o d.npz", "not a folder"),
        ("classify new0.png new0.png", "not a catalogue"),
        ("classify c.npz known/README.txt", "neither"),
        ("classify c.npz new0.png -o c.npz --overwrite", "is an input"),
    ):
        refused = run(line)
        assert (refused.exit_code, cause in refused.output) == (1, True), refused.output


def test_mstar(real_data):
    known, new = (np.load(real_data / f"mstar/{angle}deg.npz") for angle in (15, 17))
    in_known, in_new = ((chips["azimuth_deg"] > 20) & (chips["azimuth_deg"] < 45) for chips in (known, new))
    catalogue = Catalogue.from_chips(known["magnitude"][in_known], known["label"][in_known])
    assert (catalogue.classify(new["magnitude"][in_new]).labels == new["label"][in_new]).mean() > 0.98


def test_what_read_chip_returns_is_a_query(catalogue, draw_chip):
    assert catalogue.classify([Chip(np.abs(draw_chip(3, 0)), "unknown")]).labels.tolist() == [3]
