"""Headless Chromium, from the programs on PATH.

To renew the docs' picture, let `lpiwatch run` run for a minute, and then:
    python tests/support/browser.py http://127.0.0.1:7580 docs/console.png
"""

import os
import shutil
import sys
import time

from selenium import webdriver

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --window-size=1440,900"
)


def open_chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "needs chromium and chromedriver (Debian: chromium-driver)"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):  # root cannot have one
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


if __name__ == "__main__":
    with open_chromium() as chromium:
        screen = {"width": 1440, "height": 820, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        chromium.get(sys.argv[1])
        time.sleep(3)
        chromium.save_screenshot(sys.argv[2])
