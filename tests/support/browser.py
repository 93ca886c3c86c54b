"""Headless Chromium, from the programs on PATH."""

import os
import shutil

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
