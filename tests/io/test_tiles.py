import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from superclique.io.tiles import place, run_tasks, stream_tasks, tiles


def test_tiles_cover_each_pixel_once():
    count = np.zeros((50, 71), int)
    for window in tiles(count.shape, 16):
        count[place(window, (0, 50, 0, 71))] += 1
    assert (count == 1).all()


def test_outcomes_keep_the_order_of_the_tasks():
    steps = []
    outcomes = run_tasks(
        lambda k: time.sleep(0.01 * (3 - k)) or k, range(3), None, lambda *s: steps.append(s)
    )
    assert outcomes == [0, 1, 2]
    assert steps == [("tiles", 1, 3), ("tiles", 2, 3), ("tiles", 3, 3)]


def test_a_stream_runs_only_a_little_ahead():
    started = []
    with ThreadPoolExecutor(2) as executor:
        stream = stream_tasks(started.append, list(range(100)), executor, ahead=4)
        next(stream)
    assert sorted(started) == [0, 1, 2, 3]


def test_an_interruption_cancels_the_rest():
    def interrupt(*_):
        raise KeyboardInterrupt

    started = []
    with ThreadPoolExecutor(1) as executor, pytest.raises(KeyboardInterrupt):
        run_tasks(lambda k: started.append(k) or time.sleep(0.02), range(200), executor, interrupt)
    assert len(started) < 100
