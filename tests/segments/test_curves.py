"""Winding lines against shapely."""

import numpy as np
import pytest
import shapely
from shapely.ops import substring

from superclique.segments.chains import chains_of
from superclique.segments.curves import Curves


def shapes(curves):
    return shapely.linestrings(curves.xy, indices=curves.of_vertex)


@pytest.fixture(params=range(3))
def walks(request):
    rng = np.random.default_rng(request.param)
    count = rng.integers(2, 9, 20)
    return Curves.of_counts(rng.normal(0, 5, (count.sum(), 2)).cumsum(axis=0), count)


def test_parts_are_shapelys_substrings(walks):
    assert walks.lengths == pytest.approx(shapely.length(shapes(walks)))
    rng = np.random.default_rng(0)
    curve = rng.integers(len(walks), size=50)
    spans = np.sort(rng.uniform(-0.2, 1.2, (50, 2)), axis=1).clip([0, 0.01], [0.99, 1])
    spans *= walks.lengths[curve, None]
    expected = [substring(shapes(walks)[row], *span) for row, span in zip(curve, spans, strict=True)]
    assert shapely.equals_exact(shapes(walks.between(curve, spans)), expected, 1e-6).all()


def test_even_steps_and_smoothing_keep_the_ends(walks):
    even = walks.evenly(1.0)
    assert shapely.distance(shapely.points(even.xy), shapes(walks)[even.of_vertex]).max() < 1e-9
    assert np.diff(even.first) - 1 == pytest.approx(np.maximum(walks.lengths, 1), abs=0.5)


def test_shuffled_segments_chain_up_again(walks):
    segments = np.random.default_rng(0).permutation(walks.segments)
    segments[::2] = segments[::2, ::-1]
    again = Curves.of_chains(segments, chains_of(segments))
    assert np.sort(again.lengths) == pytest.approx(np.sort(walks.lengths))
