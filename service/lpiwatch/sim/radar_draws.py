"""Random radars: by family, from the two papers, and modelled on public test signals."""

import math

import numpy as np
import scipy.fft

from lpiwatch.sim.antenna import Antenna
from lpiwatch.sim.keyed import log_uniform, pick
from lpiwatch.sim.pulse import OVERSAMPLING, pulse_template
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.waveforms import (
    BARKER_CODES,
    Barker,
    Costas,
    Fsk,
    Lfm,
    Nlfm,
    Plain,
    Polyphase,
    RandomCode,
    Triangle,
    Waveform,
)

FAMILIES = (
    *("plain", "lfm", "triangle", "nlfm", "costas", "fsk", "barker", "random_code"),
    *("frank", "p1", "p2", "p3", "p4"),
)
PAPER_FAMILIES = ("lfm", "costas", "barker")
PAPER_RATE_HZ = 50e6

# Width in us, PRI in us, and pulses (at each level, if staggered).
_TEST_RANGES = {
    "fcc0": ((1, 1), (1428, 1428), (18, 18)),
    "fcc1": ((1, 1), (518, 3066), (0, 0)),  # the count follows from the PRI
    "fcc2": ((1, 5), (150, 230), (23, 29)),
    "fcc3": ((6, 10), (200, 500), (16, 18)),
    "fcc4": ((11, 20), (200, 500), (12, 16)),
    "etsi5": ((1, 2), (2500, 3333), (10, 10)),
    "etsi6": ((1, 2), (833, 2500), (15, 15)),
    "ntia1": ((0.5, 2.5), (909, 1111), (15, 40)),
    "ntia2": ((13, 52), (333, 3333), (5, 20)),
    "ntia3": ((3, 5), (333, 3333), (8, 24)),
    "ntia4": ((10, 30), (333, 3333), (2, 8)),
    "ntia5": ((50, 100), (333, 3333), (8, 24)),
}
_TEST_CHIRPS_HZ = {"ntia3": (50e6, 100e6), "ntia4": (1e6, 10e6), "ntia5": (50e6, 100e6)}
TEST_SIGNALS = tuple(_TEST_RANGES)
NIST_BAND_HZ = 1e6


