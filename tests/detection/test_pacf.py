"""The PACFs and their helpers against plain maths."""

import numpy as np
import pytest

from lpiwatch.detection.pacf.combs import TRIALS_PER_BLOCK, best_combs, comb_evidence
from lpiwatch.detection.pacf.complex_view import ComplexView
from lpiwatch.detection.pacf.envelope_view import Envelope, EnvelopeView
from lpiwatch.detection.pacf.fold import best_box, fold
from lpiwatch.detection.pacf.front_end import TAPER, reduce
from lpiwatch.detection.pacf.geometry import Geometry
from lpiwatch.detection.pacf.series import Series, erase, standardise
from lpiwatch.detection.pacf.spectra import SummedSpectra
from lpiwatch.detection.pacf.views import Views
from lpiwatch.iq.samples import from_complex, to_complex
from lpiwatch.sim.impairments import Impairments, RollOff, Spur
from lpiwatch.sim.noise import white_noise
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.waveforms import Lfm


def direct_pacf(signal):
    """The definition, in O(N^2): the signal against itself, repeated end to end."""
    return np.array([np.vdot(signal, np.roll(signal, -lag)) for lag in range(len(signal))])


def reduced(signal, rate_hz, dtype=np.float32):
    return reduce(from_complex(signal, dtype), Geometry.of(len(signal), rate_hz))


def chirps(count, rate_hz, snr_db, **radar):
    signal = white_noise(1, 0, count, 1e-2)
    Radar(waveform=Lfm(bandwidth_hz=rate_hz / 3), **radar).add_to(
        signal, rate_hz, snr_db=snr_db, noise_power=1e-2
    )
    return signal


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.int8, np.uint8])
def test_summed_spectrum_is_the_transform_of_the_direct_pacf(dtype):
    signal = chirps(9_001, 1e5, 0, pri_s=1.234e-3, pulse_width_s=4e-4) + np.complex64(0.05)
    dwell = reduced(signal, 1e5, dtype)
    shape = dwell.geometry
    centred = to_complex(from_complex(signal, dtype)).astype(complex)
    centred -= centred.mean()
    ramp = int(TAPER * shape.window)
    rise = np.sin(np.pi / 2 * (np.arange(ramp) + 0.5) / ramp) ** 2
    expected = np.zeros(shape.fft_length, complex)
    for start in range(0, len(centred), shape.window):
        part = centred[start : start + shape.window].copy()
        part[:ramp] *= rise
        part[-ramp:] *= rise[::-1]
        expected += direct_pacf(np.pad(part, (0, shape.fft_length - len(part))))

    found = np.fft.ifft(dwell.spectrum)
    assert shape.windows == 4
    np.testing.assert_allclose(found / found[0], expected / expected[0], atol=1e-5)
    power = np.mean(np.abs(centred) ** 2)
    assert dwell.spectrum.mean() / dwell.full_scale_power == pytest.approx(power, rel=0.02)


@pytest.mark.parametrize("length", [1500, 2500, 12_800, 92_160, 320_000, 1_280_000])
def test_spectra_summed_row_by_row_are_those_of_whole_transforms(length):
    windows = [white_noise(seed, 0, length) for seed in (1, 2)]
    spectra = SummedSpectra(length)
    for window in windows:
        spectra.window[:] = window.real, window.imag
        spectra.add(np.float32(1 / length))
    expected = (np.abs(np.fft.fft(np.array(windows, complex))) ** 2).sum(axis=0) / length
    np.testing.assert_allclose(spectra.total(), expected, atol=1e-3)


def test_a_fold_proposes_long_pulses_that_are_too_faint_for_the_pacfs():
    signal = chirps(200_000, 2e6, -11, pri_s=3.5e-3, pulse_width_s=2e-4, phase="random")
    [candidate] = Views(reduced(signal, 2e6)).candidates(["fold"])
    assert candidate.period == pytest.approx(7000, rel=2e-3)


def test_whitened_pacf_of_a_weak_signal_follows_the_direct_pacf():
    signal = chirps(5_000, 2e5, -12, pri_s=2e-3)
    dwell = reduced(signal, 2e5)
    assert dwell.geometry.fft_length == len(signal)
    found = ComplexView(dwell).clipped.values
    expected = np.abs(direct_pacf(signal.astype(complex))[: len(found)]) ** 2
    assert np.corrcoef(found[100:], expected[100:])[0, 1] > 0.9
    assert (100 + found[100:].argmax()) % 400 == (100 + expected[100:].argmax()) % 400 == 0


