"""Winding lines that carry one another on, and that end on others."""

import numpy as np
import pytest

from superclique.relations.continuing import bridges, linked
from superclique.relations.ends import ended_on
from superclique.segments.curves import Curves
from superclique.segments.grid import grid_of

OPTIONS = {"gap": 10, "tolerance": 1.5, "tip": 6}


def straight(*segments):
    return Curves.straight(np.array(segments, float))


@pytest.mark.parametrize("seed", range(5))
def test_the_chords_of_an_arc_become_one_line_in_any_order(seed):
    rng = np.random.default_rng(seed)
    angles = np.arange(8)[:, None] * 0.25 + [0, 0.25] + rng.uniform(-0.03, 0.03, (8, 2))  # gaps and overlaps
    chords = rng.permutation(60 * np.stack([np.cos(angles), np.sin(angles)], axis=-1))
    chords[::2] = chords[::2, ::-1]
    arc = linked(Curves.straight(chords), **OPTIONS, spacing=1.5)[0]
    assert arc.lengths == pytest.approx([60 * np.ptp(angles)], rel=0.01)
    assert np.hypot(*arc.xy.T) == pytest.approx(60, abs=0.8)


@pytest.mark.parametrize(
    "other", [[(21, 1), (21, 20)], [(22, 4), (40, 4)], [(32, 0), (50, 0)]], ids=["corner", "aside", "far"]
)
def test_what_does_not_carry_a_line_on_stays_apart(other):
    assert len(linked(straight([(0, 0), (20, 0)], other), **OPTIONS, spacing=1.5)[0]) == 2


def test_at_a_fork_the_straighter_branch_goes_on():
    fork = linked(
        straight([(0, 0), (20, 0)], [(22, 0), (40, 8)], [(22, 0), (60, 0)]), **OPTIONS, spacing=1.5
    )[0]
    assert sorted(fork.lengths) == pytest.approx([np.hypot(18, 8), 60])


def test_ends_move_to_a_crossing_or_to_a_free_end_and_no_further():
    network = grid_of(np.array([[(0, -20), (0, 50)], [(30, -5), (30, 5)], [(32, 21), (50, 21)]], float))
    lines = straight([(2, 0), (31, 0)], [(-1, 20), (30, 20)], [(5, 40), (30, 40)])
    ends = ended_on(lines, network, reach=3, tip=6).tips(1)[:, 1]
    assert ends == pytest.approx(np.array([(0, 0), (30, 0), (0, 20), (32, 21), (5, 40), (30, 40)]))


def test_only_dead_ends_that_face_each_other_are_bridged():
    facing, aside = [[(0, 0), (20, 0)], [(45, 0), (28, 0)]], [[(50, 9), (70, 9)]]
    junction = [[(-8, 0), (-30, 0)], [(-8, 0), (-8, 9)], [(-8, 0), (-8, -9)]]
    found = bridges(np.array(facing + aside + junction, float), **OPTIONS)
    assert np.sort(found, axis=1).tolist() == [[[20, 0], [28, 0]]]
