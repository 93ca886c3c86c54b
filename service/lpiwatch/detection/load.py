"""The choice of detector."""

from pathlib import Path
from typing import Literal

from lpiwatch.detection.dwell import DEFAULT_DWELL_S
from lpiwatch.detection.results import Detector
from lpiwatch.errors import BadInput


def load_detector(
    name: Literal["default", "paper"] = "default",
    *,
    false_alarms_per_hour: float = 1.0,
    models_dir: Path | None = None,
    calibration: Path | None = None,
    dwell_s: float = DEFAULT_DWELL_S,
    window_s: float = 100e-6,
) -> Detector:
    """Load a detector and check its model. `window_s` is the paper detector's window."""
    if name == "paper":
        if calibration is not None:
            raise BadInput("a site's calibration is for the default detector, not the paper's")
        from lpiwatch.detection.paper import PaperDetector

        return PaperDetector(
            false_alarms_per_hour=false_alarms_per_hour, window_s=window_s, models_dir=models_dir
        )
    from lpiwatch.detection.detector import PacfDetector

    return PacfDetector(false_alarms_per_hour, models_dir, calibration, dwell_s)
