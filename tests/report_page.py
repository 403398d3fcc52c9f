"""A report in headless Chromium, handled as its reader would."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1500,1400"
)
CLICK_PLACE = """
    const [x, y] = arguments, box = map.canvas.getBoundingClientRect(), { camera } = map;
    const [right, down] = [(x - camera.x) * camera.zoom, (y - camera.y) * camera.zoom];
    return [box.left + box.width / 2 + right, box.top + box.height / 2 + down];
"""


@contextmanager
def chromium(downloads):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.arguments.extend(FLAGS.split())
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)}
        )
        yield Page(browser, downloads)


class Page:
    def __init__(self, browser, downloads):
        self.browser, self.downloads, self.run = browser, downloads, browser.execute_script

    def open(self, folder):
        self.browser.get((folder / "report.html").as_uri())
        self.run("return ready")
        return self

    def errors(self):
        return [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def column(self, name):
        return self.run(f"return [...document.querySelectorAll('.line .{name}')].map((e) => e.textContent)")

    def choose(self, name, value):
        Select(menu := self.find(f"select[name={name}]")).select_by_value(value)
        self.run(
            "arguments[0].dispatchEvent(new Event('input', {bubbles: true}))", menu
        )  # the driver omits it

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def wait(self, condition):
        WebDriverWait(self.browser, 20, 0.03).until(lambda _: condition())

    def click_map(self, x, y):
        """Click on a point of the scene, wherever the map now shows it."""
        x, y = self.run(CLICK_PLACE, float(x), float(y))
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def decide(self, row, decision, note=""):
        """Decide on the row at that place in the list, and return its id."""
        self.browser.find_elements("css selector", ".line .id")[row].click()
        self.find(f".decide [value={decision}]").click()
        self.find(".decide input").send_keys(note)
        return self.column("id")[row]

    def save(self, selector, name):
        """Click a button, and return the file that it gives."""
        path = self.downloads / name
        path.unlink(missing_ok=True)
        self.find(selector).click()
        self.wait(lambda: path.exists() and path.stat().st_size)
        return path
