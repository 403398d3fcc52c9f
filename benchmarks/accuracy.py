"""The stated error of a registration against the true one, on the ground that it covers.

python benchmarks/accuracy.py [--scenes 160]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas
import shapely

import superclique

KINDS = "lines", "image", "lines", "countryside"
SIZES = 80, 300, 1000
# Root mean square and wavelength, in metres. A field is about 150 m wide.
DISTORTIONS = {
    "none": (0, 3000),
    "gentle": (10, 3000),
    "hills": (30, 2000),
    "short": (12, 600),
    "shorter than a field": (6, 130),
}


def scene_of(kind, size, sparse, seed, folder, **damage):
    """The data, the map, and the true distortion."""
    rng = np.random.default_rng(seed)
    if kind == "lines":
        scene = superclique.simulate_lines(
            size, seed=seed, clutter=0.5, missed=0.65 if sparse else 0.2, **damage
        )
        return scene.data, scene.map, scene.distortion, scene.map.mean(axis=1)
    if kind == "image":
        looks = int(rng.choice([1, 4]))
        scene = superclique.simulate_radar(
            size, seed=seed, looks=looks, unmapped=0.65 if sparse else 0.1, **damage
        )
        reference = scene.map_frame()
    else:
        pixel = float(rng.choice([5, 10]))
        scene = superclique.simulate_country(
            size, seed=seed, pixel=pixel, planted=0.6 if sparse else 0.05, **damage
        )
        reference = scene.register
    image = scene.images[0]
    return image.write(Path(folder) / "image.tif"), reference, image.distortion, image.checks


def trial(seed):
    rng = np.random.default_rng(seed)
    kind, name = KINDS[seed % len(KINDS)], list(DISTORTIONS)[seed % len(DISTORTIONS)]
    size, sparse = int(rng.choice(SIZES)), bool(rng.random() < 0.4)
    row = {"data": kind, "distortion": name, "size": size, "sparse": sparse}
    with tempfile.TemporaryDirectory() as folder:
        warp, wavelength = DISTORTIONS[name]
        data, reference, truth, places = scene_of(
            kind, size, sparse, seed, folder, warp=warp, wavelength=wavelength
        )
        result = superclique.match(data, reference)
    if result.verdict != "registered":
        return row
    covered = shapely.intersects_xy(result.coverage.query("holds").union_all(), *places.T)
    error = np.hypot(*(result.to_map(truth.to_data(places[covered])) - places[covered]).T)
    return row | {
        "covered": covered.mean(),
        "true": np.sqrt(np.mean(error**2)),
        "stated": result.accuracy.rmse,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenes", type=int, default=160)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.scenes)
    trials = pandas.DataFrame(map(trial, seeds), seeds).eval("ratio = true / stated")
    columns = {"registered": ("ratio", "count"), "covered": ("covered", "mean"), "true": ("true", "median")}
    ratios = {name: ("ratio", name) for name in ("min", "median", "max")}
    print(
        trials.groupby(["data", "distortion"])
        .agg(scenes=("size", "size"), **columns, **ratios)
        .round(2)
        .to_string()
    )
    ratio = trials["ratio"].dropna()
    print(f"True over stated: under 2 in {(ratio < 2).mean():.1%} of {len(ratio)}, at most {ratio.max():.1f}")
    print(trials.query("ratio >= 2").round(2).to_string())
