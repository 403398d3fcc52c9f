"""How often data registers to a map of another place. It never should.

python benchmarks/unrelated.py [--pairs 1000] [--first 0] [--workers N] [--journal FILE]

With a journal, each pair is written there as it ends, and a later run does only those that it lacks.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas

import superclique

SIZES = 15, 30, 60, 120, 300
CLUTTER = 0.0, 0.5, 0.76, 0.9
SEARCHES = {"near": {}, "anywhere": {"max_shift": np.inf}, "any pose": {"pose": "any"}}


def trial(seed):
    rng, start = np.random.default_rng(seed), time.process_time()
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
    outcome = {"verdict": result.verdict, "evidence": result.evidence, "seconds": time.process_time() - start}
    return {"seed": seed, "data": kind, "search": search, "size": size, **outcome}


def trials(seeds, workers, journal):
    done = [json.loads(line) for line in journal.read_text().splitlines()] if journal.exists() else []
    left = sorted(set(seeds) - {row["seed"] for row in done})
    os.environ |= {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # the trials share out the cores
    with (
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool,
        journal.open("a") as file,
    ):
        for row in pool.map(trial, left):
            print(json.dumps(row), file=file, flush=True)
            done.append(row)
    return pandas.DataFrame(done).set_index("seed").loc[seeds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first pair's seed")
    parser.add_argument("--workers", type=int, help="processes; by default one for each core")
    parser.add_argument("--journal", type=Path, default=Path(os.devnull))
    options = parser.parse_args()
    table = trials(range(options.first, options.first + options.pairs), options.workers, options.journal)
    kinds = table.groupby(["data", "search"])
    verdicts = pandas.crosstab([table["data"], table["search"]], table["verdict"])
    print(verdicts.assign(most_nats=kinds["evidence"].max(), cpu_seconds=kinds["seconds"].sum()).round(1))
    print(f"{(table['verdict'] == 'registered').sum()} of {len(table)} registered")
    if wrong := table.index[table["verdict"] != "failed"].tolist():
        print("Seeds that did not fail:", *wrong)
