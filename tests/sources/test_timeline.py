import numpy as np
import pytest

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.sources import pacing
from lpiwatch.sources.base import Source
from lpiwatch.sources.live.holes import HoleCheck
from lpiwatch.sources.timeline import Timeline, Tuning
from support.live import UNIX_NS, FakeWall, in_place, lost, ramp

RATE_HZ = 10_000
TUNING = Tuning(RATE_HZ, 1e9)
CHUNK = ramp(0, 1000)  # 0.1 s


def arriving_at(times_s):
    wall = FakeWall()
    timeline = Timeline(wall)
    holes, blocks = HoleCheck(timeline), []
    for wall.now_s in times_s:
        blocks += holes.add(timeline.place(CHUNK, TUNING), wall.now_s)
    return blocks


def time_error_s(block, wall_s):
    return (block.clock.time_ns(block.end) - UNIX_NS) / 1e9 - wall_s


@pytest.mark.parametrize("ppm", [-190, 0, 190])
def test_drift_and_jitter_are_no_loss_and_time_keeps_up(ppm):
    due_s = np.arange(12_000) * 0.1 * (1 + ppm * 1e-6)
    delays_s = np.random.default_rng(1).exponential(0.02, len(due_s))
    blocks = arriving_at(np.maximum.accumulate(due_s + delays_s).tolist())
    assert lost(blocks) == 0
    assert abs(time_error_s(blocks[-1], due_s[-1])) < 0.02  # uncorrected, it would be 0.23 s


def test_a_receiver_that_is_too_slow_loses_the_difference():
    blocks = arriving_at((np.arange(6000) * 0.1 * 1.001).tolist())
    assert lost(blocks) == pytest.approx(0.6 * RATE_HZ, abs=0.07 * RATE_HZ)


@pytest.mark.parametrize("hole_s", [0.1, 0.7, 30])
def test_a_hole_is_counted_once_and_time_is_right_after_it(hole_s):
    times_s = [0.1 * n + hole_s * (n >= 50) for n in range(150)]
    blocks = arriving_at(times_s)
    assert lost(blocks) == pytest.approx(hole_s * RATE_HZ, abs=1)
    right_from = 50 if hole_s > 0.5 else 80  # a short one takes longer to tell from jitter
    assert all(abs(time_error_s(blocks[n], times_s[n])) < 0.005 for n in range(right_from, 150))


@pytest.mark.parametrize("catch_up", [1.5, 100])
def test_a_backlog_that_arrives_late_is_no_loss(catch_up):
    times_s = [max(0.1 * n, 15 + 0.1 * (n - 50) / catch_up if n >= 50 else 0) for n in range(600)]
    assert lost(arriving_at(times_s)) == 0


def test_an_outage_is_counted_at_once_and_only_once():
    wall, blocks = FakeWall(), []
    timeline = Timeline(wall)
    for n in range(100):
        wall.now_s = 0.1 * n + 3 * (n >= 30)
        if n == 30:
            timeline.interrupt()
        blocks.append(timeline.place(CHUNK, TUNING))
    assert lost(blocks[:31]) == lost(blocks) == 3 * RATE_HZ
    assert blocks[-1].segment == 0


@pytest.mark.parametrize("origin_ns", [UNIX_NS - 10**15, 5 * 10**9])
def test_stamps_set_the_time_and_show_loss(origin_ns):
    timeline = Timeline(FakeWall())
    first = timeline.place(CHUNK, TUNING, stamp_ns=origin_ns)
    timeline.place(CHUNK, TUNING)
    third = timeline.place(CHUNK, TUNING, stamp_ns=origin_ns + 250_000_000)
    assert third.start == 2500
    since_power_up = origin_ns < 10**12
    assert first.clock.time_ns(0) == (UNIX_NS - 10**8 if since_power_up else origin_ns)
    assert third.clock.time_ns(2500) - first.clock.time_ns(0) == 250_000_000


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_setting_the_receivers_clock_is_no_loss(step_s):
    timeline = Timeline(FakeWall())
    timeline.place(CHUNK, TUNING, stamp_ns=UNIX_NS)
    block = timeline.place(CHUNK, TUNING, stamp_ns=UNIX_NS + step_s * 10**9)
    assert (block.start, block.clock.time_ns(1000)) == (1000, UNIX_NS + step_s * 10**9)


def test_a_retune_starts_a_segment_and_carries_the_time_on():
    timeline = Timeline(FakeWall())
    timeline.place(CHUNK, TUNING, stamp_ns=UNIX_NS)
    faster = timeline.place(CHUNK, Tuning(2 * RATE_HZ, 1e9))
    moved = timeline.place(CHUNK, Tuning(2 * RATE_HZ, 2e9), stamp_ns=UNIX_NS + 150_000_000)
    assert [(b.start, b.segment) for b in (faster, moved)] == [(1000, 1), (2000, 2)]
    assert faster.clock.time_ns(2000) == UNIX_NS + 150_000_000


def test_pacing_releases_samples_when_they_are_due(monkeypatch):
    class Recording(Source):
        def blocks(self):
            yield Block(ramp(0, 20_000), 0, SampleClock(RATE_HZ))
            yield Block(ramp(10**8, 400), 10**8, SampleClock(RATE_HZ))

    wall = FakeWall()
    wall.sleep = lambda seconds: setattr(wall, "now_s", wall.now_s + seconds)
    monkeypatch.setattr(pacing, "time", wall)
    seen = [(wall.now_s, block) for block in pacing.Paced(Recording("r"), speed=2).blocks()]
    blocks = [block for _, block in seen if block]
    assert in_place(blocks)
    assert [at for at, _ in seen[:50]] == pytest.approx([b.end / 20_000 for b in blocks[:50]])
    assert seen[-1][0] == pytest.approx(2.02)  # the long gap is cut to a second
    assert len(seen) - len(blocks) == 4
