"""The report in headless Chromium."""

import base64
import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from selenium.webdriver import ActionChains, Keys

import superclique
from superclique.io.decisions import read_decisions
from superclique.io.text import printable
from superclique.maps.view import view_of
from superclique.plot import backdrop
from superclique.report import scene as report_scene
from superclique.report.packing import pack_segments

COUNT_COLOUR = """
    const canvas = map.canvas, colour = map.scene.pens[arguments[0]].colour;
    const wanted = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    map.draw();
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4) {
      count += wanted.every((value, k) => Math.abs(data[i + k] - value) < 25);
    }
    return count;
"""
CHIPS = """
    return [...document.querySelectorAll(arguments[0])].map((canvas) =>
        [...canvas.getContext("2d").getImageData(0, 0, 76, 76).data].filter((_, i) => i % 4 === 1));
"""


@contextmanager
def emulating(page, command, settings, undo, undone):
    page.browser.execute_cdp_cmd(f"Emulation.{command}", settings)
    try:
        yield
    finally:
        page.browser.execute_cdp_cmd(f"Emulation.{undo}", undone)


def before(page):
    page.find("label:has([value=before])").click()
    page.wait(lambda: page.run("return map.back") == 1)


def findings(result):
    return sum(result.summary()["counts"][kind] for kind in ("missing", "gap", "new"))


def test_a_plain_verdict_comes_first_and_nothing_is_fetched(page, job):
    header = page.open(job.folder).find("header").text
    assert re.search(r"Registered\nYou can trust .* a reason to go and look", header)
    assert not re.search("nats|CE90|RMSE", header)
    assert "CE90" in page.find("#figures").text
    assert page.run("return performance.getEntriesByType('resource').length") == 0


def test_users_text_stays_text(page, job):
    page.open(job.folder).find("[type=search]").send_keys("<script>")
    assert page.column("id") == [job.script]
    assert "<i>scene.tif" in page.find("header").text
    assert page.run("return window.attacked") is None


def test_only_named_attributes_and_no_path_are_in_the_page(page, job, series):
    assert page.open(job.folder).run("return features.scene.fields") == []
    assert page.open(series.folder).run("return features.attributes(features.count - 1)") == [
        ["note_1", '@say "hi",␂']
    ]
    text = (series.folder / "report.html").read_text()
    assert not re.search(r"secret|private folder|[\x00-\x08\x0b-\x1f]", text)


def test_packed_segments_come_back(page, job):
    segments = np.random.default_rng(0).uniform(-500, 3e6, (200, 2, 2))
    script = "return unpackSegments(arguments[0]).then((s) => [...s])"
    unpacked = page.open(job.folder).run(script, pack_segments(segments, 0.01))
    np.testing.assert_allclose(np.reshape(unpacked, segments.shape), segments, rtol=0, atol=0.0051)


def test_before_moves_the_map_back_to_where_it_was_given(page, job):
    assert page.open(job.folder).run(COUNT_COLOUR, "matched") > 1000 > page.run(COUNT_COLOUR, "map")
    before(page)
    assert page.run(COUNT_COLOUR, "map") > 1000 > page.run(COUNT_COLOUR, "matched")
    script = "const l = map.layers.find((l) => l.name == 'matched'); return [[...l.segments], [...l.before]]"
    after, given = np.reshape(page.run(script), (2, -1, 2))
    np.testing.assert_allclose(given, view_of(job.result).as_given(after), atol=0.1)


def test_dragging_pans_and_the_button_zooms(page, job):
    start = page.open(job.folder).run("return map.camera")
    ActionChains(page.browser, duration=0).drag_and_drop_by_offset(page.find("#map canvas"), 100, 0).perform()
    page.find("[data-zoom=in]").click()
    moved = {"x": start["x"] - 100 / start["zoom"], "y": start["y"], "zoom": 2 * start["zoom"]}
    assert page.run("return map.camera") == pytest.approx(moved)


