"""What the spectrum says about a candidate, and about the dwell as a whole."""

import math

import numpy as np

from lpiwatch.detection.median import median
from lpiwatch.detection.pacf.series import expanded
from lpiwatch.detection.pacf.views import Views

LINE_FEATURES = 10
CELLULAR_FRAME_S = 10e-3


def mirrored(views: Views, period: float) -> list[float]:
    """Return the complex PACF at the first two multiples past the window's middle."""
    values, length = views.complex.clipped.values, views.geometry.fft_length
    lags = (int(length - (length // 2 // period + later) * period) for later in (1, 2))
    return [expanded(max(values[lag : lag + 2])) / 2 if lag > 2 else 0.0 for lag in lags]


def lines(views: Views, period: float) -> list[float]:
    """Describe the spectral lines on this period's grid.

    A radar fills its grid with lines of like power. Spurs leave it nearly empty, a distorted tone
    or a preamble has one or two lines far above the rest, and data puts a hump beneath them.
    """
    noise, length = views.complex.noise_power, views.geometry.fft_length
    if len(views.complex.line_bins) < 2:
        return [0.0] * LINE_FEATURES
    bins, power, floors = views.complex.strongest_lines
    places = bins * (period / length)  # in steps of the grid
    angles = (places % 1).astype(np.float32) * np.float32(2 * np.pi)
    usual = math.atan2(np.sin(angles).sum(), np.cos(angles).sum())
    tolerance = min(max(2 * np.pi * 1.2 * period / length, 0.2), 1.0)
    on_grid = np.cos(angles - np.float32(usual)) > math.cos(tolerance)
    if len(own := power[on_grid].astype(float)) < 2:
        return [0.0] * LINE_FEATURES
    tops, gaps = np.sort(own)[::-1].cumsum(), np.diff(places[on_grid])
    total = float(tops[-1])
    return [
        len(own) / 3,
        len(own) / len(bins),
        total / float(power.sum()),
        math.log(total / (length * noise)) / 2,
        *(-math.log(1.0001 - tops[min(top, len(own)) - 1] / total) for top in (1, 2, 4)),
        np.count_nonzero(np.abs(gaps - 1) < 0.4) / len(gaps),
        median(gaps),
        math.log(float((floors[on_grid] * own).sum()) / total / noise),
    ]


def of_dwell(views: Views) -> list[float]:
    shape, spectral = views.geometry, views.complex
    frame = round(CELLULAR_FRAME_S * shape.rate_hz)
    at_frame = spectral.original.values[frame - frame // 2000 - 2 : frame + frame // 2000 + 3]
    return [
        math.log(shape.samples / 3e5) / 2,
        float(at_frame.max()) / 4 if len(at_frame) else -1.0,
        spectral.line_count / 4,
        spectral.line_power / shape.fft_length * 300,
        math.log(float(spectral.floors.mean()) / spectral.noise_power) * 3,
        math.log(float(spectral.floors.max()) / spectral.noise_power),
        float(views.dwell.spectrum.max()) / shape.fft_length * 10,
        math.log(views.repeats.redness),
        *(math.log(views.scales[n].roughness + 0.05) for n in (0, len(views.scales) // 2, -1)),
    ]