def test_envelope_is_the_mean_power_of_each_cell():
    signal = chirps(50_003, 1e7, 5, pri_s=1e-4, pulse_width_s=1e-5)
    dwell = reduced(signal, 1e7)
    power = np.abs(signal - signal.mean()) ** 2
    expected = power[:50_000].reshape(-1, 5).mean(axis=1)
    np.testing.assert_allclose(dwell.envelope / dwell.full_scale_power, expected, rtol=1e-3)


def test_envelope_pacf_follows_the_direct_one():
    signal = chirps(40_000, 2e6, -6, pri_s=1e-3, pulse_width_s=2e-5, phase="random")
    dwell = reduced(signal, 2e6)
    pacf = EnvelopeView(Envelope(dwell.envelope, 1), dwell.geometry, []).pacfs[1]
    smooth = np.convolve(dwell.envelope - dwell.envelope.mean(), np.hanning(32), "same")
    lags = (np.arange(len(pacf.values)) * pacf.unit).round().astype(int)
    expected = np.array([smooth[: len(smooth) - lag] @ smooth[lag:] for lag in lags])
    assert np.corrcoef(pacf.values[20:], expected[20:])[0, 1] > 0.9


@pytest.mark.parametrize("gain", [1e-12, 1.0, 1e12])
def test_noise_has_the_same_pacf_at_any_gain_and_through_a_poor_receiver(gain):
    signal = white_noise(2, 0, 200_000)
    spurs = [Spur(offset_hz=hz, snr_db=0, drift_hz=30) for hz in (-4e5, 1.1e4, 7e5)]
    Impairments(dc_db=10, spurs=spurs, roll_off=RollOff(edge_db=25)).apply(signal, 2e6)
    values = ComplexView(reduced(signal * np.float32(gain), 2e6)).clipped.values[500:]
    # 24,500 exponential values: a mean off by 0.1, or a value over 25, is under 1e-4 likely.
    assert abs(values.mean()) < 0.1
    assert values.max() < 14.4  # 25, compressed


@pytest.mark.parametrize("spacing", [17.3, 250.77, 4321.5])
def test_comb_search_returns_the_fundamental_though_a_multiple_is_highest(spacing):
    values = np.random.default_rng(3).exponential(size=20_000).astype(np.float32)
    teeth = np.arange(spacing, len(values) - 1, spacing).round().astype(int)
    values[teeth] += 9
    values[teeth[2]] += 6
    standardise(values, 1.0, 1.0)
    series = Series(values, 1.0, power=True)
    period, _ = next(series.combs((16, 9000), (1, 2, 4, 8), gate=3, most=3))
    assert period == pytest.approx(spacing, rel=2e-4)
    erase(values, period, period)
    assert not list(series.combs((16, 9000), (1, 2, 4, 8), gate=3, most=3))


@pytest.mark.parametrize(("length", "count"), [(3000, 1), (3000, 7), (3000, 32), (27, 5), (9, 3)])
def test_the_best_comb_of_each_block_is_that_of_plain_sums(length, count):
    values = np.random.default_rng(5).exponential(size=length).astype(np.float32)
    last_teeth = np.arange(count, length)
    sums = values[(np.outer(last_teeth, np.arange(1, count + 1)) / count + 0.5).astype(int)].sum(1)
    found = best_combs(values, count, count, length, True, -1e3)
    firsts = range(0, len(sums), TRIALS_PER_BLOCK)
    best = [first + sums[first : first + TRIALS_PER_BLOCK].argmax() for first in firsts]
    np.testing.assert_allclose(found[:, 0] * count, last_teeth[best])
    evidence = [comb_evidence(float(sums[n]), count, length, True) for n in best]
    np.testing.assert_allclose(found[:, 2], evidence, atol=1e-4)


def test_fold_is_the_mean_at_each_phase_and_its_box_wraps():
    cells = np.random.default_rng(4).normal(size=10_030).astype(np.float32)
    phase = np.arange(len(cells)) % 100
    cells[(phase >= 93) | (phase < 5)] += 2
    profile = fold(cells, 100.0)
    np.testing.assert_allclose(profile, np.bincount(phase, cells) / np.bincount(phase), atol=1e-5)
    assert best_box(profile, 0.1)[1:] == (93, 12)
