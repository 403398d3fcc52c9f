"""What the tests share: two matches, each written once, whose maps have awkward ids; and one browser."""

from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import shapely
from report_page import chromium

import superclique

SCRIPT = "</script><script>window.attacked = 1</script><img src=x onerror='window.attacked = 1'>"


@pytest.fixture(scope="package")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    scene = superclique.simulate_radar(600, shift=80, warp=8, looks=12, contrast=6, seed=1)
    hedges = scene.map_frame()
    ids = [f"h{row}" for row in hedges.index]
    longest_first = np.argsort(-hedges.length.to_numpy())
    ids[longest_first[scene.removed[longest_first]][0]] = SCRIPT
    ids[longest_first[~scene.removed[longest_first]][0]] = "=1+1"
    hedges = hedges.assign(ref=ids, STATUS="private", owner="Ærø <b>", fid=7).to_crs(4326)
    image = scene.image.write(folder / "<i>scene.tif")
    result = superclique.match(image, hedges, id_field="ref")
    paths = superclique.write_results(result, folder / "results")
    return SimpleNamespace(
        scene=scene, hedges=hedges, result=result, folder=folder / "results", paths=paths, script=SCRIPT
    )


@pytest.fixture(scope="package")
def series(tmp_path_factory):
    """Eight dates with gaps and dated losses, in two zones. The map is a file with control characters."""
    folder = tmp_path_factory.mktemp("private folder")
    damage = {"removed": 0.08, "gapped": 0.15, "during": 0.8, "looks": 10, "contrast": 7}
    scene = superclique.simulate_country(350, dates=8, revisit=30, seed=2, **damage)
    ids = [f"=h\x01\n<{row}>&" for row in scene.register.index]
    hedges = scene.register.assign(ref=ids, owner="secret", note='@say "hi",\x02')
    hedges.to_file(folder / "hedges.gpkg")
    west, south, east, north = hedges.total_bounds + np.array([-50, -50, 50, 50])
    halves = shapely.box([west, (west + east) / 2], south, [(west + east) / 2, east], north)
    zones = geopandas.GeoDataFrame({"name": ["West", "<East>"]}, geometry=halves, crs=hedges.crs).to_crs(4326)
    result = superclique.match(scene.write(folder), folder / "hedges.gpkg", id_field="ref")
    asked = {"zones": zones, "zone_field": "name", "period": "quarter", "show": "note"}
    superclique.write_results(result, folder / "results", **asked)
    return SimpleNamespace(scene=scene, hedges=hedges, zones=zones, result=result, folder=folder / "results")


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser):
    """The browser, which must meet no error, and remembers no decision of another test."""
    yield browser
    browser.run("localStorage.clear(); if (typeof decisions === 'object') decisions.unsaved = false")
    assert browser.errors() == []
