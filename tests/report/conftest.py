"""One registered image, matched and written once, whose map has awkward ids and attributes."""

from types import SimpleNamespace

import numpy as np
import pytest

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
