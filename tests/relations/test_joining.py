import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from superclique.relations.joining import join_collinear


def joined(segments, kind=None):
    segments = np.array(segments, float).reshape(-1, 2, 2)
    return join_collinear(segments, np.array(kind or [0] * len(segments)), gap=10, tolerance=0.4)


@given(st.floats(0, np.pi), st.permutations(range(4)))
def test_fragments_of_one_line_become_that_line(angle, order):
    direction = np.array([np.cos(angle), np.sin(angle)])
    along = np.array([[0, 20], [45, 24], [43, 70], [75, 100]])[order]
    lines, group = joined(along[..., None] * direction + 5e6)
    assert group.tolist() == [0, 0, 0, 0]
    assert np.sort((lines[0] - 5e6) @ direction) == pytest.approx([0, 100], abs=1e-6)


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        ([(42, 0), (80, 0)], 1),
        ([(55, 0), (90, 0)], 0),
        ([(42, 3), (80, 3)], 0),
        ([(40, 0), (80, 6)], 0),
    ],
    ids=["another kind", "too far", "beside", "a bend"],
)
def test_what_does_not_continue_a_line_stays_apart(other, kind):
    assert joined([[(0, 0), (40, 0)], other], [0, kind])[1].tolist() == [0, 1]


def test_a_curve_stays_a_chain_of_chords():
    arc = 300 * np.exp(1j * np.linspace(0, 1.5, 46))
    points = np.column_stack([arc.real, arc.imag])
    lines, _ = joined(np.stack([points[:-1], points[1:]], axis=1))
    assert 5 < len(lines) < 20
    assert shapely.distance(shapely.points(points), shapely.multilinestrings(lines)).max() < 1.2


def test_no_fragments():
    assert joined([])[0].shape == (0, 2, 2)
