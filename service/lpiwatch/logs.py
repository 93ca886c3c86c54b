"""Logs on standard error, one line for each record, as text or as JSON."""

import json
import logging
import re
import sys

from lpiwatch.iq.clock import NS_PER_S, rfc3339

# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out whatever could start a new line or steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _time(record: logging.LogRecord) -> str:
    return rfc3339(round(record.created * NS_PER_S))[:23] + "Z"  # to the millisecond


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{_time(record)} {record.levelname.lower():7} {printable(record.message)}"


class JsonFormatter(logging.Formatter):
    def __init__(self, receiver: str | None) -> None:
        super().__init__()
        self._receiver = receiver

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "receiver": self._receiver,
            "process": record.processName,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def fatal(cause: str) -> None:
    """Write the last line, in the form that the logs before it have."""
    if any(isinstance(each.formatter, JsonFormatter) for each in logging.root.handlers):
        logging.getLogger("lpiwatch").critical("%s", cause)
    else:
        print(f"lpiwatch: {printable(cause)}", file=sys.stderr)


def configure(level: str = "info", json_lines: bool = False, receiver: str | None = None) -> None:
    """Set up logging for this process. Libraries are heard only from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(receiver) if json_lines else TextFormatter())
    logging.basicConfig(
        handlers=[handler],
        level=max(logging.WARNING, logging.getLevelNamesMapping()[level.upper()]),
        force=True,
    )
    logging.getLogger("lpiwatch").setLevel(level.upper())
    logging.captureWarnings(True)
