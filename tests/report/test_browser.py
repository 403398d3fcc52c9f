"""The report in headless Chromium."""

import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

import superclique
from superclique.maps.view import view_of
from superclique.plot import backdrop
from superclique.report.packing import pack_segments

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1500,1400"
)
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


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.arguments.extend(FLAGS.split())
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def visit(browser, folder):
    browser.get((folder / "report.html").as_uri())
    browser.execute_script("return ready")
    return browser


@pytest.fixture
def page(browser, job):
    yield visit(browser, job.folder)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def find(page, selector):
    return page.find_element("css selector", selector)


def column(page, name):
    return page.execute_script(
        f"return [...document.querySelectorAll('tbody .{name}')].map(e => e.textContent)"
    )


def test_the_verdict_comes_first_and_nothing_is_fetched(page):
    assert find(page, "h1").text == "Registered"
    assert find(page, ".facts").rect["y"] < find(page, "#map").rect["y"]
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_users_text_stays_text(page, job):
    find(page, "[type=search]").send_keys("<script>")
    assert column(page, "id") == [job.script]
    assert "<i>scene.tif" in find(page, "header").text
    assert page.execute_script("return window.attacked") is None


def test_packed_segments_come_back(page):
    segments = np.random.default_rng(0).uniform(-500, 30_000, (200, 2, 2))
    packed = pack_segments(segments)
    unpacked = page.execute_script("return unpackSegments(arguments[0]).then((s) => [...s])", packed)
    np.testing.assert_allclose(np.reshape(unpacked, segments.shape), segments, atol=0.51 * packed["step"])


def test_before_moves_the_map_back_to_where_it_was_given(page, job):
    assert page.execute_script(COUNT_COLOUR, "matched") > 1000 > page.execute_script(COUNT_COLOUR, "map")
    find(page, "label:has([value=before])").click()
    WebDriverWait(page, 10, 0.1).until(lambda _: page.execute_script("return map.back") == 1)
    assert page.execute_script(COUNT_COLOUR, "map") > 1000 > page.execute_script(COUNT_COLOUR, "matched")
    script = (
        "const l = map.scene.layers.find((l) => l.name == 'matched'); return [[...l.segments], [...l.drift]]"
    )
    after, drift = np.reshape(page.execute_script(script), (2, -1, 2))
    np.testing.assert_allclose(after + drift, view_of(job.result).as_given(after), atol=0.1)


def test_dragging_pans_and_the_button_zooms(page):
    start = page.execute_script("return map.camera")
    ActionChains(page, duration=0).drag_and_drop_by_offset(find(page, "#map canvas"), 100, 0).perform()
    find(page, "[data-zoom=in]").click()
    moved = {"x": start["x"] - 100 / start["zoom"], "y": start["y"], "zoom": 2 * start["zoom"]}
    assert page.execute_script("return map.camera") == pytest.approx(moved)


def test_the_list_filters_sorts_and_leads_to_the_map_and_back(page, job):
    missing = job.result.features.query("status == 'missing'").sort_values("length", ascending=False)
    find(page, "#list label:has([value=missing])").click()
    find(page, "[data-key=length] button").click()
    assert column(page, "id") == missing.index[:25].tolist()
    find(page, "tbody tr").click()
    page.execute_script("list.reveal(null)")
    find(page, "#map canvas").click()  # in its middle, where the feature now lies
    assert find(page, ".selected .id").get_attribute("textContent") == missing.index[0]


def test_chips_of_a_reduced_image_show_what_the_full_one_does(page, job, tmp_path, monkeypatch):
    chip = (
        "return [...document.querySelector('tbody canvas').getContext('2d').getImageData(0, 0, 76, 76).data]"
    )
    full = page.execute_script(chip)[::4]
    monkeypatch.setattr(backdrop, "OVERVIEW_SIDE", 40)
    superclique.write_results(job.result, tmp_path)
    assert np.corrcoef(visit(page, tmp_path).execute_script(chip)[::4], full)[0, 1] > 0.9


def test_a_failed_match_of_lines_has_a_map_but_no_list(page, tmp_path):
    result = superclique.match(
        superclique.simulate_fields(200, seed=1), superclique.simulate_fields(200, seed=2)
    )
    superclique.write_results(result, tmp_path)
    assert find(visit(page, tmp_path), "h1").text == "Failed"
    assert page.execute_script(COUNT_COLOUR, "map") > 500
    assert page.execute_script("return list") is None
