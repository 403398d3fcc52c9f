"""The accuracy of `extract_lines` on simulated hedges, by the number of looks, beside OpenCV's detector.

python benchmarks/extraction.py [PICTURE]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely
from jobs import length_f1
from matplotlib.figure import Figure
from peers import detect_segments, read_pixels

import superclique

SENSORS = {"1 look, 5 m": (1, 5.0), "4 looks, 10 m": (4, 10.0), "16 looks, 10 m": (16, 10.0)}
SEEDS = 5
COLOURS = {"ridge": "#ff5a36", "valley": "#29c5ff", "step": "#ffe14d"}


def measure(path, looks, pixel, seed):
    """Our F1, OpenCV's, and how many pixels the middle of a right line typically lies off the truth."""
    image = superclique.simulate_radar(2000, looks=looks, pixel=pixel, seed=seed).image
    image.write(path)
    drawn, lines = image.to_coordinates(image.strokes.segments), superclique.extract_lines(path)
    offsets = lines.centroid.distance(shapely.multilinestrings(drawn)) / pixel
    scores = (length_f1(found, drawn, pixel) for found in (lines, detect_segments(path)))
    return *scores, offsets[offsets < 1.5].median()


def draw(path, picture, first=150, side=220):
    """A part of an image, bare and with its lines."""
    superclique.simulate_radar(2000, seed=0).image.write(path)
    (amplitude, grid), lines = read_pixels(path), superclique.extract_lines(path)
    level = np.log(amplitude[first : first + side, first : first + side])
    (left, top), (right, bottom) = np.array([[first, first, 1], [first + side, first + side, 1]]) @ grid.T
    figure = Figure((9, 4.5), layout="constrained")
    for axes in figure.subplots(1, 2):
        axes.imshow(level, "gray", clim=np.quantile(level, [0.01, 0.995]), extent=(left, right, bottom, top))
        axes.set(xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
    for kind, some in lines.groupby("kind"):
        some.plot(ax=axes, color=COLOURS[kind], linewidth=1.1, label=kind)
    axes.legend(loc="lower right", facecolor="0.2", labelcolor="white")
    figure.savefig(picture, dpi=100)


with tempfile.TemporaryDirectory() as folder:
    image_path = Path(folder) / "image.tif"
    print("| Image | F1 by length (lowest to highest) | OpenCV's F1 | Median offset, pixels |")
    print("|---|---|---|---|")
    for name, sensor in SENSORS.items():
        ours, theirs, offset = np.transpose([measure(image_path, *sensor, seed) for seed in range(SEEDS)])
        spread = f"{ours.mean():.2f} ({ours.min():.2f} to {ours.max():.2f})"
        print(f"| {name} | {spread} | {theirs.mean():.2f} | {offset.mean():.2f} |")
    if sys.argv[1:]:
        draw(image_path, sys.argv[1])
