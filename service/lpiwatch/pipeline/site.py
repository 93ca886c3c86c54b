"""A site's own calibration, from the scores of a quiet recording."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lpiwatch.detection.calibration import SiteCalibration
from lpiwatch.detection.dwell import dwell_samples
from lpiwatch.detection.tail import MIN_SCORES, Tail
from lpiwatch.errors import BadInput
from lpiwatch.pipeline.sink import DwellView, Ended, Output, Stream

MAX_BUSY_SHARE = 0.1  # of the dwells; a threshold fitted above a steady signal would deafen us


@dataclass(frozen=True, slots=True)
class SiteFit:
    calibration: SiteCalibration
    usual_threshold: float  # that of the model's own calibration
    busy_dwells: int  # above it


def fit_site(
    outputs: Iterable[Output], dwell_s: float, advance: Callable[[float], None]
) -> SiteFit:
    """Fit the whole dwells among `outputs`; `advance` is told the samples of each."""
    scores: list[float] = []
    busy: Counter[str] = Counter()
    rates_hz, version, threshold = set(), "", 0.0
    for output in outputs:
        if isinstance(output, Ended):
            output.raise_error()
        elif isinstance(output, Stream):
            version = output.model_versions["detector"]
        elif isinstance(output, DwellView):
            advance(output.count)
            rates_hz.add(rate_hz := output.clock.rate_hz)
            result = output.result
            if (
                output.count == dwell_samples(rate_hz, dwell_s)
                and result.noise_floor_dbfs is not None
            ):
                scores.append(result.score)
                threshold = result.threshold
                if result.detections:
                    busy[f"{(result.best_pri_s or 0) * 1e6:.4g} us"] += 1
    if len(rates_hz) > 1:
        raise BadInput("the recording has several sample rates; calibrate each by itself")
    if len(scores) < MIN_SCORES:
        raise BadInput(
            f"the recording is too short: it has {len(scores)} whole dwells of noise, and a fit "
            f"needs {MIN_SCORES} ({MIN_SCORES * dwell_s:g} s)"
        )
    if busy.total() > MAX_BUSY_SHARE * len(scores):
        raise BadInput(
            f"the recording is not quiet: {busy.total()} of {len(scores)} dwells hold a signal, "
            f"most at a PRI of {busy.most_common(1)[0][0]}. Record while it is off, or use "
            "--ignore in place of a calibration"
        )
    calibration = SiteCalibration(
        rate_hz=rate_hz,
        samples=dwell_samples(rate_hz, dwell_s),
        tail=Tail.fit(scores),
        model_version=version,
    )
    return SiteFit(calibration, threshold, busy.total())
