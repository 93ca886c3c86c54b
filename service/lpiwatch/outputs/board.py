"""The live table of `lpiwatch watch`."""

from collections import deque
from dataclasses import dataclass, field

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from lpiwatch.logs import printable
from lpiwatch.outputs import text
from lpiwatch.outputs.feed import Missed, Silent
from lpiwatch.outputs.text import Map

NEWS_LINES = 5
_STYLES = {"ok": "green", "degraded": "yellow", "stalled": "bold red", "silent": "bold red"}


def notice_line(notice: Missed | Silent, heard_before: bool) -> str:
    if isinstance(notice, Silent):
        hint = "" if heard_before else " (is it running, and does it need --keys?)"
        what = f"silent for {notice.seconds:.0f} s{hint}"
    elif notice.of is None:
        what = f"run {notice.run} ended unseen, so its last messages may be missing"
    else:
        what = f"missed {notice.count} {notice.of} message(s), from seq {notice.first_seq}"
    return printable(f"{notice.endpoint}: {what}")


@dataclass(slots=True)
class _Service:
    name: str
    run: str | None = None
    health: str = "waiting"
    status: Map | None = None
    missed: int = 0
    emitters: dict[str, Map] = field(default_factory=dict)


class Board:
    def __init__(self, endpoints: list[str]) -> None:
        self._services = {endpoint: _Service(endpoint) for endpoint in endpoints}
        self._news: deque[str] = deque(maxlen=NEWS_LINES)

    def take_notice(self, notice: Missed | Silent) -> None:
        service = self._services[notice.endpoint]
        self._news.append(notice_line(notice, service.run is not None))
        if isinstance(notice, Silent):
            service.health = "silent"
        else:
            service.missed += notice.count or 0

    def take(self, endpoint: str, message: Map) -> None:
        service = self._services[endpoint]
        if message["run"] != service.run:
            service.name, service.run, service.emitters = message["receiver"], message["run"], {}
        if message["topic"] == "status":
            health = "ended" if message["final"] else message["health"]
            if health not in ("ok", service.health):
                self._news.append(text.line(message))
            service.health, service.status = health, message
        elif message["topic"] == "emitter":
            service.emitters[message["emitter"]] = message
            if message["state"] == "lost" or message["change"] == "ignored":
                del service.emitters[message["emitter"]]
            if message["change"] is not None:
                self._news.append(text.line(message))

    def render(self, height: int) -> Group:
        room = max(height - len(self._services) - NEWS_LINES - 8, 3)
        news = [Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in self._news]
        return Group(self._service_table(), "", self._emitter_table(room), "", *news)

    def _service_table(self) -> Table:
        table = _table(["Receiver", "Health"], ["Rate", "Noise floor", "Samples lost", "Missed"])
        for service in self._services.values():
            status = service.status or {}
            problems = status.get("problems", []) if service.health != "silent" else []
            table.add_row(
                _cell(service.name, "bold"),
                _cell(": ".join([service.health, *problems[:1]]), _STYLES.get(service.health, "")),
                text.quantity(status.get("sample_rate_hz"), "S/s"),
                text.decibels(status.get("noise_floor_dbfs"), "dBFS"),
                _count(status.get("samples_lost", 0)),
                _count(service.missed),
            )
        return table

    def _emitter_table(self, room: int) -> Table:
        several = len(self._services) > 1
        table = _table(["Emitter"], ["PRI", "Width", "Frequency", "SNR", "Scan", "Conf.", "Seen"])
        rows = [(s, emitter) for s in self._services.values() for emitter in s.emitters.values()]
        rows.sort(key=lambda row: row[1]["state"] != "confirmed")
        for service, emitter in rows[:room]:
            confirmed = emitter["state"] == "confirmed"
            name = f"{service.name} " * several + emitter["emitter"] + ("" if confirmed else "?")
            cells = (
                name,
                text.quantity(emitter["pri_s"], "s", 5),
                text.quantity(emitter["pulse_width_s"], "s", 3),
                text.frequency(emitter),
                text.decibels(emitter["snr_db"]),
                text.scan_period(emitter),
                text.percent(emitter["confidence"] if emitter["label"] else None),
                "now" if emitter["unseen_s"] < 1 else f"{emitter['unseen_s']:.0f} s ago",
            )
            current = confirmed and service.health != "silent"
            table.add_row(*map(_cell, cells), style="" if current else "dim")
        if len(rows) > room or not rows:
            table.caption = f"and {len(rows) - room} more" if rows else "no emitters"
        return table


def _table(left: list[str], right: list[str]) -> Table:
    table = Table(*left, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for heading in right:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _cell(words: str, style: str = "") -> Text:
    """A plain string would be read as markup."""
    return Text(printable(words), style, no_wrap=True, overflow="ellipsis")


def _count(number: int) -> Text:
    return _cell(f"{number:,}", "yellow" if number else "")
