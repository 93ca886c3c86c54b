"""The benchmark and the soak, on settings so small that their figures say nothing of speed."""

import math

import pytest

from lpiwatch.lab.bench import live
from lpiwatch.lab.bench.plan import Plan
from lpiwatch.lab.soak.audit import Audit
from support.pulse_trains import json_lines
from support.service import lpiwatch


def figures(*arguments):
    """A loaded machine may fail a timed figure, so the exit status only has to agree with them."""
    done = lpiwatch(*arguments, "--json")
    found = {figure["name"]: figure for figure in json_lines(done.stdout)}
    assert done.returncode == any(figure["failed"] for figure in found.values()), done.stderr
    return {name: figure["value"] for name, figure in found.items()}


@pytest.mark.parametrize("limit_hz", [3e6, 77e6, 210e6])
def test_bisection_brackets_the_limit_although_single_trials_pass_above_it(monkeypatch, limit_hz):
    tried = []

    def run_trial(plan, rate_hz, seconds):
        lucky = rate_hz not in tried
        tried.append(rate_hz)
        return live.Trial(sent=1, processed=int(lucky or rate_hz <= limit_hz))

    monkeypatch.setattr(live, "run_trial", run_trial)
    *_, found = live.limit(Plan(None))
    assert limit_hz / live.CLOSE_ENOUGH <= found.value * 1e6 <= limit_hz


def test_a_rate_that_the_sender_did_not_reach_does_not_pass():
    assert not live.Trial(sent=9, processed=9, lag_s=1).passed


def test_the_audit_notices_missing_samples_and_growing_memory():
    audit = Audit()
    status = {"topic": "status", "health": "ok", "samples_expected": 10, "samples_in_flight": 0}
    status |= {"samples_processed": 8, "samples_lost": 1, "samples_lost_by_reason": {"fault": 1}}
    audit.see(status)
    audit.memory_mb = list(range(300, 340))
    assert {figure.name for figure in audit.figures(status, 10) if figure.failed} >= {
        "statuses that do not add up",
        "samples neither processed nor lost",
        "memory growth after warm-up",
    }


@pytest.mark.slow
def test_bench():
    found = figures(
        "bench", "stages", "realtime", "detect", "--rate", "500k", "--seconds", 4, "--trials", 1
    )
    assert found["0.5 MS/s live: radars found"] == 2
    assert found["all stages"] > found["detector"] > found["FFTW forward alone (the limit)"] > 0
    assert 0 < found["detect, 0.5 MS/s ci16, two radars"] < math.inf


@pytest.mark.slow
def test_soak():
    found = figures("soak", "--duration", 10)
    assert (found["exit status"], found["samples neither processed nor lost"]) == (0, 0)
    assert any(name.endswith("recovery") for name in found)
