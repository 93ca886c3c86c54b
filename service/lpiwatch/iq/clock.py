"""The sample clock: the one place where an index becomes a time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction

NS_PER_S = 1_000_000_000
UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class SampleClock:
    """Sample `epoch_index` was taken at `epoch_ns` (UNIX time), if that is known."""

    rate_hz: float
    epoch_ns: int | None = None
    epoch_index: int = 0

    def time_ns(self, index: int) -> int | None:
        if self.epoch_ns is None:
            return None
        # Exact arithmetic: a float loses nanoseconds after a few months of samples.
        return self.epoch_ns + round((index - self.epoch_index) * NS_PER_S / Fraction(self.rate_hz))


def rfc3339(time_ns: int) -> str:
    """Format a UNIX time in UTC, to the nanosecond."""
    seconds, nanoseconds = divmod(time_ns, NS_PER_S)
    return f"{UNIX_EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.{nanoseconds:09d}Z"
