"""Accuracy, time and peak memory beside the peers, at three sizes of each job.

    python benchmarks/speed.py [JOB ...]

Each figure comes from a process of its own, which first runs the smallest size so that the kernels are
loaded. The time is the least of up to three runs. Run nothing else meanwhile.
"""

import argparse
import multiprocessing
import pickle
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from jobs import JOBS

RUNS = 3
LONG = 5.0  # seconds: a run that takes longer is not repeated


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )


def prepare(name, size, folder):
    folder.mkdir()
    for file, value in zip(("arguments", "truth"), JOBS[name].make(size, folder), strict=True):
        (folder / file).write_bytes(pickle.dumps(value))


def measure(name, contender, warm_up, folder):
    job = JOBS[name]
    job.contenders[contender](*pickle.loads((warm_up / "arguments").read_bytes()))
    arguments, times = pickle.loads((folder / "arguments").read_bytes()), []
    while len(times) < RUNS and min(times, default=0) < LONG:
        start, answer = time.perf_counter(), None
        answer = job.contenders[contender](*arguments)
        times.append(time.perf_counter() - start)
    memory = peak_gigabytes()
    return job.score(answer, pickle.loads((folder / "truth").read_bytes())), min(times), memory


def report(name, scratch):
    job = JOBS[name]
    print(f"\n| {name}: {job.unit} | By | {job.measure} | Seconds | Times ours | Peak GB |")
    print("|--:|---|--:|--:|--:|--:|")
    folders = [scratch / f"{name}-{size}" for size in job.sizes]
    for size, folder in zip(job.sizes, folders, strict=True):
        alone(prepare, name, size, folder)
        ours = None
        for contender in list(job.contenders)[: None if size <= job.largest_for_peers else 1]:
            score, seconds, memory = alone(measure, name, contender, folders[0], folder)
            ours = ours or seconds
            figures = f"{score:.3f} | {seconds:.3g} | {seconds / ours:.2g} | {memory:.2f}".replace("nan", "")
            print(f"| {size:,} | {contender} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; all by default")
    chosen = parser.parse_args().jobs or list(JOBS)
    if unknown := set(chosen) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            report(name, Path(scratch))
