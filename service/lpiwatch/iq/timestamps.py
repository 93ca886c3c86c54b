"""Times as text or calendar dates, turned into whole nanoseconds."""

import re
from datetime import UTC, datetime, timedelta

from lpiwatch.iq.clock import NS_PER_S, UNIX_EPOCH

_FRACTION = re.compile(r"[.,](\d+)")


def unix_ns(moment: datetime) -> int:
    """Return UNIX time. A moment without a zone is in UTC."""
    zoned = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (zoned - UNIX_EPOCH) // timedelta(microseconds=1) * 1000


def is_plausible(time_ns: int) -> bool:
    """Whether a recorded time lies from 1970 to 2242, which leaves room in 64 bits."""
    return 0 <= time_ns < 2**33 * NS_PER_S


def parse_time_ns(text: str) -> int:
    """Read an RFC 3339 time, keeping the nanoseconds that `datetime` drops. Raises ValueError."""
    fraction = _FRACTION.search(text)
    whole = unix_ns(datetime.fromisoformat(_FRACTION.sub("", text.strip().upper(), count=1)))
    if not is_plausible(whole):
        raise ValueError("the year is out of range")
    return whole + (int(fraction[1][:9].ljust(9, "0")) if fraction else 0)
