"""Processes for a sweep. Its trials are small and mostly Python, so threads would take turns."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from ..compute import cores


@contextmanager
def worker_processes(count: int | None = None) -> Iterator[Executor]:
    """A pool of `count` processes, or one for each core. Ctrl-C is left to the parent, which ends them."""
    context, ignore = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count or cores(), context, signal.signal, ignore) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise
