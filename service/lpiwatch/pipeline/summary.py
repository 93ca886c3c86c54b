"""What a finished capture held, and whether that is an answer at all."""

from dataclasses import replace

from lpiwatch.detection.results import MIN_DWELL_SAMPLES
from lpiwatch.errors import BadInput, LpiwatchError
from lpiwatch.pipeline.messages import EmitterMessage, Message, StatusMessage
from lpiwatch.pipeline.sink import Ended, Sink


class Summary(Sink):
    def __init__(self) -> None:
        self.emitters: dict[str, EmitterMessage] = {}  # the last word on each
        self.status: StatusMessage | None = None

    def message(self, message: Message) -> None:
        if isinstance(message, EmitterMessage):
            self.emitters[message.emitter] = message
        elif isinstance(message, StatusMessage):
            self.status = message


def verdict(ended: Ended, status: StatusMessage | None) -> Ended:
    """Turn a capture that was read but not analysed into an error: it was not found quiet."""
    if ended.error is not None or status is None:
        return ended
    if faulty := status.samples_lost_by_reason["fault"]:
        cause = f"{faulty:,} samples could not be analysed"
        return replace(ended, error=f"{ended.spec}: {cause}", exit_status=LpiwatchError.exit_status)
    if status.samples_processed:
        return ended
    needed = f"an answer needs {MIN_DWELL_SAMPLES:,}"
    cause = f"too short: it has {status.samples_expected:,} samples, and {needed}"
    if status.samples_expected >= MIN_DWELL_SAMPLES:
        cause = f"too many samples are missing or not finite: {needed} in a row"
    return replace(ended, error=f"{ended.spec}: {cause}", exit_status=BadInput.exit_status)
