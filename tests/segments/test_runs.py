import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from superclique.segments.geometry import canonical, divided, lengths
from superclique.segments.grid import grid_of, near, scratch
from superclique.segments.runs import find_runs
from superclique.segments.votes import Ballot, pooled_peaks

seeds = st.integers(0, 2**32 - 1)
ROAD = np.array([[[0, 0], [100, 0]], [[200, 0], [100, 0]], [[100, 0], [100, 80]]], float)


def scattered(rng, count):
    return rng.uniform(0, 500, (count, 1, 2)) + rng.normal(0, 1, (count, 2, 2)) * rng.lognormal(
        3, 1, (count, 1, 1)
    )


@given(seeds)
def test_canonical_order_ignores_rows_and_directions(seed):
    rng = np.random.default_rng(seed)
    segments = rng.integers(0, 6, (40, 2, 2)).astype(float)  # many share a middle
    mixed = np.where(rng.random((40, 1, 1)) < 0.5, segments, segments[:, ::-1])[rng.permutation(40)]
    ordered, rows, flipped = canonical(mixed)
    assert (ordered == canonical(segments)[0]).all()
    assert (np.where(flipped[:, None, None], ordered[:, ::-1], ordered) == mixed[rows]).all()


@given(seeds)
def test_divided_segments_keep_their_length(seed):
    segments = scattered(np.random.default_rng(seed), 20)
    parts, row = divided(segments, 15.0)
    assert lengths(parts).max() <= 15 + 1e-9
    assert np.bincount(row, lengths(parts)) == pytest.approx(lengths(segments))


@given(seeds, st.floats(0, 80), st.sampled_from([0, 1e4, 1e8]))
def test_the_grid_finds_once_all_that_brute_force_finds(seed, margin, stray):
    rng = np.random.default_rng(seed)
    grid, queries = (
        grid_of(np.concatenate([scattered(rng, 80), ROAD - stray])),
        1.4 * scattered(rng, 10) - 100,
    )
    visited, found = scratch(grid)
    for visitor, query in enumerate(queries, 1):
        listed = found[: near(grid, query, margin, visitor, visited, found)].tolist()
        close = shapely.distance(shapely.linestrings(grid.segments), shapely.linestrings(query)) <= margin
        assert len(listed) == len(set(listed))
        assert set(np.flatnonzero(close)) <= set(listed)


def test_a_segment_past_a_junction_is_one_run_of_two_pieces():
    runs = find_runs(np.array([[[20.0, -1], [170, -3]]]), grid_of(ROAD), gate=8)
    assert runs.pieces.model.tolist() == [0, 1]
    assert runs.pieces.on_model == pytest.approx(np.array([[0.2, 1], [1, 0.3]]), abs=1e-3)
    assert runs.across[0] == pytest.approx([1, 3], abs=1e-2)
    assert runs.cover[0] == pytest.approx([1, 0.75], abs=1e-2)


def test_a_slight_overshoot_is_no_piece():
    runs = find_runs(np.array([[[10.0, 0], [102, 0]]]), grid_of(ROAD), gate=8)
    assert runs.pieces.model.tolist() == [0]
    assert runs.cover[0] == pytest.approx([90 / 92, 0.9])


def test_no_run_is_lost_when_the_tables_fill():
    lanes = np.array([[[0, y], [100, y]] for y in np.linspace(-7, 7, 5)])
    data = np.tile([[10.0, 0], [90, 0]], (3000, 1, 1))
    assert np.bincount(find_runs(data, grid_of(lanes), gate=8).data).tolist() == [5] * 3000


@given(seeds)
def test_the_votes_peak_at_the_shift(seed):
    rng = np.random.default_rng(seed)
    model, shift = scattered(rng, 60), rng.uniform(-80, 80, 2)
    data = np.concatenate([model[:30] - shift, scattered(rng, 60)])
    assert pooled_peaks(data, grid_of(model), Ballot(4.0, 25))[0][0] == pytest.approx(shift, abs=4)
