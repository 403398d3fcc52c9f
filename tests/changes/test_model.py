"""The mathematics of losses, against brute force."""

import itertools
from dataclasses import replace

import numpy as np
import pandas
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.stats import multivariate_normal

from superclique.changes import dates, dating, emissions, presence
from superclique.changes.chain import VARIETIES, Emissions, Marginals, sweep
from superclique.changes.dating import Pooled
from superclique.changes.gone import date_columns
from superclique.changes.priors import BELL, RELIEF_SPREAD, Priors
from superclique.changes.responses import Responses
from superclique.changes.strokes import strokes_of
from superclique.changes.totals import Lengths, totals_table
from superclique.pose.spline import Spline
from superclique.pose.warp import Warp
from superclique.radar.profiles import average_along
from superclique.segments.geometry import lengths, points_along

PRIORS = Priors(arc=5, shares=np.full((2, 2), 0.05), frequency=BELL, faint=np.array([0.02, 0.05]))


def test_the_chain_equals_forward_backward_on_the_full_matrix():
    rng, arc = np.random.default_rng(0), np.array([0, 0, 0, 1, 1, 2, 3])
    moves = PRIORS.transitions(np.array([-0.5, 0, 0.5]), np.array([[0.05, 0.02], [0.1, 0.03]]), 13)
    looks, of_fate = (rng.random(shape, "f") ** 3 for shape in ((7, 3, 3, VARIETIES), (4, 5)))
    look, link = np.array([2, 0, 1, 0, 1]), np.diff(arc, prepend=0)
    found = Marginals(*(np.zeros((7, size), "f") for size in (5, 3, VARIETIES)))
    sweep(0, 7, arc, Emissions(looks, look, of_fate), moves, np.empty((9, 3, 5, VARIETIES), "f"), 0, found)

    prior, matrices = np.kron(np.kron(moves.offset, moves.fate), moves.variety).astype(float), []
    for (jump, fresh), leave in zip(moves.redraw, moves.leave, strict=True):
        fate = np.zeros((5, 5))
        fate[:, 0], fate[0] = leave, leave * moves.fate / moves.fate[0]
        fate += np.diag(1 - fate.sum(axis=1))
        offset = (1 - jump) * moves.walk + jump * moves.offset
        matrices.append(
            np.kron(np.kron(offset, fate), (1 - fresh) * np.eye(VARIETIES) + fresh * moves.variety)
        )
    seen = (looks[:, :, look] * of_fate[arc, None, :, None]).reshape(7, -1)
    forward, backward = [prior * seen[0]], [np.ones(len(prior))]
    for i in range(1, 7):
        forward.append(forward[-1] @ matrices[link[i]] * seen[i])
        backward.insert(0, matrices[link[-i]] @ (seen[-i] * backward[0]))
    exact = (np.array(forward) * backward).reshape(7, 3, 5, VARIETIES)
    exact /= exact.sum(axis=(1, 2, 3), keepdims=True)
    assert found.fate == pytest.approx(exact.sum(axis=(1, 3)), abs=1e-4)
    assert found.offset == pytest.approx(exact.sum(axis=(2, 3)), abs=1e-4)
    assert found.variety == pytest.approx(exact[:, :, 0].sum(axis=1), abs=1e-4)


@pytest.mark.parametrize("offsets", [3, 19])
def test_the_looks_are_the_gaussian_likelihoods(offsets):
    rng, priors = np.random.default_rng(offsets), PRIORS
    weight, expected, size, contrast = rng.uniform(0.3, 1, (4, 1, 4)).astype("f")
    ridge, relief = rng.uniform(0, 1, (2, 1, 4, offsets)).astype("f")
    responses = Responses.blank(1, 4, offsets)._replace(
        weight=weight,
        expected=expected,
        expected_relief=size,
        contrast=contrast[0],
        ridge=ridge,
        relief=relief,
    )
    found = np.empty((1, offsets - 1, 3, VARIETIES), "f")
    looks = emissions.LookTable.of(priors, np.array([0, 2, 4]), np.zeros((1, 3), "f"), np.ones(1))
    emissions.likelihoods(0, 1, np.zeros(1, int), responses, looks, 1, emissions.scratch(3, offsets), found)

    def likelihood(values, mean, scale, there):
        own = sum(np.outer(scale * when, scale * when) for when in (there, ~there)) * emissions.OWN**2
        noise, values = np.diag(1 / weight[0]), values[0].T[1:]
        bare = multivariate_normal(cov=noise).pdf(values)
        return multivariate_normal((mean * there)[0], noise + own).pdf(values) / bare

    means = [(a * expected + u * contrast, h * size) for a, u, h in priors.varieties.T]
    exact = np.array(
        [
            [
                likelihood(ridge, one, contrast, there) * likelihood(relief, two, size, there)
                for one, two in means
            ]
            for there in np.arange(4) < [[0], [2], [4]]
        ]
    ).transpose(2, 0, 1)
    assert found[0] / found.max() == pytest.approx((exact / exact.max() + 3e-3) / 1.003, abs=1e-4)


