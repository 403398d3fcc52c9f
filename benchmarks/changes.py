"""Precision, recall and calibration of `gone` and `new` by length, in simulated images of 1, 4 and 16 dates.

python benchmarks/changes.py [--scenes 3] [--sarthe FOLDER]

The folder holds IGN's BD TOPO layers ZONE_VEGETATION.shp and ROUTE.shp. Without it the land is generated.
"""

import argparse
import tempfile
from pathlib import Path

import geopandas
import pandas

import superclique
from superclique.experiments.simulate.country.scene import length_near

NEAR = 15  # metres: a pixel and a half
CHANGES = {"removed": 0.07, "gapped": 0.25, "planted": 0.08}


def land_in(folder):
    plants = geopandas.read_file(folder / "ZONE_VEGETATION.shp", encoding="latin1")
    is_hedge = plants["NATURE"] == "Haie"
    return {"hedges": plants[is_hedge], "woods": plants[~is_hedge], "roads": folder / "ROUTE.shp"}


def trial(land, seed):
    """For each claim, and for each true change, its length and how much of that the other side bears out."""
    scene = superclique.simulate_country(**land, **CHANGES, dates=16, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        paths = scene.write(folder)
        for dates in (1, 4, 16):
            result = superclique.match(paths[:dates], scene.register)
            for change in ("gone", "new"):
                found, true = getattr(result, change), getattr(scene, change)
                for side, lines, others in (("precision", found, true), ("recall", true, found)):
                    near = length_near(lines, others, NEAR) if len(lines) and len(others) else 0.0
                    columns = {"length": lines.length, "near": near, "probability": lines.get("probability")}
                    yield pandas.DataFrame(columns).assign(change=change, dates=dates, side=side)


def share_near(table, *groups):
    sums = table.groupby(list(groups), observed=True)[["near", "length"]].sum()
    return (sums["near"] / sums["length"]).unstack().round(2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=3)
    parser.add_argument("--sarthe", type=Path)
    options = parser.parse_args()
    land = land_in(options.sarthe) if options.sarthe else {"hedges": 2000}
    table = pandas.concat(
        [part for seed in range(options.scenes) for part in trial(land, seed)], ignore_index=True
    )
    print(share_near(table, "change", "dates", "side"))
    claims = table[table["side"] == "precision"].astype({"probability": float})
    print(
        share_near(
            claims.assign(stated=pandas.cut(claims["probability"], [0.3, 0.7, 0.9, 1])), "change", "stated"
        )
    )
