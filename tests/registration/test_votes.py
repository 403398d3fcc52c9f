"""The oriented energy, and the pixels' votes."""

import numpy as np
import pytest
from sample_files import speckle

from superclique.registration.pixels.energy import DIRECTIONS, MARGIN, oriented_energy
from superclique.registration.pixels.patches import best_shift
from superclique.registration.pixels.votes import Energy


@pytest.mark.parametrize("direction", range(DIRECTIONS))
@pytest.mark.parametrize("line", ["ridge", "valley", "step"])
def test_a_line_has_most_energy_in_its_own_direction(line, direction):
    y, x = np.mgrid[-30:31, -30:31]
    angle = np.pi * direction / DIRECTIONS
    across = y * np.cos(angle) - x * np.sin(angle)
    level = {"ridge": np.exp(-(across**2)), "valley": -np.exp(-(across**2)), "step": np.tanh(across)}[line]
    energy = oriented_energy(np.exp(level).astype("float32"))
    assert energy[:, 27:34, 27:34].mean(axis=(1, 2)).argmax() == direction


def test_the_energy_favours_no_direction_and_ignores_the_gain_and_nodata():
    amplitude = np.sqrt(speckle((200, 200))).astype("float32")
    amplitude[:60] = np.nan
    energy = oriented_energy(amplitude)
    assert not energy[:, :59].any()
    assert energy.sum(axis=0) == pytest.approx(0, abs=1e-5)
    assert oriented_energy(100 * amplitude) == pytest.approx(energy, abs=1e-3)


def test_a_vote_is_the_sum_of_the_energy_under_the_shifted_piece():
    planes = np.random.default_rng(0).normal(size=(DIRECTIONS, 60, 60)).astype("float32")
    upright = np.array([[(12.5, 20.0), (12.5, 28.0)]])  # three stations, of which some shifts reach the rim
    (votes,) = Energy(planes, np.zeros(2)).votes(upright, np.ones(1), np.zeros(1, np.intp), 1, 6)
    planes[:, :, :MARGIN] = 0
    expected = sum(planes[DIRECTIONS // 2, row - 6 : row + 7, 6:19] for row in (21, 24, 26)) * 8 / 3
    assert votes == pytest.approx(expected - expected.mean(), abs=1e-4)


@pytest.mark.parametrize(("spread", "height"), [(1.0, 7.0), (1.4, 7 * 1.1 / 1.4), (4.0, 7 / 1.5)])
def test_a_peak_counts_for_less_where_chance_digs_deep_troughs(spread, height):
    z = np.minimum(np.random.default_rng(0).normal(0, spread, (101, 101)), 5)
    z[40, 70] = 7
    shift, nats, _ = best_shift(z)
    assert shift == pytest.approx([20, -10], abs=0.5)
    assert nats == pytest.approx(height**2 / 2, rel=0.06)
