import numpy as np
import pytest
from sample_files import speckle, write_raster

import superclique


@pytest.mark.parametrize("share", ["a", 0.0, 1, np.nan])
def test_a_bad_false_share_is_named(tmp_path, share):
    with pytest.raises(superclique.InputError, match="false_share"):
        superclique.extract_lines(write_raster(tmp_path / "image.tif", speckle()), false_share=share)


@pytest.mark.parametrize("count", [-1, 0, 2.5])
def test_a_bad_number_of_peaks_is_named(count):
    with pytest.raises(superclique.InputError, match="count"):
        superclique.scattering_peaks(speckle(), count)
