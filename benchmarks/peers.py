"""What a user would put together today from other libraries. Needs the `benchmark` extra."""

import cv2
import geopandas
import numpy as np
import pylibmgm
import rasterio
import shapely
from scipy.interpolate import RBFInterpolator
from scipy.optimize import linear_sum_assignment
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.distance import cdist


def read_pixels(path):
    """The floor under any extraction: the file as one array."""
    with rasterio.open(path) as image:
        return image.read(1, out_dtype="float32"), np.reshape(image.transform[:6], (2, 3))


def detect_segments(path):
    """OpenCV's line segment detector on the logarithm of the image, as a table in the image's coordinates."""
    amplitude, grid = read_pixels(path)
    level = np.log1p(amplitude)
    dark, bright = np.quantile(level[::5, ::5], [0.01, 0.99])
    grey = cv2.convertScaleAbs(np.maximum(level - dark, 0), alpha=255 / (bright - dark))
    ends = cv2.createLineSegmentDetector().detect(grey)[0].reshape(-1, 2, 2) + 0.5
    return geopandas.GeoDataFrame(geometry=shapely.linestrings(ends @ grid[:, :2].T + grid[:, 2]))


def correlate_blocks(path, segments, side=64, reach=30):
    """Tie points from correlating blocks of the drawn map with the image's ridges; returns `to_map`."""
    amplitude, grid = read_pixels(path)
    level = np.log1p(amplitude)
    ridges = cv2.copyMakeBorder(_blur(level, 0.8) - _blur(level, 3), *[reach] * 4, cv2.BORDER_CONSTANT)
    drawn = np.zeros(level.shape, np.uint8)
    in_pixels = (segments - grid[:, 2]) @ np.linalg.inv(grid[:, :2]).T - 0.5
    cv2.polylines(drawn, np.round(16 * in_pixels).astype(np.int32), False, 255, 1, cv2.LINE_AA, shift=4)
    drawn = _blur(drawn.astype(np.float32), 0.6)

    centres, shifts = [], []
    for top in range(0, len(drawn) - side, side // 2):
        for left in range(0, drawn.shape[1] - side, side // 2):
            block = drawn[top : top + side, left : left + side]
            if block.any():
                around = ridges[top : top + side + 2 * reach, left : left + side + 2 * reach]
                centres.append((left + side / 2, top + side / 2))
                shifts.append(_peak(cv2.matchTemplate(around, block, cv2.TM_CCOEFF_NORMED)) - reach)
    centres, shifts = np.array(centres), np.array(shifts)
    usual = np.median(shifts[KDTree(centres).query(centres, 9)[1]], axis=1)
    agree = np.hypot(*(shifts - usual).T) < 2
    seen, meant = (xy[agree] @ grid[:, :2].T + grid[:, 2] for xy in (centres + shifts, centres))
    spline = RBFInterpolator(seen / grid[0, 0], meant - seen, neighbors=40, smoothing=300)
    return lambda xy: xy + spline(xy / grid[0, 0])


def _blur(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _peak(scores):
    """The (x, y) of the highest score, refined by a parabola along each axis."""
    x, y = np.add(cv2.minMaxLoc(scores[1:-1, 1:-1])[3], 1)
    before, top, after = np.array([scores[y, x - 1 : x + 2], scores[y - 1 : y + 2, x]]).T
    return [x, y] + (after - before) / (4 * top - 2 * (before + after) + 1e-9)


def join_nearest(data, model, distance=20):
    """Each segment's nearest map line, by a spatial join. It does no registration."""
    middles = geopandas.GeoDataFrame(geometry=shapely.points(data.mean(axis=1)))
    lines = geopandas.GeoDataFrame(geometry=shapely.linestrings(model))
    joined = middles.sjoin_nearest(lines, max_distance=distance)
    return np.column_stack([joined.index, joined["index_right"]])


def fuse_moves(data, model, choices=10, tolerance=15.0):
    """pylibmgm's solver, on a cost model of alike values and of Delaunay arcs that keep their length."""
    places, values = (
        [np.array([g.nodes[n][key] for n in g]) for g in (data, model)] for key in ("pos", "value")
    )
    apart, options = KDTree(values[0]).query(values[1], choices)
    problem = pylibmgm.GmModel(pylibmgm.Graph(0, len(model)), pylibmgm.Graph(1, len(data)))
    cost = 4 - 2 * np.exp(-((apart / np.median(apart)) ** 2))
    for (node, rank), option in np.ndenumerate(options):
        problem.add_assignment(node, int(option), cost[node, rank])
    corners = np.sort(Delaunay(places[1]).simplices)
    for one, other in np.unique(corners[:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2), axis=0).tolist():
        spans = cdist(places[0][options[one]], places[0][options[other]])
        kept = np.exp(-(((spans - np.hypot(*(places[1][one] - places[1][other]))) / tolerance) ** 2))
        for a, b in np.argwhere((kept > 0.1) & (spans > 0)).tolist():
            problem.add_edge(one * choices + a, other * choices + b, -2 * kept[a, b])
    labels = pylibmgm.solver.solve_gm(problem).labeling()
    return [(option, node) for node, option in enumerate(labels) if option >= 0]


def classify_by_solver(sets, queries, noise):
    """For each query, the set whose best assignment scores highest, by a loop over SciPy's solver."""

    def score(query, points):
        gain = np.maximum(8 - cdist(query, points, "sqeuclidean") / (2 * noise**2), 0)
        return gain[linear_sum_assignment(gain, maximize=True)].sum()

    return np.array([np.argmax([score(query, points) for points in sets]) for query in queries])
