import numpy as np
import pytest

from lpiwatch.sim.antenna import Antenna, Fading, Link

DEGREES = np.linspace(0, 180, 18_001)  # also seconds, for an antenna that turns in 360


@pytest.mark.parametrize(("pattern", "k1", "k2"), [("radar", 40, 3), ("receiver", 3.55, 6)])
def test_the_scan_papers_equations(pattern, k1, k2):
    half, up = np.radians(DEGREES) / 2, 0.01 / 2
    across, above = k1 * np.sin(half) * np.cos(up), k2 * np.sin(up) * np.cos(half)
    printed = (np.sinc(across / np.pi) * np.sinc(above / np.pi)) ** 2
    assert np.abs(Antenna(period_s=360, pattern=pattern).gain(DEGREES) - printed).max() < 5e-4


@pytest.mark.parametrize("beamwidth_deg", [1, 10, 40])
@pytest.mark.parametrize("sidelobe_db", [-13.26, -25, -40])
def test_any_beamwidth_and_sidelobe_level(beamwidth_deg, sidelobe_db):
    gain = Antenna(period_s=360, beamwidth_deg=beamwidth_deg, sidelobe_db=sidelobe_db).gain(DEGREES)
    assert gain[[0, beamwidth_deg * 50]] == pytest.approx([1, 0.5], abs=0.001)
    first_null = np.argmax(np.diff(gain) > 0)
    assert 10 * np.log10(gain[first_null:].max()) == pytest.approx(sidelobe_db, abs=0.1)


def test_the_angle_is_continuous_through_changes():
    changes = [{"at_s": 10, "period_s": 20}, {"at_s": 15}]
    antenna = Antenna(period_s=10, start_deg=30, clockwise=True, changes=changes)
    assert antenna.angle_deg([0, 5, 10, 15, 99]) == pytest.approx([30, -150, -330, -420, -420])
    assert [antenna.period_at(t_s) for t_s in (9, 10, 15)] == [10, 20, None]
    assert antenna.gain(0, bearing_deg=30) == pytest.approx(1)


def test_fading_has_its_depth():
    level_db = 10 * np.log10(Fading(depth_db=4, time_s=0.1).gain(np.arange(0, 500, 0.05), seed=1))
    assert (level_db.mean(), level_db.std()) == pytest.approx((0, 4), abs=0.3)


def test_the_link_budget_by_the_textbook_formula():
    path_loss_db = 32.45 + 20 * np.log10(300) + 20 * np.log10(440)
    received_dbm = 83.01 + 22.5 + 5 - 6 - path_loss_db
    assert Link().snr_db(1e6) == pytest.approx(received_dbm - (-113.98 + 5), abs=0.02)
