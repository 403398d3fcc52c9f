"""Tables that have a column's name twice, as `pandas.concat` leaves them."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import superclique

LINES = superclique.simulate_fields(400)


def layer(lines):
    frame = geopandas.GeoDataFrame(geometry=shapely.linestrings(lines))
    frame = frame.assign(a=np.arange(len(lines)), b=frame.length, c=True)
    return frame.set_axis(["geometry", "size", "size", "size"], axis=1)


@pytest.fixture(scope="module")
def result():
    return superclique.match(layer(LINES), layer(LINES[1:]))


def test_each_keeps_its_own_values_in_the_next_edition(result):
    edition = result.updated()
    assert edition.columns.tolist() == ["geometry", "size", "size", "size"]
    assert edition.iloc[:-1, 1].tolist() == list(range(len(LINES) - 1))
    assert edition.iloc[:, 2].tolist() == pytest.approx(edition.length.tolist())
    assert edition.iloc[:-1, 3].all() and edition.iloc[-1, [1, 3]].isna().all()


def test_naming_one_is_refused_with_the_cause(result):
    marked = result.findings.assign(decision="wrong")
    for use in (
        lambda: superclique.match(LINES, layer(LINES), id_field="size"),
        lambda: result.carried("size"),
        lambda: result.updated(decisions=marked.assign(Decision="confirmed")),
    ):
        with pytest.raises(superclique.InputError, match="several fields"):
            use()
    others = pd.concat([marked, marked[["length"]]], axis=1)
    assert len(result.updated(decisions=others)) == len(LINES) - 1
