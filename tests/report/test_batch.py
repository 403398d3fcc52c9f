import os
from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest
from click.testing import CliRunner
from sample_files import speckle, write_raster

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
