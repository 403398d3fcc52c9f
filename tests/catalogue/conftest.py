import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(scope="session")
def draw_chip():
    """A speckled chip of target number `target`, which is 25 scatterers, moved by `shift` (x, y)."""

    def draw(target, seed, shift=(0, 0), shape=(64, 64)):
        layout, rng = np.random.default_rng(target), np.random.default_rng([target, seed])
        places = layout.uniform(-1, 1, (25, 2)) * [12, 8] + np.array(shape[::-1]) / 2 + shift
        field = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        columns, rows = places.astype(int).T
        field[rows, columns] += layout.uniform(15, 60, 25) * rng.uniform(0.7, 1.3, 25)
        return np.abs(ndimage.gaussian_filter(field, 0.8))

    return draw
