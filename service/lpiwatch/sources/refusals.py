"""Frames and packets that cannot be used: always counted, and logged without flooding."""

import logging
from collections import Counter

log = logging.getLogger(__name__)


class Refused(Exception):
    """`reason` is a metric label from a small fixed set; `detail` is for people."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def count_refusal(rejected: Counter[str], refusal: Refused, count: int = 1) -> None:
    """Log the first of each reason, then the tenth, the hundredth and so on."""
    before = rejected[refusal.reason]
    total = rejected[refusal.reason] = before + count
    if not before or len(str(total)) > len(str(before)):
        log.warning("%s (%d so far)", refusal, total)
