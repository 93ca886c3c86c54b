"""Passive detection of radar signals below the noise, and of their antenna scan periods."""

import importlib
from typing import TYPE_CHECKING, Any

from lpiwatch.errors import BadInput, LpiwatchError

if TYPE_CHECKING:
    from lpiwatch.api import Result, detect, messages, simulate
    from lpiwatch.outputs.subscriber import Missed, Silent, Subscriber, subscribe
    from lpiwatch.pipeline.messages import (
        AspMessage,
        DetectionMessage,
        EmitterMessage,
        StatusMessage,
    )

__all__ = [
    "AspMessage",
    "BadInput",
    "DetectionMessage",
    "EmitterMessage",
    "LpiwatchError",
    "Missed",
    "Result",
    "Silent",
    "StatusMessage",
    "Subscriber",
    "detect",
    "messages",
    "simulate",
    "subscribe",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and a subscriber do not wait for the detector."""
    if name in __all__:
        for module in ("pipeline.messages", "outputs.subscriber", "api"):
            if found := getattr(importlib.import_module(f"lpiwatch.{module}"), name, None):
                return found
    raise AttributeError(f"module 'lpiwatch' has no attribute {name!r}")