def test_any_feature_is_found_by_a_click_before_and_after_and_by_its_id(page, job):
    view, features = view_of(job.result), job.result.features
    chosen = features.query("length > 120").groupby("status").sample(2, replace=True, random_state=0).index
    middles = job.result.reference.geometry[chosen].apply(lambda line: line.interpolate(0.5, normalized=True))
    after = view.from_map(middles.get_coordinates().to_numpy())
    page.open(job.folder)
    for places in (after, view.as_given(after)):
        for name, place in zip(chosen, places, strict=True):
            page.click_map(*place)
            assert page.find(".selected .id").get_attribute("textContent") == name
        before(page)
    page.find("[type=search]").send_keys("h1", Keys.ENTER)
    assert page.column("id")[0] == page.find(".selected .id").text == "h1"
    latitude, longitude = map(float, page.find(".place input").get_attribute("value").split(","))
    assert job.result.reference.geometry["h1"].distance(shapely.Point(longitude, latitude)) < 2e-5


def test_sorting_by_length_starts_with_the_longest_of_all(page, job):
    page.open(job.folder).choose("kind", "matched")
    page.find("[data-key=length] button").click()
    matched = job.result.features.query("status == 'matched'")["length"].round()
    assert matched[page.column("id")].tolist() == matched.nlargest(25).tolist()


def test_the_exports_hold_the_filtered_list_as_text_in_the_right_place(page, series):
    page.open(series.folder).choose("kind", "gap")
    page.decide(0, "wrong", "=2+2 <b>")
    statuses = series.result.features["status"]
    gaps = series.result.gone[statuses[series.result.gone["map_id"]].to_numpy() != "missing"]
    ids = sorted(map(printable, gaps["map_id"]))
    table = pd.read_csv(page.save("[data-export=csv]", "findings.csv"))
    assert sorted(table["id"]) == [f"'{name}" for name in ids]
    assert table.loc[0, ["decision", "note", "note_1"]].tolist() == ["wrong", "'=2+2 <b>", '\'@say "hi",␂']
    points = geopandas.GeoSeries.from_xy(table["longitude"], table["latitude"], crs=4326).to_crs(gaps.crs)
    assert points.distance(gaps.union_all()).max() < 1

    lines = geopandas.read_file(page.save("[data-export=geojson]", "findings.geojson")).to_crs(gaps.crs)
    assert (sorted(lines["map_id"]), lines["note"][0]) == (ids, "=2+2 <b>")
    assert lines.union_all().hausdorff_distance(gaps.union_all()) < 1

    path = page.save("[data-export=gpx]", "findings.gpx")
    assert "=2+2 <b>" in ElementTree.parse(path).findtext("{*}wpt/{*}desc")
    for layer in ("waypoints", "tracks"):
        assert sorted(geopandas.read_file(path, layer=layer)["name"]) == [f"gap {name}" for name in ids]


def test_a_zone_shows_its_totals_and_filters_the_list(page, series):
    page.open(series.folder).find("[data-zone='1']").click()
    assert {"<East>" in about for about in page.column("about")} == {True}
    east = series.result.totals(series.zones).iloc[1]
    assert f"{east['mapped'] / 1000:.3g} km" in page.find("tr:has([data-zone='1'])").text
    assert "2024Q2" in page.find("#totals").text


def test_the_chips_of_a_dated_loss_show_a_hedge_before_and_none_after(page, series):
    page.open(series.folder).choose("kind", "missing")
    contrasts = []
    for chip in page.run(
        "return list.rows.map((row) => features.chips.get(row)).filter((chip) => chip.before)"
    ):
        pair = np.reshape(page.run(CHIPS, f"[data-row='{chip['row']}'] canvas"), (2, 76, 76))
        lines = np.reshape(page.run("return [...features.segments(arguments[0])]", chip["row"]), (-1, 2, 2))
        x, y = (38 + 76 * (lines.mean(axis=1) - chip["centre"]) / chip["side"]).astype(int).T
        contrasts.append(pair[:, y, x].mean(axis=1) - np.median(pair, axis=(1, 2)))
    earlier, later = np.median(contrasts, axis=0)
    assert len(contrasts) >= 3
    assert earlier > later + 30
    page.find(".line:has(figcaption:not(:empty))").click()
    assert re.fullmatch(r"Went (between 2024-..-.. and|by) 2024-..-..\.", page.find(".when").text)
    assert page.run("return document.querySelectorAll('.timeline i').length") == 8


def test_chips_of_a_reduced_image_show_what_the_full_one_does(page, job, tmp_path, monkeypatch):
    full = page.open(job.folder).run(CHIPS, ".line:first-child canvas")[0]
    monkeypatch.setattr(backdrop, "OVERVIEW_SIDE", 40)
    superclique.write_results(job.result, tmp_path)
    assert np.corrcoef(page.open(tmp_path).run(CHIPS, ".line:first-child canvas")[0], full)[0, 1] > 0.9


