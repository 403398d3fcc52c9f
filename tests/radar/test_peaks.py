import numpy as np
import pytest

from superclique import scattering_peaks


def test_peaks_are_found_to_a_fraction_of_a_pixel_brightest_first():
    y, x = np.indices((40, 50)) + 0.5
    truth = np.array([[30.2, 11.7, 9], [8.9, 25.4, 5], [20.5, 20.5, 2]])
    image = sum(height * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 4) for a, b, height in truth)
    peaks = scattering_peaks(image, 2)
    assert peaks[:, :2] == pytest.approx(truth[:2, :2], abs=0.05)
    assert peaks[:, 2] == pytest.approx(np.log(truth[:2, 2]), abs=0.1)
    assert scattering_peaks(image, 1, refine=False)[0, :2].tolist() == [30.5, 11.5]


def test_a_flat_image_has_none():
    assert scattering_peaks(np.ones((9, 9), np.uint8), 5).shape == (0, 3)
