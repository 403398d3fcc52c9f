import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas
import pytest
from click.testing import CliRunner
from sample_files import hedges, lines_frame, speckle, write_raster

from superclique import match_batch, simulate_radar
from superclique.cli import main
from superclique.errors import EmptyInputError, InputError, OutputError, UnreadableError


@pytest.fixture
def folder(tmp_path):
    """A map, and a folder with a good scene, a broken one, one from elsewhere and a text."""
    scene = simulate_radar(200, seed=1)
    scene.write_map(tmp_path / "map.gpkg")
    (scenes := tmp_path / "scenes").mkdir()
    scene.image.write(scenes / "good.tif")
    (scenes / "broken.tif").write_text("not an image")
    write_raster(scenes / "far.tif", speckle(), crs="EPSG:32633")
    (scenes / "notes.txt").write_text("no scene")
    return tmp_path


def test_bad_scenes_do_not_stop_the_rest_and_a_second_run_skips_what_is_done(folder):
    paths = folder / "scenes", folder / "map.gpkg", folder / "out"
    run = CliRunner().invoke(main, ["batch", str(paths[0]), str(paths[1]), "-o", str(paths[2])])
    table = pandas.read_csv(folder / "out/scenes.csv", index_col="scene")
    assert run.exit_code == 1
    assert table["verdict"].to_dict() == {"broken.tif": "error", "far.tif": "error", "good.tif": "registered"}
    assert "max_shift" in table["reason"]["far.tif"]
    assert table["rmse"]["good.tif"] < 10
    assert sorted(path.name for path in paths[2].iterdir()) == ["batch.json", "good", "scenes.csv"]

    written = (folder / "out/good/summary.json").stat().st_mtime, (folder / "out/scenes.csv").read_text()
    assert match_batch(*paths)["skipped"].tolist() == [False, False, True]
    assert (
        (folder / "out/good/summary.json").stat().st_mtime,
        (folder / "out/scenes.csv").read_text(),
    ) == written

    with pytest.raises(OutputError, match="other settings"):
        match_batch(*paths, max_shift=500)
    os.utime(folder / "scenes/good.tif")
    with ThreadPoolExecutor(2) as executor:
        again = match_batch(*paths, executor=executor)
    assert not again["skipped"].any()
    assert (folder / "out/scenes.csv").read_text() == written[1]


def test_a_batch_that_cannot_begin_writes_nothing(folder):
    with pytest.raises(UnreadableError, match=r"none\.gpkg"):
        match_batch(folder / "scenes", folder / "none.gpkg", folder / "out")
    with pytest.raises(EmptyInputError, match="no scenes"):
        match_batch(folder / "scenes", folder / "map.gpkg", folder / "out", pattern="*.jp2")
    with pytest.raises(InputError, match="must count from"):
        match_batch(folder / "scenes", folder / "map.gpkg", folder / "out", pattern=f"{folder}/*.tif")
    with pytest.raises(InputError, match="Did you mean id_field"):
        match_batch(folder / "scenes", folder / "map.gpkg", folder / "out", idfield="ref")
    assert not (folder / "out").exists()


def test_a_batch_that_a_wrong_option_failed_can_be_run_again_without_it(folder):
    paths = folder / "scenes", folder / "map.gpkg", folder / "out"
    assert set(match_batch(*paths, id_field="absent")["verdict"]) == {"error"}
    assert match_batch(*paths)["verdict"].tolist() == ["error", "error", "registered"]


@pytest.fixture
def paths(tmp_path):
    """A batch of one scene of pure speckle, which fails quickly."""
    (tmp_path / "scenes").mkdir()
    write_raster(tmp_path / "scenes/a.tif", speckle())
    lines_frame(hedges()).to_file(tmp_path / "map.shp")
    return tmp_path / "scenes", tmp_path / "map.shp", tmp_path / "out"


def test_a_scene_is_done_again_if_any_of_its_files_or_its_summary_has_changed(paths):
    scenes, _, out = paths
    older = write_raster(scenes.parent / "older.tif", speckle(seed=1))
    changes = [
        lambda: None,
        lambda: older.replace(scenes / "a.tif"),
        lambda: (scenes / "a.tif.aux.xml").write_text("<PAMDataset/>"),
        lambda: (out / "a/summary.json").write_text('{"verdict": 3}'),
    ]
    for change in changes:
        change()
        assert [match_batch(*paths)["skipped"].item() for _ in range(2)] == [False, True]
    paths[1].with_suffix(".qix").write_text("an index")
    assert match_batch(*paths)["skipped"].item()
    paths[1].with_suffix(".prj").write_text(
        paths[1].with_suffix(".prj").read_text().replace("500000", "500100")
    )
    with pytest.raises(OutputError, match="map has changed"):
        match_batch(*paths)
    (out / "batch.json").write_text("[")
    with pytest.raises(OutputError, match="damaged"):
        match_batch(*paths)


def test_a_batch_that_the_first_release_began_goes_on(paths):
    scenes, _, out = paths
    stored = Path(__file__).parents[1] / "stored/version_1"
    os.utime(reference := shutil.copy(stored / "map.geojson", scenes.parent), (1.7e9, 1.7e9))
    (out / "a").mkdir(parents=True)
    for name in ("batch.json", "a/summary.json"):
        text = (stored / Path(name).name).read_text()
        (out / name).write_text(text.replace("/survey", scenes.parent.as_posix()))
    for _ in range(2):
        (row,) = match_batch(scenes, reference, out).to_dict("records")
        assert row["skipped"] and row["verdict"] == "registered"
        assert row["count_matched"] == json.loads(text)["counts"]["matched"]