def test_the_keyboard_alone_selects_copies_decides_and_saves(page, job):
    def tab_to(selector):
        for _ in range(40):
            if page.run("return document.activeElement.matches(arguments[0])", selector):
                return
            page.press(Keys.TAB)
        pytest.fail(f"Tab does not reach {selector}")

    page.open(job.folder).press("b")
    page.wait(lambda: page.run("return map.back") == 1)
    page.run("addEventListener('copy', () => (window.copies = (window.copies ?? 0) + 1))")
    tab_to(".line .id")
    page.press(Keys.ARROW_DOWN)
    page.press("B")
    page.wait(lambda: page.run("return map.back") == 0)
    page.press(Keys.CONTROL, "c")
    tab_to(".place input")
    page.press(Keys.CONTROL, "c")
    assert page.run("return window.copies") == 2
    tab_to("[value=wrong]")
    page.press(Keys.SPACE)
    page.press(Keys.TAB)
    page.press("by the barn")
    assert page.run("return document.querySelector('[value=after]').checked")
    tab_to("#saving button")
    (path := page.downloads / "decisions.geojson").unlink(missing_ok=True)
    page.press(Keys.ENTER)
    page.wait(lambda: path.exists() and path.stat().st_size)
    (saved,) = json.loads(path.read_text())["features"]
    assert [saved["properties"][name] for name in ("decision", "note", "format_version")] == [
        "wrong",
        "by the barn",
        1,
    ]
    assert page.open(job.folder).column("mark")[:3] == ["", "wrong", ""]  # the browser remembers


def test_the_arrow_keys_turn_the_page(page, job):
    page.open(job.folder).choose("kind", "")
    page.find(".line:last-child .id").click()
    last = page.column("id")[-1]
    page.press(Keys.ARROW_DOWN)
    assert page.find("#list footer output").text.startswith("26")
    page.press(Keys.ARROW_UP)
    assert page.find(".selected .id").get_attribute("textContent") == last


def test_two_tabs_keep_each_others_decisions(page, job):
    page.open(job.folder).run("localStorage.clear()")
    page.open(job.folder)
    first = page.browser.current_window_handle
    page.browser.switch_to.new_window()
    page.open(job.folder).decide(0, "confirmed")
    page.browser.close()
    page.browser.switch_to.window(first)
    page.wait(lambda: page.find("#saving output").text.startswith("1 "))
    page.decide(1, "wrong")
    assert page.run("return [...decisions.made.keys()]") == [0, 1]
    page.run("decisions.keep(false); localStorage.clear()")


def test_earlier_decisions_are_shown_and_saved_again_even_if_they_do_not_fit(page, series, tmp_path):
    name = page.open(series.folder).decide(0, "confirmed", "seen")
    first = geopandas.read_file(page.save("#saving button", "decisions.geojson"))
    astray = first.assign(note="<astray>", geometry=first.geometry.translate(1, 0))
    result = replace(series.result, decided=read_decisions([first, astray], series.hedges.crs.srs))
    superclique.write_results(result, tmp_path)
    assert (page.open(tmp_path).column("id")[0], page.column("mark")[0]) == (name, "confirmed")
    assert "<astray> it lies outside the map" in page.find("#misfits").text
    page.decide(1, "wrong")
    assert geopandas.read_file(page.save("#saving button", "decisions.geojson"))["note"].tolist() == [
        "seen",
        "<astray>",
        "",
    ]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler's programs are not installed")
def test_paper_gets_every_listed_row_and_a_map_of_true_shape(page, job, tmp_path):
    page.open(job.folder).choose("kind", "")
    page.find("[name=least]").send_keys("150")
    (tmp_path / "a.pdf").write_bytes(base64.b64decode(page.browser.print_page()))
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "a.pdf", "-"], text=True)
    wanted = {name for name in job.result.features.query("length > 151").index if name.startswith("h")}
    assert len(wanted) > 100
    assert wanted <= set(re.findall(r"(h\d+) .* \d+\.\d{5}, \d+\.\d{5}", text))
    images = subprocess.check_output(["pdfimages", "-list", tmp_path / "a.pdf"], text=True).splitlines()[2:]
    across, down = max((line.split() for line in images), key=lambda cells: int(cells[3]))[12:14]
    assert int(across) == pytest.approx(int(down), abs=1)


