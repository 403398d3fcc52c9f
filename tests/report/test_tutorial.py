"""Round the year, by the tutorial's own commands: match, decide, match new dates, update, match again."""

import json
import re
import shlex
import shutil
from pathlib import Path

import geopandas
import pandas as pd
import shapely
from click.testing import CliRunner

from superclique.cli import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def run(command):
    program, *words = shlex.split(command.replace("\\\n", " "))
    words = [str(each) for word in words for each in (sorted(Path().glob(word)) if "*" in word else [word])]
    outcome = CliRunner().invoke(main, words, catch_exceptions=False)
    assert (program, outcome.exit_code) == ("superclique", 0), outcome.output


def write_osm(hedges, path):
    """The hedges as ways, and one more round a field: a closed way, which GDAL takes for a polygon."""
    ring = hedges.geometry.iloc[0].centroid.buffer(40, quad_segs=1).exterior
    nodes, ways = {}, ""
    for number, line in enumerate(
        geopandas.GeoSeries([*hedges.geometry, ring], crs=hedges.crs).to_crs(4326), 1
    ):
        refs = "".join(f'<nd ref="{nodes.setdefault(xy, len(nodes) + 1)}"/>' for xy in line.coords)
        tags = '<tag k="barrier" v="hedge"/>' + '<tag k="landuse" v="meadow"/>' * line.is_closed
        ways += f'<way id="{number}">{refs}{tags}</way>\n'
    points = "".join(f'<node id="{k}" lon="{x:.7f}" lat="{y:.7f}"/>\n' for (x, y), k in nodes.items())
    path.write_text(f'<?xml version="1.0"?>\n<osm version="0.6">\n{points}{ways}</osm>')


def decide(page):
    """Overrule the likeliest loss and new line, confirm the next loss, and give up a hedge that shows."""
    page.open(Path("spring-results").absolute()).choose("kind", "missing")
    names = {"spared": page.decide(0, "wrong", "laid, not lost"), "lost": page.decide(1, "confirmed")}
    page.choose("kind", "new")
    page.decide(0, "wrong", "a row of bales")
    page.choose("kind", "matched")
    names["fence"] = page.decide(0, "confirmed", "only a fence")
    shutil.move(page.save("#saving button", "decisions.geojson"), "decisions.geojson")
    return names


def test_the_tutorial_goes_round_the_year(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables, names = {}, None
    for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if "decisions.geojson" in code and names is None:
            names, register = decide(page), Path("hedges.gpkg").read_bytes()
        if "county.osm" in code:
            write_osm(variables["hedges"], Path("county.osm"))
        exec(code, variables) if language == "python" else run(code)

    old, new = (geopandas.read_file(name).set_index("ref") for name in ("hedges.gpkg", "hedges_next.gpkg"))
    log = pd.read_csv("hedges_next_changes.csv")
    assert Path("hedges.gpkg").read_bytes() == register
    assert new.geometry[names["spared"]].equals(old.geometry[names["spared"]])
    assert set(old.index) - set(new.index) == set(log.query("action == 'removed'")["map_id"])
    assert set(new.index) - set(old.index) == set(log.query("action == 'added'")["map_id"])
    by_people = log.query("basis == 'decision'")[["map_id", "action", "note"]].fillna("")
    assert {(names["lost"], "removed", ""), (names["fence"], "removed", "only a fence")} <= set(
        by_people.itertuples(index=False)
    )
    bales = geopandas.read_file("decisions.geojson").query("change == 'new'").to_crs(old.crs).union_all()
    assert new.intersection(bales.buffer(8, cap_style="flat")).length.sum() < bales.length / 2
    assert shapely.equals(variables["edition"].geometry.array, new.geometry.array).all()

    # The new edition is nearer to the ground than the old, and the same images find nothing more to do.
    gone = variables["scene"].gone.union_all().buffer(1)
    before, after = (each.drop(names["spared"]).intersection(gone).length.sum() for each in (old, new))
    assert after < before / 2
    outcomes = [each["outcome"] for each in json.loads(Path("check/summary.json").read_text())["decisions"]]
    assert sorted(outcomes) == ["applied", "applied", "done", "done"]
    run("superclique update check -o hedges_last.gpkg")
    again = pd.read_csv("hedges_last_changes.csv").query("action in ('removed', 'cut', 'added')")
    # What a hedge looks like is learnt from the map, so a doubtful finding may cross the threshold.
    shares = again["length"] / log.query("reason.isna()")["length"].sum()
    assert shares.sum() < 0.2 and shares[again["probability"] > 0.7].sum() < 0.1

    totals = pd.read_csv("results/totals.csv").query("period.isna()").set_index("zone")
    assert (
        totals.loc[["West", "East"], "gone"].round().tolist() == variables["totals"]["gone"].round().tolist()
    )
    assert json.loads(Path("osm-results/summary.json").read_text())["map"]["features"] == len(old) + 1