@given(
    st.lists(st.tuples(*[st.integers(0, 6)] * 4), min_size=1, max_size=12), st.floats(0.03, 5), st.randoms()
)
def test_stretches_cover_each_segment_once_in_any_order(corners, size, random):
    edges = {tuple(sorted([each[:2], each[2:]])) for each in corners if each[:2] != each[2:]} or {
        ((0, 0), (1, 0))
    }
    segments = np.array(sorted(edges), float)
    strokes = strokes_of(segments, size)
    rows = np.arange(len(strokes))
    stretches, (stretch, segment, shares) = strokes[rows], strokes.on_segments(rows, rows + 1)
    spans = strokes.on_axis(segment, shares, stretch)
    assert np.bincount(stretch, spans.sums(rows + 1)) == pytest.approx(rows + 1)
    assert strokes[rows[::3]].ends == pytest.approx(stretches.ends[::3])
    share = np.abs(shares[:, 1] - shares[:, 0])
    assert np.bincount(segment, share) == pytest.approx(np.ones(len(segments)))
    assert np.bincount(stretch, share * lengths(segments)[segment]) == pytest.approx(stretches.length)
    starts = points_along(segments[segment], shares)[np.diff(stretch, prepend=-1) > 0, 0]
    assert starts == pytest.approx(stretches.ends[:, 0])
    shuffled = segments[random.sample(range(len(segments)), len(segments)), ::-1]
    assert strokes_of(shuffled, size)[rows].ends == pytest.approx(stretches.ends)


def test_a_stroke_runs_straight_through_a_junction_and_ends_at_a_corner():
    bar, stem, corner = [[(0, 0), (10, 0)], [(10, 0), (20, 1)]], [(10, 0), (10, 10)], [(10, 10), (20, 10)]
    stretches = strokes_of(np.array([*bar, stem, corner], float), 2)[np.arange(20)]
    assert sorted(np.bincount(stretches.stroke)) == [5, 5, 10]
    assert np.bincount(stretches.arc).tolist() == [5] * 4


def test_a_date_interval_holds_nine_tenths_and_is_empty_before_the_series():
    times = pandas.date_range("2024-01-01", periods=5, name="date")
    posterior = np.array(
        [[0, 0, 1, 0, 0], [0, 0.06, 0.3, 0.55, 0.09], [0.8, 0.2, 0, 0, 0], [0.4, 0.6, 0, 0, 0]]
    )
    days = {name: each.day.fillna(0).tolist() for name, each in date_columns(posterior, times).items()}
    assert days == {"date": [3, 4, 0, 2], "after": [2, 2, 0, 0], "by": [3, 5, 0, 2]}


def pieces(ends, probability, group):
    ends = np.array(ends, float)
    return Lengths(
        lambda: ends, lengths(ends), np.array(probability), np.array(group), np.ones((max(group) + 1, 1))
    )


def test_totals_cover_what_their_probabilities_draw():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    p = rng.beta(0.3, 1.2, 60)[group] * rng.uniform(0.7, 1, 300)
    lines = pieces([[(0, k), (20, k)] for k in range(300)], p, group)
    row = totals_table(lines, np.ones(300), lines, None, np.zeros(1, int)).iloc[0]
    drawn = 20 * (rng.random((4000, 60))[:, group] < p).sum(axis=1)
    assert row["gone"] == pytest.approx(drawn.mean(), rel=0.02)
    assert 0.95 < ((row["gone_low"] <= drawn) & (drawn <= row["gone_high"])).mean() < 0.999


def test_zones_divide_the_lines_that_cross_or_follow_their_borders():
    lines = pieces([[(5, 1), (25, 1)], [(10, 2), (10, 8)], [(1, 0), (5, 0)]], [1.0, 0.0, 0.01], [0, 1, 2])
    zones = np.array([*itertools.starmap(shapely.box, [(0, 0, 10, 9), (10, 0, 20, 9), (50, 0, 60, 9)]), None])
    table = totals_table(lines, np.array([1, 1, 0]), lines, zones, np.zeros(1, int))
    assert table["mapped"].tolist() == [5 + 3 + 4, 10 + 3, 0, 0]
    assert table["observed"].tolist() == [8, 13, 0, 0]
    assert table["gone"].tolist() == pytest.approx([5.04, 10, 0, 0])
    assert table.loc[2:, ["gone_low", "gone_high"]].eq(0).all(axis=None)


