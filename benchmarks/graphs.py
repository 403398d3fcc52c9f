"""`match_graphs` beside its peers on public data: the share of true pairs found, and the time.

Usage: python benchmarks/graphs.py FOLDER [ROW ...] [--trials N]

FOLDER holds networks, yeast, connectomes, cora, phone_email, acm_dblp, character, house, bunny and berlin
as .npz files, in the layouts that the functions below read. Needs the `benchmark` extra.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
import pycpd
from scipy.optimize import linear_sum_assignment, quadratic_assignment
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from superclique import match_graphs

# The most nodes for a dense assignment, and for FAQ, which solves one in each step.
MOST_ASSIGNED, MOST_FOR_FAQ = 3000, 2000
# Sinkhorn's steps in FUGAL. Each run starts from the last one's scaling, so fewer than its 500 are needed.
SCALINGS = 50


class Side(NamedTuple):
    """Nodes with the same `name`, unless it is negative, are partners. `edges` may have weights."""

    name: np.ndarray
    edges: np.ndarray = np.zeros((0, 2), int)
    pos: np.ndarray | None = None
    values: np.ndarray | None = None

    def shuffled(self, rng):
        order = rng.permutation(len(self.name))
        edges = np.column_stack([np.argsort(order)[self.edges[:, :2].astype(int)], self.edges[:, 2:]])
        return Side(self.name[order], edges, *(each if each is None else each[order] for each in self[2:]))

    def matrix(self, directed):
        weights = self.edges[:, 2] if self.edges.shape[1] > 2 else np.ones(len(self.edges))
        matrix = coo_array((weights, tuple(self.edges[:, :2].astype(int).T)), (len(self.name),) * 2).tocsr()
        return matrix if directed else 1.0 * (matrix + matrix.T > 0)


class Problem(NamedTuple):
    data: Side
    model: Side
    known: int = 0
    directed: bool = False


def thinned(name, lost, folder, rng):
    edges = np.load(folder / "networks.npz")[name]
    nodes = np.arange(edges.max() + 1)
    return Problem(Side(nodes, edges[rng.random(len(edges)) > lost]), Side(nodes, edges))


def yeast(folder, rng):
    edges = np.load(folder / "yeast.npz")
    return Problem(Side(np.arange(1004), edges["edges25"]), Side(np.arange(1004), edges["edges0"]))


def brain(name, folder, rng):
    arrays = np.load(folder / "connectomes.npz")
    edges, half = arrays[f"{name}_edges"], len(arrays[f"{name}_names"]) // 2
    left, right = edges[edges[:, :2].max(axis=1) < half], edges[edges[:, :2].min(axis=1) >= half]
    return Problem(Side(np.arange(half), left), Side(np.arange(half), right - [half, half, 0]), directed=True)


def published(name, known, folder, rng):
    arrays, sides = dict(np.load(folder / f"{name}.npz")), []
    truth = np.unique(np.concatenate([arrays["truth"], arrays.get("seeds", arrays["truth"])]), axis=0)
    for k, partners in enumerate(rng.permutation(truth).T):
        values = arrays.get(f"x{k + 1}")
        names = np.full(arrays["n"][k] if values is None else len(values), -1)
        names[partners] = np.arange(len(partners))
        sides.append(Side(names, arrays.get(f"e{k + 1}", arrays.get(f"edges{k + 1}")), None, values))
    return Problem(*sides, round(known * len(truth)))


def character(name, folder, rng):
    arrays, trial = np.load(folder / "character.npz"), rng.integers(20)
    model = Side(np.arange(len(arrays["model"])), pos=arrays["model"])
    return Problem(Side(arrays[f"{name}_truth"][trial], pos=arrays[name][trial]), model)


def house(folder, rng):
    frames, first = np.load(folder / "house.npz")["xy"].astype(float), rng.integers(30)
    kept = rng.permutation(30)[:25], rng.permutation(30)[:25]
    return Problem(Side(kept[0], pos=frames[first, kept[0]]), Side(kept[1], pos=frames[first + 80, kept[1]]))


def bunny(folder, rng):
    xyz = np.load(folder / "bunny.npz")["xyz"]
    kept = np.argsort(xyz @ rng.normal(size=3))[: 2 * len(xyz) // 3]
    seen = Rotation.random(rng=rng).apply(xyz[kept] + rng.normal(0, 0.02 * xyz.std(), (len(kept), 3)))
    return Problem(Side(kept, pos=seen), Side(np.arange(len(xyz)), pos=xyz))


def roads(folder, rng):
    arrays, sides = np.load(folder / "berlin.npz"), []
    xy, edges = arrays["xy"], arrays["edges"]
    for centre in np.median(xy, axis=0) + rng.uniform(-250, 250, (2, 2)):
        inside = np.hypot(*(xy - centre).T) < 700
        own = (np.cumsum(inside) - 1)[edges[inside[edges].all(axis=1)]]
        sides.append(Side(np.flatnonzero(inside), own, xy[inside] + rng.normal(0, 3, xy[inside].shape)))
    return Problem(*sides)


def ours(problem, known):
    graphs, kind = [], nx.DiGraph if problem.directed else nx.Graph
    for side in problem[:2]:
        graphs.append(nx.from_scipy_sparse_array(side.matrix(problem.directed), create_using=kind))
        for key in ("pos", "values"):
            if getattr(side, key) is not None:
                nx.set_node_attributes(graphs[-1], dict(enumerate(getattr(side, key))), key)
    position, attributes = None if side.pos is None else "pos", () if side.values is None else "values"
    return match_graphs(*graphs, position, attributes, known=known).mapping.items()


def faq(problem, known):
    size = max(len(side.name) for side in problem[:2])
    matrices = [side.matrix(problem.directed).toarray() for side in problem[:2]]
    options = {"maximize": True, "partial_match": np.reshape(known, (-1, 2)).astype(int)}
    return enumerate(
        quadratic_assignment(*(np.pad(m, (0, size - len(m))) for m in matrices), "faq", options).col_ind
    )


def fugal(problem, known):
    """FUGAL (Bommakanti, Vonteri, Skitsas, Ranu, Mottin and Karras), with its published defaults.

    Frank-Wolfe on the relaxed overlap of edges, plus the distance between the nodes' degrees and clustering,
    while a growing penalty drives the doubly stochastic plan to a permutation.
    """

    def features(links):
        own = np.column_stack([links.sum(axis=1), list(nx.clustering(nx.Graph(links)).values())])
        return np.hstack([own, links @ own / np.maximum(own[:, :1], 1)])

    a, b = (side.matrix(False) for side in problem[:2])
    apart, plan, columns = (
        cdist(features(a), features(b)),
        np.full(a.shape, 1 / a.shape[0]),
        np.ones(a.shape[0]),
    )
    for penalty, step in np.ndindex(15, 10):
        gain = 2 * (b @ (a @ plan).T).T - apart + 2 * penalty * plan
        weight = np.exp(np.maximum(gain - gain.max(axis=1, keepdims=True), -200))
        for _ in range(SCALINGS):
            rows = 1 / (weight @ columns)
            columns = 1 / (rows @ weight)
        plan += 2 / (step + 3) * (rows[:, None] * weight * columns - plan)
        columns /= np.exp(np.log(columns).mean())
    return zip(*linear_sum_assignment(plan, maximize=True), strict=True)


def walks(problem, known):
    """An assignment by the nodes' attributes, and by random walks that restart at each known pair."""

    def described(side, seeds):
        links = side.matrix(False)
        step, start = links / np.maximum(links.sum(axis=1), 1)[:, None], np.eye(len(side.name))[:, seeds]
        reached = start
        for _ in range(20):
            reached = 0.15 * start + 0.85 * (step @ reached)
        parts = [np.sqrt(reached)] + ([] if side.values is None else [side.values])
        return np.hstack([part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-12) for part in parts])

    data, model = map(described, problem[:2], np.transpose(known))
    return zip(*linear_sum_assignment(data @ model.T, maximize=True), strict=True)


