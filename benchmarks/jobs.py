"""The jobs that `speed.py` times: how each input is made, who does the job, and how it is scored."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np
import shapely
from scipy.spatial import KDTree

import superclique

HEDGES_IN_A_MEGAPIXEL = 8000
NOISE = 0.7  # of the catalogue's points


@dataclass(frozen=True)
class Job:
    """`make(size, folder)` gives the arguments of every contender, and the truth that `score` needs."""

    unit: str
    sizes: tuple
    make: Callable
    measure: str
    score: Callable
    contenders: dict[str, Callable]  # superclique first
    largest_for_peers: float = np.inf


def peer(name):
    """A function of `peers`, loaded only in the process that runs it."""
    return lambda *arguments: getattr(import_module("peers"), name)(*arguments)


def f1(claimed, true):
    claimed, true = (set(map(tuple, np.reshape(pairs, (-1, 2)).tolist())) for pairs in (claimed, true))
    return 2 * len(claimed & true) / (len(claimed) + len(true))


def radar_scene(megapixels, folder):
    scene = superclique.simulate_radar(round(HEDGES_IN_A_MEGAPIXEL * megapixels), warp=10, seed=1)
    return scene, scene.image.write(folder / "image.tif")


def make_extraction(megapixels, folder):
    scene, path = radar_scene(megapixels, folder)
    return (path,), scene.image.to_coordinates(scene.image.strokes.segments)


def length_f1(lines, drawn, pixel=10.0):
    """F1 by length: a point of a line is right within 1.5 pixels and about 25 degrees of a drawn one."""
    if not hasattr(lines, "geometry"):
        return np.nan

    def marks(segments):
        dense = shapely.segmentize(shapely.linestrings(segments), pixel)
        xy, line = shapely.get_coordinates(dense, return_index=True)
        heading = np.exp(2j * np.angle((segments[:, 1] - segments[:, 0]) @ [1, 1j]))[line]
        return np.column_stack([xy / (1.5 * pixel), 1.2 * heading.real, 1.2 * heading.imag])

    found, true = marks(shapely.get_coordinates(lines.geometry).reshape(-1, 2, 2)), marks(drawn)
    precision, recall = ((KDTree(b).query(a[::7])[0] < 1).mean() for a, b in ((found, true), (true, found)))
    return 2 * precision * recall / (precision + recall)


def make_image(megapixels, folder):
    scene, path = radar_scene(megapixels, folder)
    return (path, scene.map_frame()), scene.image


def match_image(path, reference):
    result = superclique.match(path, reference)
    _ = result.features, result.gone, result.new  # these are worked out on first use, and are part of the job
    return result.to_map


def register(path, reference):
    return superclique.match(path, reference).to_map


def correlate(path, reference):
    return peer("correlate_blocks")(path, shapely.get_coordinates(reference.geometry).reshape(-1, 2, 2))


def make_series(dates, folder):
    scene = superclique.simulate_country(4000, dates=dates, seed=1)
    return (scene.write(folder), scene.register), scene.images[0]


def correlate_each(paths, reference):
    xy, line = shapely.get_coordinates(reference.geometry, return_index=True)
    segments = np.stack([xy[:-1], xy[1:]], axis=1)[line[:-1] == line[1:]]
    return [peer("correlate_blocks")(path, segments) for path in paths][0]  # noqa: RUF015 (all are timed)


def make_lines(count, folder):
    scene = superclique.simulate_lines(count, clutter=0.6, fragments=2, warp=10, seed=1)
    return (scene.data, scene.map), scene.truth


def match_lines(data, model):
    return superclique.match(data, model).pairs[["data_id", "map_id"]].to_numpy()


def make_graphs(count, folder):
    damage = {"attributes": 2, "attribute_noise": 0.12 * np.sqrt(30 / count), "noise": 5, "rotation": 70}
    scene = superclique.simulate_points(
        count, warp=np.sqrt(count) * 5, wavelength=np.sqrt(count) * 150, seed=1, **damage
    )
    return scene.graphs(), scene.truth


def match_graphs(data, model):
    return list(superclique.match_graphs(data, model, position="pos", attributes=["value"]).mapping.items())


def make_catalogue(count, folder):
    rng = np.random.default_rng(1)
    sets = rng.uniform(0, 55, (count, 30, 2))
    queries = sets[:40] + rng.normal(0, NOISE, (40, 30, 2))
    queries[:, :3] = rng.uniform(0, 55, (40, 3, 2))
    return (list(sets), list(queries), NOISE), np.arange(40)


def classify(sets, queries, noise):
    return (
        superclique.Catalogue(sets, np.arange(len(sets)), noise=noise, max_shift=0).classify(queries).labels
    )


JOBS = {
    "extraction": Job(
        "megapixels",
        (0.4, 4, 40),
        make_extraction,
        "F1 by length",
        length_f1,
        {
            "superclique": lambda path: superclique.extract_lines(path),
            "OpenCV's detector": peer("detect_segments"),
            "reading alone": peer("read_pixels"),
        },
    ),
    "image": Job(
        "megapixels",
        (0.4, 4, 40),
        make_image,
        "error in pixels",
        lambda to_map, image: image.error(to_map),
        {"superclique": match_image, "to register": register, "block correlation": correlate},
    ),
    "series": Job(
        "dates",
        (4, 24),
        make_series,
        "error in pixels",
        lambda to_map, image: image.error(to_map),
        {"superclique": match_image, "to register": register, "block correlation": correlate_each},
    ),
    "lines": Job(
        "map lines",
        (10_000, 100_000, 1_000_000),
        make_lines,
        "F1",
        f1,
        {"superclique": match_lines, "nearest join": peer("join_nearest")},
    ),
    "graphs": Job(
        "model nodes",
        (30, 1000, 100_000),
        make_graphs,
        "F1",
        f1,
        {"superclique": match_graphs, "pylibmgm": peer("fuse_moves")},
        largest_for_peers=1000,
    ),
    "catalogue": Job(
        "point sets",
        (200, 2000, 20_000),
        make_catalogue,
        "share correct",
        lambda labels, truth: (labels == truth).mean(),
        {"superclique": classify, "SciPy's solver": peer("classify_by_solver")},
        largest_for_peers=2000,
    ),
}
