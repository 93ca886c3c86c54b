"""Gathers what the report says about one capture."""

from dataclasses import dataclass

import numpy as np

from lpiwatch.detection.results import DISPLAY_BINS, Detection
from lpiwatch.outputs.files.report.charts import Axis, Chart, heat_map
from lpiwatch.outputs.files.report.spectrogram import spectrogram_db
from lpiwatch.outputs.files.report.timeline import Timeline
from lpiwatch.pipeline.sink import DwellView, HistoryView, Stream
from lpiwatch.pipeline.summary import Summary
from lpiwatch.sources.base import Source

MAX_CHARTED_EMITTERS = 32
_FEW_DWELLS = 200
_HALF_WIDTH = 455


@dataclass(slots=True)
class _Trace:
    best: Detection
    snr_db: Timeline
    power_db: Timeline | None = None


class Section(Summary):
    def __init__(self, stream: Stream, source: Source) -> None:
        super().__init__()
        self.stream, self._source = stream, source
        self.first: DwellView | None = None
        self.length_s = 0.0
        self._dwells = self._end = 0
        self._traces: dict[str, _Trace] = {}

    def dwell(self, view: DwellView) -> None:
        dwell_s, result = view.count / view.clock.rate_hz, view.result
        if self.first is None:
            self.first = view
            self._spectra = Timeline(dwell_s, (DISPLAY_BINS,))
            self._scores = Timeline(dwell_s, (2,))
        self._dwells, self._end = self._dwells + 1, view.start + view.count
        self.length_s = view.signal_s + dwell_s
        middle_s = np.array([view.signal_s + dwell_s / 2])
        self._spectra.add(middle_s, result.spectrum_dbfs[None])
        self._scores.add(middle_s, np.array([[result.score, result.threshold]]))
        for emitter, found in zip(view.emitters, result.detections, strict=True):
            if emitter and (emitter in self._traces or len(self._traces) < MAX_CHARTED_EMITTERS):
                if emitter not in self._traces:
                    self._traces[emitter] = _Trace(found, Timeline(self._scores.step_s))
                trace = self._traces[emitter]
                trace.best = max(trace.best, found, key=lambda detection: detection.score)
                trace.snr_db.add(middle_s, np.array([found.measurement.snr_db], float))

    def history(self, view: HistoryView) -> None:
        if trace := self._traces.get(view.emitter):
            trace.power_db = trace.power_db or Timeline(view.step_s)
            times_s = view.start_s + (np.arange(len(view.power_db)) + 0.5) * view.step_s
            trace.power_db.add(times_s, view.power_db)

    def overview(self) -> list[Chart]:
        first = self.first
        if first is None:
            return []
        if self._dwells < _FEW_DWELLS and self._source.repeatable:
            lead = round(first.signal_s * first.clock.rate_hz)
            spectra = spectrogram_db(
                self._source, first.start - lead, self._end - first.start + lead
            )
        else:
            spectra = self._spectra.values
        image, low_db, high_db = heat_map(spectra)
        half_mhz = first.clock.rate_hz / 2e6
        band = Axis("MHz from the centre", -half_mhz, half_mhz)
        title = f"Spectrogram, from {low_db:.0f} (dark) to {high_db:.0f} dBFS; grey is lost"
        scores, thresholds = self._scores.values.T
        times_s = self._times(self._scores)
        passed = np.where(scores >= thresholds, scores, np.nan)
        return [
            Chart(title, self._time_axis(), band, height=256, image=image),
            Chart(
                "Best score in each dwell, and the threshold (dashed)",
                self._time_axis(),
                Axis.around("score", scores, thresholds),
            )
            .add("threshold", (0, *times_s, self.length_s), np.pad(thresholds, 1, "edge"))
            .add("trace", times_s, scores)
            .add("dots", times_s, passed, joined=False),
        ]

    def emitter_charts(self) -> list[Chart]:
        return [
            chart
            for emitter, trace in self._traces.items()
            for chart in (_pacf_chart(emitter, trace.best), self._power_chart(emitter, trace))
        ]

    def _power_chart(self, emitter: str, trace: _Trace) -> Chart:
        measured = trace.power_db is not None and bool(np.isfinite(trace.power_db.values).any())
        line = trace.power_db if trace.power_db and measured else trace.snr_db
        title = f"{emitter}: power history" + ("" if measured else ", as the SNR of each detection")
        chart = Chart(title, self._time_axis(), Axis.around("dB", line.values), _HALF_WIDTH)
        return chart.add("trace" if measured else "dots", self._times(line), line.values, measured)

    def _times(self, line: Timeline) -> np.ndarray:
        return np.minimum(line.times_s, self.length_s)

    def _time_axis(self) -> Axis:
        return Axis("seconds from the first sample read", 0.0, self.length_s)


def _pacf_chart(emitter: str, found: Detection) -> Chart:
    scale, unit = (1e3, "ms") if found.pacf_span_s >= 1e-3 else (1e6, "\N{MICRO SIGN}s")
    span = found.pacf_span_s * scale
    lags = (np.arange(len(found.pacf_db)) + 0.5) * span / len(found.pacf_db)
    chart = Chart(
        f"{emitter}: PACF of its best dwell, and its PRI (dashed)",
        Axis(f"lag, {unit}", 0.0, span),
        Axis.around("dB", found.pacf_db),
        _HALF_WIDTH,
    )
    pri = (found.measurement.pri_s or np.inf) * scale
    if pri <= span:
        chart.add("threshold", (pri, pri), (chart.y.low, chart.y.high))
    return chart.add("trace", lags, found.pacf_db)
