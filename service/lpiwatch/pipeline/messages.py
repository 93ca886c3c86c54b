"""The published messages. Their `model_dump()` is the map that subscribers receive."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lpiwatch.detection.emitters import State
from lpiwatch.iq.block import LossReason

FORMAT_VERSION = 1

Health = Literal["ok", "degraded", "stalled"]
Change = Literal["appeared", "confirmed", "scan_period", "ignored", "lost"]
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


def _about(description: str) -> Any:
    return Field(description=description)


class _Common(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    topic: str = _about("The same as the message's first frame.")
    v: int = _about("The format's version.")
    run: str = _about("An id that is new at each start.")
    seq: int = _about("Counts this topic's messages from 0, so a jump shows missed ones.")
    receiver: str = _about("The receiver's name.")
    sample_rate_hz: float | None = _about("Nil only in `status`, before any sample.")
    centre_frequency_hz: float | None = _about("The receiver's tuning.")
    segment: int = _about("Goes up at a retune or a loop.")
    time: Time | None = _about("Of `sample_start`, or else of the newest sample.")
    published: Time = _about("By the service's clock.")


class _Measured(_Common):
    emitter: str = _about("An id that is never reused within a run.")
    pri_s: float | None = _about("Pulse interval: the frame if staggered, the mean if jittered.")
    pri_levels_s: list[float] | None = _about("The intervals within a staggered frame.")
    jittered: bool = _about("The intervals vary at random.")
    pulse_width_s: float | None = _about("Equal to the PRI for a continuous wave.")
    offset_hz: float | None = _about("The signal's centre, from the centre of the sampled band.")
    frequency_hz: float | None = _about("The signal's centre, at RF.")
    bandwidth_hz: float | None = _about("The signal's occupied width.")
    snr_db: float | None = _about("In-pulse power over the noise in the whole sampled band.")


class DetectionMessage(_Measured):
    """A candidate passed the threshold. There is one per emitter and dwell."""

    topic: Literal["detection"] = _about("The same as the message's first frame.")
    sample_start: int = _about("The dwell's first sample. Indices count lost samples too.")
    sample_count: int = _about("The dwell's length.")
    score: float = _about("The network's logit.")
    threshold: float = _about("The score that the false-alarm setting demands.")
    false_alarm_probability: float = _about("That a dwell of noise scores as high.")


class EmitterMessage(_Measured):
    """An emitter appeared, changed or was lost. It is also sent each second between."""

    topic: Literal["emitter"] = _about("The same as the message's first frame.")
    state: State = _about("Seen once, seen again, or unseen for 90 s.")
    change: Change | None = _about("Why this message was sent; nil for the one each second.")
    detection_count: int = _about("Dwells in which it was detected.")
    first_seen: Time | None = _about("The time of its first detection.")
    last_seen: Time | None = _about("The time of its latest detection.")
    unseen_s: float = _about("Seconds of signal since its latest detection.")
    label: str | None = _about("From its `asp` messages, held through an `unknown` one.")
    confidence: float | None = _about("Of `label`.")
    period_s: float | None = _about("Its scan period, held in the same way.")
    period_error_s: float | None = _about("The standard error of `period_s`.")
    previous_period_s: float | None = _about("Set when `change` is `scan_period`.")


class AspMessage(_Common):
    """An emitter's antenna scan period, each second once it has enough history."""

    topic: Literal["asp"] = _about("The same as the message's first frame.")
    emitter: str = _about("The emitter's id.")
    sample_start: int = _about("The first sample of the history that was used.")
    sample_count: int = _about("The length of that history.")
    label: str = _about("A period of the model (such as `12s`), `other`, `steady` or `unknown`.")
    confidence: float = _about("The probability of `label`; if `unknown`, of the best other.")
    probabilities: dict[str, float] = _about("Per label.")
    period_s: float | None = _about("The measured period.")
    period_error_s: float | None = _about("The standard error of `period_s`.")


class StatusMessage(_Common):
    """Each second of signal or of a stall, at least every 3 s of wall time, and at the end."""

    topic: Literal["status"] = _about("The same as the message's first frame.")
    health: Health = _about("`degraded` for 5 s after a loss or fault; `stalled` without samples.")
    problems: list[str] = _about("Why `health` is not `ok`.")
    samples_expected: int = _about("Processed, plus lost, plus in flight.")
    samples_processed: int = _about("Since the start.")
    samples_lost: int = _about("Since the start.")
    samples_lost_by_reason: dict[LossReason, int] = _about("Adds up to `samples_lost`.")
    samples_in_flight: int = _about("Received, and not yet processed or lost.")
    noise_floor_dbfs: float | None = _about("In the whole sampled band, of the latest dwell.")
    emitters: int = _about("How many are tentative or confirmed.")
    detections: int = _about("Since the start.")
    ignored_detections: int = _about("Withheld by an ignore rule, since the start.")
    next_seq: dict[str, int] = _about("Per topic, how many messages came before this one.")
    final: bool = _about("This is the run's last message.")


Message = DetectionMessage | EmitterMessage | AspMessage | StatusMessage

TOPICS: dict[str, type[Message]] = {
    "detection": DetectionMessage,
    "emitter": EmitterMessage,
    "asp": AspMessage,
    "status": StatusMessage,
}