def test_totals_allow_for_late_losses_that_left_no_trace():
    lines = pieces([[(0, y), (12, y)] for y in range(40)], [1.0] * 4 + [0.0] * 36, range(40))
    lines = replace(lines, when=np.eye(4)[np.arange(40) % 4])
    table = totals_table(lines, np.ones(40), lines, None, np.arange(4))
    assert table["gone"].tolist() == pytest.approx([12, 12 + 8 / 3, 12 + 8 / 2, 12 + 8])
    assert table["gone_low"].max() <= 12
    assert table["gone_high"].tolist() == pytest.approx([12, 12 + 12 / 3, 12 + 12 / 2, 12 + 12], rel=1e-3)


def test_no_candidate_for_a_new_line_does_not_rule_one_out():
    lines, nothing = pieces([[(0, 0), (1000, 0)]], [0.0], [0]), pieces([[(0, 5), (1, 5)]], [0.0], [0])
    row = totals_table(lines, np.ones(1), nothing, None, np.zeros(1, int)).iloc[0]
    assert row[["new", "new_low", "new_high"]].tolist() == pytest.approx([0, 0, 2])


def arc_showing(last):
    """A line with a strong relief on seven dates, and this ridge and relief on the eighth."""
    ridge, relief = np.array([[(1, 2)] * 7 + [last]], "f").transpose(2, 0, 1)
    ones = np.ones((1, 8), "f")
    return Pooled(10 * ones, ridge, ones, relief, 2 * ones, 0 * ones, 2 * ones[0], PRIORS)


def test_a_date_that_is_unlike_the_line_but_not_blank_is_no_loss():
    standing, blank, odd = (arc_showing(last).doubt(np.array([7])) for last in [(1, 2), (0, 0), (-2, -2)])
    assert standing == 0
    assert blank < 0.7 < 0.95 < odd


def test_the_pooled_ratio_is_the_gaussian_one():
    arc, ones = arc_showing((-1, 0.5)), np.ones(8)
    bare, swing = 1 / 10 + (dating._CROPS[0] * 2) ** 2, (dating._SWING * 2) ** 2
    exact = sum(
        multivariate_normal(mean * ones, (bare + swing) * np.eye(8) + (2 * spread) ** 2).logpdf(shown[0])
        - multivariate_normal(0 * ones, bare).logpdf(shown[0])
        for shown, mean, spread in [(arc.ridge, 1, PRIORS.spread), (arc.relief, 2, RELIEF_SPREAD)]
    )
    assert arc.standing_on(np.ones((8, 1), bool), np.ones((1, 8), bool)) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("bend", [0.2, 4.0], ids=["gentle", "steep"])
def test_dense_points_are_located_to_a_tenth_of_a_pixel(bend):
    rng = np.random.default_rng(0)
    warp = Warp(spline=Spline(np.zeros(2), 40.0, rng.normal(0, bend, (9, 9, 2))))
    xy = rng.uniform(20, 200, (2000, 2))
    assert dates._smoothly_back(warp, xy) == pytest.approx(warp.inverse(xy), abs=0.1)


@given(st.lists(st.tuples(st.sampled_from([0, 1e-9, 0.01, 0.3, 1]), st.booleans()), min_size=3, max_size=20))
def test_p_missing_is_what_three_quarters_of_the_seen_length_reach(stretches):
    gone, seen = (np.array(each, kind) for each, kind in zip(np.transpose(stretches), "f?", strict=True))
    span, found = (np.zeros(1, int), np.array([0.5]), np.array([len(gone) - 0.5])), np.zeros(1)
    presence._low_quantiles(0, 1, np.arange(2), *span, np.ones(1), gone, seen, found)
    halves = gone.repeat(2)[1:-1][seen.repeat(2)[1:-1]]
    exact = np.quantile(halves, 0.25, method="inverted_cdf") if len(halves) else np.nan
    assert found[0] == pytest.approx(exact, nan_ok=True)


def test_profiles_are_means_of_the_bilinear_image_and_bridge_nodata_on_a_flank():
    rng = np.random.default_rng(0)
    image, profiles = rng.uniform(1, 2, (40, 50)).astype("f"), np.empty((3, 19), "f")
    image[30:] = np.nan
    frames = np.array([[(20.3, y), (3, 0), (0.1, 0.5)] for y in (10.4, 26.2, 28.6)], "f")
    average_along(image, frames, 2, profiles)
    across, along = np.arange(-9, 10)[:, None, None], np.array([-1, 0, 1])[:, None] / 3
    places = [middle + along * extent + across * step for middle, extent, step in frames]
    exact = map_coordinates(image, np.transpose(places, (3, 0, 1, 2))[::-1], order=1).mean(axis=2)
    assert profiles[:2] == pytest.approx(pandas.DataFrame(exact[:2]).ffill(axis=1).to_numpy(), abs=1e-4)
    assert np.isnan(exact[1]).any() and not profiles[2].any()