def draw_waveform(
    rng: np.random.Generator, family: str, width_s: float, bandwidth_hz: float
) -> Waveform:
    """Draw a member of `family` no wider than `bandwidth_hz`, as far as the family allows."""
    chips = max(2, int(width_s * bandwidth_hz))
    down, code_seed = bool(rng.integers(2)), int(rng.integers(2**31))
    match family:
        case "plain":
            return Plain()
        case "lfm":
            return Lfm(bandwidth_hz=bandwidth_hz, down=down)
        case "triangle":
            return Triangle(bandwidth_hz=bandwidth_hz, down=down)
        case "nlfm":
            return Nlfm(bandwidth_hz=bandwidth_hz, down=down, curvature=rng.uniform(0.5, 0.92))
        case "costas":
            counts = [count for count in (4, 5, 6, 7, 10, 12, 16, 22, 30) if count**2 <= chips]
            hops = pick(rng, counts or [3])
            return Costas(hops=hops, spacing_hz=bandwidth_hz / hops, code_seed=code_seed)
        case "fsk":
            tones = pick(rng, [2, 4, 8, 16])
            hops = max(2, min(round(log_uniform(rng, 4, 256)), chips // tones))
            return Fsk(tones=tones, hops=hops, spacing_hz=bandwidth_hz / tones, code_seed=code_seed)
        case "barker":
            lengths = [length for length in BARKER_CODES if length <= chips]
            return Barker(length=pick(rng, lengths[-3:]))
        case "random_code":
            phases = pick(rng, [2, 2, 4])
            return RandomCode(chips=min(chips, 1 << 20), phases=phases, code_seed=code_seed)
    order = min(max(2, math.isqrt(chips)), 256)
    order -= order % 2 if family == "p2" else 0  # P2 is defined for even orders
    return Polyphase.model_validate({"code": family, "order": order})


def draw_paper_train(
    rng: np.random.Generator,
    family: str,
    duty: float | None = None,
    width_s: float | None = None,
) -> Radar:
    """Draw a train from the detection paper's Table 2, for PAPER_RATE_HZ. It starts at zero.

    The table's cycles per Barker chip would contradict its own carrier and width, which we keep.
    """
    width_s = width_s or rng.uniform(5e-6, 30e-6)
    offset_hz = rng.uniform(6.25e6, 12.5e6)
    waveform: Waveform
    if family == "lfm":
        waveform = Lfm(bandwidth_hz=rng.uniform(5e6, 12.5e6))
    elif family == "costas":
        hops, spacing_hz = pick(rng, [4, 6]), rng.uniform(2e6, 4e6)
        waveform = Costas(hops=hops, spacing_hz=spacing_hz, code_seed=int(rng.integers(2**31)))
        offset_hz = rng.uniform(2.5e6, 5e6) + (hops - 1) * spacing_hz / 2
    elif family == "barker":
        waveform = Barker(length=pick(rng, [7, 11, 13]))
    else:
        raise ValueError(f"the paper has no family {family!r}")
    pri_s = width_s / (duty or rng.uniform(0.25, 1))
    return Radar(
        name=family, waveform=waveform, pri_s=pri_s, pulse_width_s=width_s, offset_hz=offset_hz
    )


def draw_test_signal(
    rng: np.random.Generator, name: str, rate_hz: float = 10e6, record_s: float = 0.08
) -> Radar:
    """Draw one burst with a random carrier and start. It ends within the record if it can."""
    (width_us, pri_us, (fewest, most)) = _TEST_RANGES[name]
    width_s = rng.uniform(*width_us) * 1e-6
    pulses = int(rng.integers(fewest, most + 1))
    levels = int(rng.integers(2, 4)) if name.startswith("etsi") else 1
    if name.startswith("ntia"):  # uniform in pulse rate
        levels_s = 1e-6 / rng.uniform(1 / pri_us[1], 1 / pri_us[0], levels)
    else:
        levels_s = 1e-6 * rng.uniform(*pri_us, levels)
    waveform: Waveform = Plain()
    if name == "fcc1":
        pulses = math.ceil(19 / 360 / levels_s[0])
    elif name == "ntia2":
        waveform = Barker(length=4)
    elif name in _TEST_CHIRPS_HZ:
        waveform = Lfm(bandwidth_hz=rng.uniform(*_TEST_CHIRPS_HZ[name]), down=bool(rng.integers(2)))
    radar = Radar(
        name=name,
        waveform=waveform,
        pri_s=tuple(levels_s) if levels > 1 else levels_s[0],
        pulse_width_s=width_s,
        pulses=pulses * levels,
        phase="free",
    )
    return radar.replace(
        offset_hz=rng.uniform(-0.5, 0.5) * max(0.9 * rate_hz - radar.bandwidth_hz, 0),
        start_s=rng.uniform(0, max(record_s - radar.burst_s, 0)),
    )


def nist_snr_offset_db(radar: Radar, rate_hz: float) -> float:
    """Return what to add to an SNR by NIST's definition to get ours.

    NIST's is the peak power through a 1 MHz filter on the signal's spectral peak, over the noise
    in 1 MHz.
    """
    from scipy.signal import firwin, kaiserord  # slow to import, and only needed here

    pulse = pulse_template(radar.waveform, radar.width_s, radar.offset_hz, float(rate_hz))
    fine_hz = rate_hz * OVERSAMPLING
    count, beta = kaiserord(60, (0.56e6 - 0.48e6) / (fine_hz / 2))
    taps = firwin(count | 1, 0.52e6, window=("kaiser", beta), fs=fine_hz)
    size = scipy.fft.next_fast_len(len(pulse) + len(taps))
    spectrum = scipy.fft.fft(pulse, size)
    centred = np.roll(spectrum, -int(np.abs(spectrum).argmax()))
    peak = np.abs(scipy.fft.ifft(centred * scipy.fft.fft(taps, size))).max()
    return float(10 * np.log10(NIST_BAND_HZ / rate_hz) - 20 * np.log10(peak))


def scan_paper_radar(period_s: float | None, start_deg: float, snr_db: float) -> Radar:
    """Return the scan paper's radar: a 200 us, 1 MHz chirp every 3.5 ms."""
    return Radar(
        name="scan paper",
        waveform=Lfm(bandwidth_hz=1e6),
        pri_s=3.5e-3,
        pulse_width_s=200e-6,
        snr_db=snr_db,
        antenna=Antenna(period_s=period_s, start_deg=start_deg),
    )
