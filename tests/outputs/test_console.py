"""The console in a real browser."""

import numpy as np
import pytest

from lpiwatch.outputs.web import routes
from lpiwatch.transport.keys import make_keys
from support.browser import open_chromium
from support.outputs import DWELL, HOSTILE_NAME, NO_LOSS
from support.service import wait_until

pytestmark = pytest.mark.slow

FIRST_COLOUR, SECOND_COLOUR, LOST_COLOUR = (92, 207, 230), (214, 162, 255), (96, 28, 32)


class Page:
    def __init__(self, browser):
        self.browser = browser

    def text(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return " | ".join(self.browser.execute_script(script, selector))

    def wait_for(self, selector, words):
        wait_until(lambda: words in self.text(selector), explain=lambda: self.text(selector))

    def pixels(self, selector, colour):
        """Count the canvas's pixels that have about this colour."""
        script = """
            const [selector, colour] = arguments;
            const canvas = document.querySelector(selector + " canvas");
            const data = canvas.getContext("2d").getImageData(0, 0, 2000, 1000).data;
            let count = 0;
            for (let i = 0; i < data.length; i += 4)
              count += data[i + 3] > 128 && colour.every((v, c) => Math.abs(data[i + c] - v) < 12);
            return count;"""
        return self.browser.execute_script(script, selector, colour)


@pytest.fixture(scope="module")
def browser():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, monkeypatch):
    # These outputs have no supervisor behind them, whose silence would be an alarm of its own.
    monkeypatch.setattr(routes.Metrics, "report_age_s", 0.0)
    yield Page(browser)
    browser.get("about:blank")
    faults = [line for line in browser.get_log("browser") if line["source"] != "network"]
    assert [line for line in faults if line["level"] == "SEVERE"] == []


def send_a_scene(outputs):
    outputs.send("emitter", change="appeared")
    outputs.send("emitter", emitter="E2", pri_s=120e-6, label="steady", period_s=None, unseen_s=7)
    for number in range(100):
        outputs.dwell(["E1", "E2"][number % 2 :], score=14)
    outputs.history("E1", -60 + 20 * np.cos(np.arange(200) / 20))
    outputs.history("E2", [-70] * 200)
    outputs.send("asp")
    outputs.send("asp", emitter="E2", label="steady", period_s=None, probabilities={"steady": 1})
    outputs.telemetry()
    outputs.send("status")


def test_a_console_that_opens_late_shows_the_picture(outputs, page):
    send_a_scene(outputs)  # and nothing after it
    page.browser.get(outputs.url)
    page.wait_for("#period", "12.04 s")
    assert page.text("tbody tr:first-child td") == (
        "E1 | confirmed | 3.5000 ms | 200 µs | 2.80025 GHz | 1.00 MHz | "
        "-12.5 dB | 12.04 s | 97 % | now"
    )
    assert page.text("tbody tr:last-child td").endswith("steady | 97 % | 7 s ago")
    assert page.text("#health, #noise, #headroom") == "receiving | -40.0 dBFS | 90 %"
    assert "appeared, PRI 3.5000 ms" in page.text("#events li")
    for plot in ("#power", "#pacf"):
        wait_until(lambda plot=plot: page.pixels(plot, FIRST_COLOUR) > 100)
    assert (
        page.pixels("#score", SECOND_COLOUR) > 20 and page.pixels("#waterfall", SECOND_COLOUR) > 20
    )
    assert page.pixels("#waterfall", LOST_COLOUR) == 0
    loaded = page.browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded and all(entry["name"].startswith(outputs.url) for entry in loaded)

    page.browser.find_element("css selector", "tbody tr:last-child").click()
    page.wait_for("#period", "steady not turning")
    wait_until(
        lambda: page.pixels("#power", SECOND_COLOUR) and not page.pixels("#power", FIRST_COLOUR)
    )


def test_loss_a_stall_and_a_lost_connection_are_plain(start_outputs, page, monkeypatch):
    outputs = start_outputs()
    page.browser.get(outputs.url)
    page.wait_for("#health", "starting")
    send_a_scene(outputs)
    page.wait_for("#health", "receiving")
    alarm = page.browser.find_element("id", "alarm")
    assert not alarm.is_displayed()

    outputs.dwells += 50
    outputs.dwell()
    loss = {
        "samples_lost": 50 * DWELL,
        "samples_lost_by_reason": NO_LOSS | {"upstream": 50 * DWELL},
    }
    outputs.send(
        "status", health="degraded", problems=["lost"], samples_expected=200 * DWELL, **loss
    )
    page.wait_for("#alarm", "Degraded: lost")
    assert alarm.is_displayed() and page.text("#lost") == "10,000,000 (25.00 %)"
    wait_until(lambda: page.pixels("#waterfall", LOST_COLOUR) > 1000)

    outputs.send("status", health="stalled", problems=["no samples are arriving"])
    page.wait_for("#alarm", "Stalled: no samples are arriving")
    assert page.browser.title == "STALLED · north · lpiwatch"
    with monkeypatch.context() as stuck:
        stuck.setattr(routes.Metrics, "report_age_s", 30.0)
        page.wait_for("#alarm", "has not reported for 30 s")

    outputs.close()
    page.wait_for("#alarm", "No connection to the service")
    restarted = start_outputs("run2", http=outputs.address)
    restarted.send("status")
    page.wait_for("#health", "receiving")
    assert not alarm.is_displayed() and page.text("tbody tr") == ""
    restarted.send("status", final=True)
    restarted.close()
    page.wait_for("#alarm", "The run has ended")


def test_with_a_token_and_a_name_full_of_markup(start_outputs, page, tmp_path):
    make_keys(tmp_path, [])
    outputs = start_outputs(receiver=HOSTILE_NAME, keys=tmp_path / "service")
    send_a_scene(outputs)
    outputs.send("status", health="degraded", problems=[HOSTILE_NAME])
    token = (tmp_path / "service" / "http-token").read_text()
    page.browser.get(f"http://operator:{token}@{outputs.address}/")
    page.wait_for("#period", "12.04 s")
    assert page.text("#receiver") == HOSTILE_NAME and HOSTILE_NAME in page.text("#alarm")
    assert len(page.browser.find_elements("css selector", "img")) == 1  # our own icon


def test_a_console_past_the_limit_is_told_so(outputs, page, monkeypatch):
    monkeypatch.setattr(routes, "MAX_BROWSERS", 1)
    with outputs.open("/console/updates"):
        page.browser.get(outputs.url)
        page.wait_for("#alarm", "consoles are open already")
    page.wait_for("#health", "starting")
