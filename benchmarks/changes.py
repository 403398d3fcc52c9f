"""How well removed and unmapped hedges are told, from one image and from four, on simulated scenes.

python benchmarks/changes.py [--scenes 3]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas
import shapely

import superclique

SENSORS = {"4 looks": {}, "4 looks, faint": {"contrast": 2.5}, "1 look": {"looks": 1}}
NEAR = 15  # metres: a pixel and a half


def share_near(lines, others):
    """The share of the length of some lines that lies near the others."""
    if not len(lines) or not len(others):
        return 0.0
    points = shapely.line_interpolate_point(lines[:, None], np.arange(0.05, 1, 0.1), normalized=True)
    near = shapely.dwithin(points, shapely.multilinestrings(others), NEAR)
    return np.average(near.mean(axis=1), weights=shapely.length(lines))


def scores(result, scene):
    status, gone = result.features["status"], scene.removed
    called = (status == "missing").to_numpy()
    new, unmapped = result.new.geometry.to_numpy(), shapely.linestrings(scene.unmapped)
    return {
        "errors %": 100 * (called != gone).mean(),
        "review %": 100 * (status == "review").mean(),
        "missing: right": gone[called].mean() if called.any() else np.nan,
        "missing: found": called[gone].mean(),
        "new: right": share_near(new, unmapped),
        "new: found": share_near(unmapped, new),
    }


def trial(sensor, seed):
    scene = superclique.simulate_radar(1500, seed=seed, warp=10, dates=4, **SENSORS[sensor])
    with tempfile.TemporaryDirectory() as folder:
        paths = [image.write(Path(folder) / f"{date}.tif") for date, image in enumerate(scene.images)]
        pooled = superclique.match(paths, scene.map_frame())
    for images, result in [*((1, each) for each in pooled.scenes), (4, pooled)]:
        yield {"sensor": sensor, "images": images, **scores(result, scene)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=3)
    seeds = range(parser.parse_args().scenes)
    rows = pandas.DataFrame(row for sensor in SENSORS for seed in seeds for row in trial(sensor, seed))
    print(rows.groupby(["sensor", "images"], sort=False).mean().round(2).to_string())