def nearest(key, problem, known):
    costs = cdist(getattr(problem.data, key), getattr(problem.model, key))
    if len(costs) > MOST_ASSIGNED:
        return enumerate(costs.argmin(axis=1))
    # Nodes without a partner must not push the others out of place.
    return zip(*linear_sum_assignment(np.minimum(costs, np.quantile(costs.min(axis=1), 0.9))), strict=True)


def drift(method, outliers, problem, known):
    data, model = ((side.pos - side.pos.mean(axis=0)) / side.pos.std(axis=0).mean() for side in problem[:2])
    moved = method(X=data, Y=model, w=outliers).register()[0]
    return zip(*linear_sum_assignment(cdist(data, moved, "sqeuclidean")), strict=True)


def methods_for(problem):
    methods = {"superclique": ours}
    if problem.data.pos is not None:
        methods["assignment as they lie"] = partial(nearest, "pos")
        if len(problem.model.name) < 500:
            methods["pycpd, rigid"] = partial(drift, pycpd.RigidRegistration, 0.1)
            for share in (0, 0.5):
                methods[f"pycpd, w={share}"] = partial(drift, pycpd.DeformableRegistration, share)
    elif len(problem.model.name) < MOST_FOR_FAQ:
        methods["SciPy's FAQ"] = faq
        if not (problem.known or problem.directed):
            methods["FUGAL"] = fugal
    if problem.known:
        methods["random walks"] = walks
    if problem.data.values is not None:
        methods["assignment of attributes"] = partial(nearest, "values")
    return methods


ROWS = {
    "contacts": partial(thinned, "highschool", 0.2),
    "e-mail": partial(thinned, "arenas", 0.25),
    "co-authors": partial(thinned, "netscience", 0.25),
    "yeast": yeast,
    "fly": partial(brain, "maggot_subset"),
    "worm": partial(brain, "herm_chem"),
    "cora": partial(published, "cora", 0.2),
    "phone": partial(published, "phone_email", 0.2),
    "acm": partial(published, "acm_dblp", 0),
    "bent": partial(character, "def_5"),
    "noisy": partial(character, "noise_3"),
    "noisiest": partial(character, "noise_5"),
    "outliers": partial(character, "outlier_5"),
    "house": house,
    "bunny": bunny,
    "roads": roads,
}


def measure(make, folder, trials):
    """For each method, the share found and the seconds in each trial."""
    results = {}
    for rng in np.random.default_rng(2024).spawn(trials):
        problem = make(folder, rng)
        problem = problem._replace(data=problem.data.shuffled(rng), model=problem.model.shuffled(rng))
        names, *rows = np.intersect1d(problem.data.name, problem.model.name, return_indices=True)
        truth = list(zip(*(each[names >= 0].tolist() for each in rows), strict=True))
        known, sought = truth[: problem.known], set(truth[problem.known :])
        for name, method in methods_for(problem).items():
            start = time.perf_counter()
            found = len(sought & set(method(problem, known))) / len(sought)
            results.setdefault(name, []).append((found, time.perf_counter() - start))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    for row in options.rows:
        for name, results in measure(ROWS[row], options.folder, options.trials).items():
            found, seconds = np.array(results).T
            print(f"{row:11} {name:25} {found.mean():.3f} found in {np.median(seconds):.3f} s", flush=True)


if __name__ == "__main__":
    main()