def test_on_a_phone_the_list_is_whole_and_a_tap_moves_a_map_in_sight(page, series):
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    with emulating(page, "setDeviceMetricsOverride", phone, "clearDeviceMetricsOverride", {}):
        start = page.open(series.folder).run("return map.camera")
        page.run(
            "const line = [...document.querySelectorAll('.line')].at(-3); line.scrollIntoView(); line.click()"
        )
        box = "const box = document.querySelector(arguments[0]).getBoundingClientRect(); return box.toJSON()"
        canvas, row, choice = (page.run(box, part) for part in ("#map canvas", ".selected", ".decide"))
        assert 0 <= canvas["top"] < canvas["bottom"] - 200 < row["top"] - 199 < choice["bottom"] < 700
        assert page.run("return map.camera") != start
        assert page.run("return document.documentElement.scrollWidth") == 360
        rights = page.run(
            "return [...list.body.querySelectorAll('*')].map((e) => e.getBoundingClientRect().right)"
        )
        assert max(rights) <= 360


def test_without_scripts_there_is_a_picture_and_the_findings(page, series):
    with emulating(
        page, "setScriptExecutionDisabled", {"value": True}, "setScriptExecutionDisabled", {"value": False}
    ):
        page.browser.get((series.folder / "report.html").as_uri())
        assert page.find("noscript img").size["height"] > 300
        assert not page.find("#list").is_displayed()
        places = re.findall(r"(\d+\.\d{5}), (\d+\.\d{5})", page.find("#plain").text)
    assert len(places) == findings(series.result)
    scripted = page.open(series.folder).run("return list.rows.map((row) => features.middle(row).reverse())")
    np.testing.assert_allclose(np.array(places, float), scripted, rtol=0, atol=2e-5)


def test_a_scene_too_full_for_a_page_keeps_its_findings_and_says_so(page, tmp_path, monkeypatch):
    scene = superclique.simulate_lines(3000, clutter=0.02, missed=0.02)
    result = superclique.match(scene.data, scene.map)
    monkeypatch.setattr(report_scene, "BUDGET", 70_000)
    superclique.write_results(result, tmp_path)
    assert page.open(tmp_path).run("return document.getElementById('scene').textContent.length") < 72_000
    assert page.run("return list.rows.length") == findings(result)
    assert "are left out" in page.find(".warning").text


def test_two_maps_show_which_line_is_paired_with_which(page, tmp_path):
    scene = superclique.simulate_lines(200, clutter=0.1, fragments=2)
    result = superclique.match(scene.data, scene.map)
    superclique.write_results(result, tmp_path)
    name = result.pairs["map_id"].mode()[0]
    partners = result.pairs.query("map_id == @name")["data_id"].astype(str)
    page.open(tmp_path).find("[type=search]").send_keys(str(name))
    page.choose("kind", "matched")
    page.find(".line").click()
    assert sorted(page.find(".partners").text.split()[2:]) == sorted(partners)
    assert page.run(COUNT_COLOUR, "partner") > 300
    page.find(".partners button").click()
    assert (page.find(".selected .status").text, page.find(".partners button").text) == ("Data", str(name))


def test_a_failed_match_shows_the_map_as_given_with_a_cause_and_a_command(page, tmp_path):
    for seed, name in enumerate(("my survey.gpkg", "roads.gpkg"), 1):
        lines = shapely.linestrings(superclique.simulate_fields(200, seed=seed) + np.array([500_000, 0]))
        geopandas.GeoSeries(lines, crs=32631).to_file(tmp_path / name)
    result = superclique.match(tmp_path / "my survey.gpkg", tmp_path / "roads.gpkg")
    superclique.write_results(result, tmp_path)
    assert re.search("Failed\nDo not use .* no shift of up to 300 m", page.open(tmp_path).find("header").text)
    assert page.find("pre").text == "superclique match 'my survey.gpkg' roads.gpkg --max-shift 1500 -o retry"
    assert page.run(COUNT_COLOUR, "map") > 500
    assert page.run("return [list, document.querySelector('[name=stage]')]") == [None, None]
    view = view_of(result)
    np.testing.assert_allclose(view.lines, view.as_given(view.lines))
    assert str(tmp_path) not in (tmp_path / "report.html").read_text()
