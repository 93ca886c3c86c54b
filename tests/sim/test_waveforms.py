import numpy as np
import pytest

from lpiwatch.sim.radar_draws import FAMILIES, draw_waveform
from lpiwatch.sim.waveforms import BARKER_CODES, Barker, Costas, Lfm, Nlfm, Polyphase, Triangle

WIDTH_S = 1e-3
SHARES = np.linspace(0, 1, 10_001)


def frequency_hz(waveform):
    return np.diff(waveform.cycles(SHARES, WIDTH_S)) / np.diff(SHARES * WIDTH_S)


def chips(waveform):
    return np.exp(2j * np.pi * waveform.chip_cycles())


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(Lfm, [-0.5, -0.25, 0, 0.25, 0.5]), (Triangle, [-0.5, 0, 0.5, 0, -0.5])],
)
@pytest.mark.parametrize("down", [False, True])
def test_linear_sweeps(kind, expected, down):
    swept = frequency_hz(kind(bandwidth_hz=1e6, down=down))[[0, 2500, 5000, 7500, -1]]
    assert swept * (-1 if down else 1) / 1e6 == pytest.approx(expected, abs=1e-3)


def test_nonlinear_fm_spans_its_band_and_lingers_in_the_middle():
    swept = frequency_hz(Nlfm(bandwidth_hz=1e6)) / 1e6
    assert swept[[0, -1]] == pytest.approx([-0.5, 0.5], abs=1e-3)
    assert np.all(np.diff(swept) > 0)
    assert np.mean(np.abs(swept) < 0.25) > 0.75


@pytest.mark.parametrize("length", BARKER_CODES)
def test_barker_sidelobes_are_one_at_most(length):
    code = chips(Barker(length=length))
    assert np.abs(np.correlate(code, code, "full")[length:]).max() == pytest.approx(1)


@pytest.mark.parametrize("code", ["frank", "p1", "p3", "p4"])
def test_polyphase_codes_have_a_perfect_periodic_autocorrelation(code):
    assert np.abs(np.fft.fft(chips(Polyphase(code=code, order=8)))) == pytest.approx(8)


def test_p2_is_a_palindrome_with_the_sidelobes_of_frank():
    p2, frank = (chips(Polyphase(code=code, order=8)) for code in ("p2", "frank"))
    assert p2 == pytest.approx(p2[::-1])
    highest = [np.abs(np.correlate(code, code, "full")[64:]).max() for code in (p2, frank)]
    assert highest[0] == pytest.approx(highest[1])


@pytest.mark.parametrize("hops", [4, 6, 10, 30])
def test_no_step_of_a_costas_code_recurs(hops):
    middles = ((np.arange(hops) + 0.5) / hops * len(SHARES)).astype(int)
    tones = frequency_hz(Costas(hops=hops, spacing_hz=1e4, code_seed=5))[middles] / 1e4
    assert np.sort(tones) == pytest.approx(np.arange(hops) - (hops - 1) / 2)
    steps = [(b - a, round(tones[b] - tones[a])) for b in range(hops) for a in range(b)]
    assert len(set(steps)) == len(steps)


@pytest.mark.parametrize("family", FAMILIES)
def test_most_power_lies_in_the_stated_band(family):
    waveform = draw_waveform(np.random.default_rng(0), family, WIDTH_S, 500e3)
    power = np.abs(np.fft.fft(np.exp(2j * np.pi * waveform.cycles(SHARES, WIDTH_S)), 1 << 17)) ** 2
    inside = np.abs(np.fft.fftfreq(1 << 17, WIDTH_S / 10_000)) <= waveform.span_hz(WIDTH_S) / 2
    assert power[inside].sum() > 0.7 * power.sum()
    assert waveform.span_hz(WIDTH_S) <= 1.5 * 500e3
