"""The work of the PACF and ASP workers: pure functions of a job."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lpiwatch.detection.load import load_detector
from lpiwatch.detection.results import Detector, DwellResult
from lpiwatch.errors import LpiwatchError
from lpiwatch.iq.samples import Samples, from_complex
from lpiwatch.pipeline.arena import Arena
from lpiwatch.pipeline.buffer import Dwell
from lpiwatch.pipeline.wire import portable
from lpiwatch.scan.answer import Answer
from lpiwatch.scan.classifier import load_classifier
from lpiwatch.scan.history import History
from lpiwatch.scan.survey import survey
from lpiwatch.settings import DetectionSettings

log = logging.getLogger(__name__)

portable(Answer)


@portable
@dataclass(frozen=True, slots=True)
class Job:
    dwell: Dwell
    probes: dict[str, bytes]  # by emitter
    result: DwellResult | None = None  # if known already, only the power is read


@portable
@dataclass(frozen=True, slots=True)
class Outcome:
    result: DwellResult
    readings: dict[str, bytes]  # by emitter
    offers: Sequence[bytes | None]  # per detection: a probe for its emitter
    work_s: float
    failure: str | None = None  # of the power readings, which must not cost the detections


@portable
@dataclass(frozen=True, slots=True)
class Failure:
    """The dwell could not be analysed, and trying again would not help."""

    cause: str


@portable
@dataclass(frozen=True, slots=True)
class WarmUp:
    """Compile kernels and plan transforms for dwells like this."""

    rate_hz: float
    dtype: str
    count: int


@portable
@dataclass(frozen=True, slots=True)
class Question:
    """One second's work for the ASP worker."""

    histories: dict[str, bytes]  # by emitter


class Analysis:
    """The loaded models. Forked workers inherit them."""

    def __init__(self, settings: DetectionSettings, detector: Detector | None = None) -> None:
        self._detector = detector or load_detector(
            settings.detector,
            false_alarms_per_hour=settings.false_alarms_per_hour,
            models_dir=settings.models,
            calibration=settings.calibration,
            dwell_s=settings.dwell,
            window_s=settings.window,
        )
        self._classifier = load_classifier(settings.scan_model, settings.models)
        self._own_period_s = settings.own_scan_period
        self.labels = tuple(self._classifier.labels)
        self.versions = {"detector": self._detector.version, "scan": self._classifier.version}

    def work(self, job: Job, arena: Arena) -> Outcome | Failure:
        try:
            samples = arena.read(job.dwell.place)
            return self._work(samples, job.dwell.clock.rate_hz, job.probes, job.result)
        except Exception as error:  # one odd dwell must not end a watch
            return _failure(error)

    def answer(self, question: Question) -> dict[str, Answer] | Failure:
        try:
            return {
                emitter: self._classifier.classify(History.unpack(history), self._own_period_s)
                for emitter, history in question.histories.items()
            }
        except Exception as error:
            return _failure(error)

    def warm_up(self, like: WarmUp) -> None:
        """Go the whole way with a plain radar, which finds its probe and is then read with it."""
        samples = _pulses_in_noise(like)
        try:
            outcome = self._work(samples, like.rate_hz, {}, None)
            if probe := next(filter(None, outcome.offers), None):
                self._work(samples, like.rate_hz, {"": probe}, outcome.result)
        except Exception as error:  # the first real dwell will report it
            _failure(error)

    def _work(
        self, samples: Samples, rate_hz: float, probes: dict[str, bytes], known: DwellResult | None
    ) -> Outcome:
        began = time.perf_counter()
        result = known or self._detector.analyse(samples, rate_hz)
        if math.isnan(result.score):
            raise LpiwatchError("the samples gave no score")
        if not (probes or result.detections):
            return Outcome(result, {}, (), time.perf_counter() - began)
        measurements = [detection.measurement for detection in result.detections]
        try:
            found = survey(samples, rate_hz, measurements, list(probes.values()))
        except Exception as error:
            cause = _failure(error).cause
            return Outcome(
                result, {}, [None] * len(measurements), time.perf_counter() - began, cause
            )
        readings = dict(zip(probes, found.readings, strict=True))
        return Outcome(result, readings, found.offers, time.perf_counter() - began)


def _failure(error: Exception) -> Failure:
    log.debug("analysis failed", exc_info=error)
    return Failure(str(error) if isinstance(error, LpiwatchError | OSError) else repr(error))


def _pulses_in_noise(like: WarmUp) -> Samples:
    period = int(np.clip(like.rate_hz * 1e-3, 64, like.count // 16))
    chirp = 0.1 * np.exp(0.1j * np.pi * np.arange(period // 8) ** 2 / (period // 8))
    pulse = np.pad(chirp, (0, period - len(chirp)))
    # Picking among noisy copies of one period is much cheaper than drawing every sample.
    rng = np.random.default_rng(0)
    noise = 0.05 * rng.standard_normal((16, 2 * period), np.float32).view(np.complex64)
    copies = from_complex(pulse + noise, like.dtype).reshape(16, period, 2)
    samples = copies[rng.integers(16, size=like.count // period + 1)].reshape(-1, 2)[: like.count]
    samples.flags.writeable = False  # as real dwells are, since kernels are compiled per type
    return samples
