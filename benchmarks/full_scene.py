"""From files to report by the command, on large simulated scenes.

    python benchmarks/full_scene.py FOLDER [SCENE ...]

`40` and `430` are single images of so many megapixels; the larger has a million map lines. `county` is 30
dates of 40 megapixels. The scenes (4 GB) are made in FOLDER unless they are there.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas
import rasterio
from speed import alone

import superclique

HEDGES = {"40": 103_000, "430": 1_120_000}
SCENES = [*HEDGES, "county"]
ACROSS = 9  # copies of one piece of country along each side of the county, which is cheaper to make
MAP = "hedges.gpkg"


def simulated(name):
    if name == "county":  # without a warp, which would jump from one copy to the next
        return superclique.simulate_country(4000, dates=30, warp=0, during=0.5)
    fields = superclique.simulate_fields(HEDGES[name], size=318) + np.array([400e3, 6100e3])
    return superclique.simulate_radar(fields, warp=15, wavelength=8000)


def prepare(name, folder):
    scene = simulated(name)
    folder.mkdir(parents=True, exist_ok=True)
    if name != "county":
        scene.image.write(folder / "image.tif")
        scene.write_map(folder / MAP)
        return
    shape = np.max([image.shape for image in scene.images], axis=0)
    for path in scene.write(folder):
        with rasterio.open(path) as file:
            piece, profile = file.read(1), file.profile
        piece = np.pad(piece, [(0, spare) for spare in shape - piece.shape], "symmetric")
        height, width = ACROSS * shape
        with rasterio.open(path, "w", **profile | {"height": height, "width": width}) as file:
            file.write(np.tile(piece, (ACROSS, ACROSS)), 1)
    steps = profile["transform"].a * shape[::-1] * [1, -1]
    copies = [scene.register.translate(*steps * place) for place in np.ndindex(ACROSS, ACROSS)]
    pandas.concat(copies, ignore_index=True).to_file(folder / MAP)


def error(name, results):
    return simulated(name).images[0].error(superclique.Transform.load(results / "transform.json").to_map)


def measure(name, folder):
    if not (folder / MAP).exists():
        alone(prepare, name, folder)
    images, results = sorted(folder.glob("*.tif")), folder / "results"
    command = [sys.executable, "-m", "superclique", "match", *images, folder / MAP, "-o", results]
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--overwrite", "--quiet"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("The match did not register.")
    summary = json.loads((results / "summary.json").read_bytes())
    megapixels = summary["data"]["rows"] * summary["data"]["columns"] / 1e6
    print(
        f"| {megapixels:.0f} | {len(images)} | {summary['map']['features']:,} "
        f"| {alone(error, name, results):.2f} | {seconds:.0f} | {seconds / megapixels / len(images):.2f} "
        f"| {usage.ru_maxrss * 1024 / 1e9:.2f} | {(results / 'report.html').stat().st_size / 1e6:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"any of {', '.join(SCENES)}; default all")
    given = parser.parse_args()
    if unknown := set(given.scenes) - set(SCENES):
        parser.error(f"no such scene: {', '.join(sorted(unknown))}")
    print("| Megapixels | Dates | Map lines | Error, pixels | Seconds | A megapixel | Peak GB | Report MB |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    for scene in given.scenes or SCENES:
        measure(scene, given.folder / scene)
