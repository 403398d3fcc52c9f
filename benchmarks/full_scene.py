"""From files to report by the command, on a simulated scene of 40 megapixels and one of 430.

    python benchmarks/full_scene.py FOLDER

The scenes (1 GB) are made in FOLDER unless they are there. The larger has a million map lines.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from speed import alone

import superclique

HEDGES = {40: 103_000, 430: 1_120_000}  # by megapixels


def scene_of(megapixels):
    fields = superclique.simulate_fields(HEDGES[megapixels], size=318) + np.array([400e3, 6100e3])
    return superclique.simulate_radar(fields, warp=15, wavelength=8000)


def prepare(megapixels, image, hedges):
    scene = scene_of(megapixels)
    scene.image.write(image)
    scene.write_map(hedges)


def score(megapixels, results):
    scene = scene_of(megapixels)
    error = scene.image.error(superclique.Transform.load(results / "transform.json").to_map)
    return np.prod(scene.image.shape) / 1e6, len(scene.map), error


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    print("| Megapixels | Map lines | Error in pixels | Seconds | For a megapixel | Peak GB | Report MB |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for size in HEDGES:
        image, hedges, results = (folder / f"{size}{ending}" for ending in (".tif", ".gpkg", "-results"))
        if not hedges.exists():
            alone(prepare, size, image, hedges)
        command = [Path(sys.executable).with_name("superclique"), "match", image, hedges, "-o", results]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--overwrite", "--quiet"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("The match did not register.")
        megapixels, lines, error = alone(score, size, results)
        print(
            f"| {megapixels:.0f} | {lines:,} | {error:.2f} | {seconds:.0f} | {seconds / megapixels:.2f} "
            f"| {usage.ru_maxrss * 1024 / 1e9:.2f} | {(results / 'report.html').stat().st_size / 1e6:.1f} |",
            flush=True,
        )
