"""How often data registers to a map of another place. It never should.

python benchmarks/unrelated.py [--pairs 1000]
"""

import argparse
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas

import superclique

SIZES = 15, 30, 60, 120, 300
CLUTTER = 0.0, 0.5, 0.76, 0.9
SEARCHES = {"near": {}, "anywhere": {"max_shift": np.inf}, "any pose": {"pose": "any"}}


def trial(seed):
    rng = np.random.default_rng(seed)
    size, search = int(rng.choice(SIZES)), str(rng.choice(list(SEARCHES), p=[0.6, 0.15, 0.25]))
    kind = "image" if seed % 10 == 0 else "lines"
    with tempfile.TemporaryDirectory() as folder:
        if kind == "image":
            scene, other = (superclique.simulate_radar(4 * size, seed=2 * seed + k) for k in range(2))
            data, stranger = scene.image.write(Path(folder) / "image.tif"), other.map_frame()
        else:
            damage = {"clutter": rng.choice(CLUTTER), "fragments": int(rng.integers(1, 4))}
            scene = superclique.simulate_lines(size, seed=2 * seed, **damage)
            data, stranger = scene.data, superclique.simulate_fields(size, seed=2 * seed + 1)
            stranger += scene.map.mean(axis=(0, 1)) - stranger.mean(axis=(0, 1))
        result = superclique.match(data, stranger, **SEARCHES[search])
    return {"data": kind, "search": search, "verdict": result.verdict, "evidence": result.evidence}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=1000)
    os.environ |= {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # the trials share out the cores
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        trials = pandas.DataFrame(pool.map(trial, range(parser.parse_args().pairs), chunksize=10))
    verdicts = pandas.crosstab([trials["data"], trials["search"]], trials["verdict"])
    print(verdicts.assign(most_nats=trials.groupby(["data", "search"])["evidence"].max().round(1)))
    print(f"{(trials['verdict'] == 'registered').sum()} of {len(trials)} registered")
    if wrong := trials.index[trials["verdict"] != "failed"].tolist():
        print("Seeds that did not fail:", *wrong)
