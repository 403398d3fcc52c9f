"""Lanes against NumPy."""

import numpy as np
import pytest

from superclique.compute import kernel
from superclique.simd import LANES, exp, full, largest, load, load_part, maximum, store, store_part, total


@kernel
def worked(rows, short, results):
    one, other = load(rows, (0, 0)), load(rows, (1, 0))
    store(results, (0, 0), 2 * one - other * one + full(0.5) - 1)
    store(results, (1, 0), exp(maximum(one, other)))
    store(results, (2, 0), load_part(short, (0, 2)))
    store_part(short, (0, 3), one)
    return total(one), largest(other)


def test_lanes_compute_as_arrays_do_and_stay_within_their_row():
    one, other = rows = -np.random.default_rng(0).exponential(8, (2, LANES)).astype("f")
    short, results = np.ones((2, 7), "f"), np.empty((3, LANES), "f")
    assert worked(rows, short, results) == pytest.approx((one.sum(), other.max()))
    assert results[0] == pytest.approx(2 * one - other * one - 0.5, rel=1e-5)
    assert results[1] == pytest.approx(np.exp(rows.max(axis=0)), abs=1e-5)
    assert results[2].tolist() == [1] * 5 + [0] * 11
    assert short.ravel().tolist() == [1, 1, 1, *one[:4], *[1] * 7]
