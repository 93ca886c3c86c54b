"""Every setting of `run` and `detect`: from a flag, else a variable, else the TOML file."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from lpiwatch import toml_file, units
from lpiwatch.detection.dwell import DEFAULT_DWELL_S
from lpiwatch.detection.ignore import IgnoreRule
from lpiwatch.errors import BadInput
from lpiwatch.sources.options import MAX_FREQUENCY_HZ, MAX_RATE_HZ, MIN_RATE_HZ, SourceOptions
from lpiwatch.transport.access import Access
from lpiwatch.units import Decibels, Hertz, Number, Seconds

log = logging.getLogger(__name__)

ENV_PREFIX = "LPIWATCH_"
DEFAULT_PUBLISH = "tcp://127.0.0.1:7556"
DEFAULT_HTTP = "127.0.0.1:7580"
MAX_WORKERS = 64
MAX_IGNORE_RULES = 1000


def host_and_port(address: str) -> tuple[str, int]:
    """Split HOST:PORT. Without a host it is loopback."""
    match = re.fullmatch(r"(?:http://)?(?:(?:\[(.+)\]|([^:/]*)):)?(\d{1,5})/?", address.strip())
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{address!r} is not HOST:PORT, such as {DEFAULT_HTTP}")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _address(address: str) -> str:
    host_and_port(address)
    return address


def _speed(value: object) -> float | str:
    if isinstance(value, str) and value.strip().lower() == "max":
        return "max"
    try:
        speed = units.parse(value.rstrip("xX ") if isinstance(value, str) else value, units.NUMBER)
    except ValueError:
        speed = 0
    if speed <= 0:
        raise ValueError(f"expected a factor above 0, or max, not {value!r:.60}")
    return speed


def _rules(value: object) -> object:
    """Tables pass. Text is `pri=1ms,frequency=1G..1.1G`, with `;` between rules."""
    rules: list[object] = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, str):
            rules += [_rule(text) for text in item.split(";") if text.strip()]
        else:
            rules.append(item)
    return rules


def _rule(text: str) -> Mapping[str, object]:
    conditions = [condition.partition("=") for condition in text.split(",")]
    if not all(equals for _, equals, _ in conditions):
        raise ValueError(f"{text!r} is not a rule, such as pri=1ms or frequency=1.2G..1.3G")
    rule = {key.strip(): v.split("..") if ".." in v else v for key, _, v in conditions}
    if len(rule) < len(conditions):
        raise ValueError(f"{text!r} has a condition twice; put ; between two rules")
    return rule


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _from_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]!r} is no known home folder") from None


def _setting(default: Any, metavar: str, description: str, **limits: Any) -> Any:
    return Field(default, description=description, title=metavar, **limits)


File = Annotated[Path, AfterValidator(_from_home)]
Variant = Annotated[Literal["default", "paper"], BeforeValidator(_lower)]


class DetectionSettings(toml_file.Table):
    """What `run`, `detect` and the Python API share. A field's title is its flag's metavar."""

    rate: Hertz | None = _setting(
        None, "HZ", "Sample rate; overrides metadata.", ge=MIN_RATE_HZ, le=MAX_RATE_HZ
    )
    datatype: str | None = _setting(
        None, "NAME", "SigMF datatype, such as ci16_le; overrides metadata."
    )
    frequency: Hertz | None = _setting(
        None,
        "HZ",
        "Centre frequency; overrides metadata.",
        ge=-MAX_FREQUENCY_HZ,
        le=MAX_FREQUENCY_HZ,
    )
    channel: int = _setting(0, "N", "Channel of a capture that has several.", ge=0)
    stream_id: int | None = _setting(None, "N", "VITA 49 stream to follow.", ge=0)
    start: Seconds = _setting(0.0, "SECONDS", "Skip this much of a capture.", ge=0)
    duration: Seconds | None = _setting(None, "SECONDS", "Stop after this much signal.", gt=0)
    receiver: str | None = _setting(
        None, "NAME", "Name in every message; by default the source's.", max_length=256
    )
    detector: Variant = _setting("default", "default|paper", "Which detector to use.")
    scan_model: Variant = _setting("default", "default|paper", "Which scan-period model to use.")
    false_alarms_per_hour: Number = _setting(1.0, "N", "Sets the threshold.", gt=0)
    own_scan_period: Seconds | None = _setting(
        None, "SECONDS", "One turn of the receiving antenna; by default it is fixed.", gt=0
    )
    dwell: Seconds = _setting(
        DEFAULT_DWELL_S, "SECONDS", "Signal behind each decision.", ge=1e-3, le=10
    )
    window: Seconds = _setting(100e-6, "SECONDS", "Window of the paper's detector.", gt=0)
    calibration: File | None = _setting(None, "FILE", "A site's own, from `lpiwatch calibrate`.")
    models: File | None = _setting(None, "DIR", "Models that replace the shipped ones.")
    ignore: Annotated[tuple[IgnoreRule, ...], BeforeValidator(_rules)] = _setting(
        (),
        "RULE",
        "Count but do not report these emitters, such as pri=1ms or frequency=1.2G..1.3G.",
        max_length=MAX_IGNORE_RULES,
    )
    workers: int | None = _setting(
        None, "N", "PACF workers; by default one per core, up to 8.", ge=1, le=MAX_WORKERS
    )
    block_samples: int = _setting(
        1 << 20, "N", "Samples read from a capture at a time.", ge=1, le=1 << 24
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = (
        _setting("info", "LEVEL", "debug, info, warning or error.")
    )
    log_json: bool = _setting(False, "", "Write logs as JSON lines.")

    def source_options(self) -> SourceOptions:
        return SourceOptions(
            rate_hz=self.rate,
            datatype=self.datatype,
            frequency_hz=self.frequency,
            channel=self.channel,
            stream_id=self.stream_id,
            start_s=self.start,
            duration_s=self.duration,
            block_samples=self.block_samples,
            **self._service_source_options(),
        )

    def _service_source_options(self) -> dict[str, Any]:
        return {}


class Settings(DetectionSettings):
    """Those of `run`. One file serves both commands: `detect` passes over the ones below."""

    source: str | None = _setting(
        None, "SOURCE", "A capture, a scene or a URL; by default a simulated scene."
    )
    publish: str = _setting(DEFAULT_PUBLISH, "ENDPOINT", "Where messages are published.")
    http: Annotated[str, AfterValidator(_address)] = _setting(
        DEFAULT_HTTP, "HOST:PORT", "Where the console, metrics and probes are served."
    )
    speed: Annotated[float | Literal["max"], BeforeValidator(_speed)] = _setting(
        1.0, "X|max", "Pace of a capture or scene, as a multiple of real time."
    )
    loop: bool = _setting(False, "", "Start a capture again when it ends.")
    gain: Decibels | None = _setting(
        None, "DB", "Receiver gain, for rtl_tcp and SoapySDR.", ge=-200, le=200
    )
    journal: File | None = _setting(None, "FILE", "Keep every result here, as JSON lines.")
    journal_megabytes: Number = _setting(64.0, "MB", "Size at which the journal rotates.", gt=0)
    journal_files: int = _setting(10, "N", "Rotated journal files that are kept.", ge=1, le=10_000)
    snapshots: File | None = _setting(None, "DIR", "Save the IQ around each new emitter here.")
    snapshot_megabytes: Number = _setting(1000.0, "MB", "Disk budget of the snapshots.", gt=0)
    keys: File | None = _setting(None, "DIR", "Keys and HTTP token, from `lpiwatch keys`.")
    open: bool = _setting(False, "", "Allow binding beyond loopback without keys.")

    def for_detection(self) -> DetectionSettings:
        return DetectionSettings(**{k: v for k, v in self if k in DetectionSettings.model_fields})

    def access(self) -> Access:
        return Access(self.keys, self.open)

    def _service_source_options(self) -> dict[str, Any]:
        return {"loop": self.loop, "gain_db": self.gain, "access": self.access()}


def flag_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def shown_default(setting: str) -> str:
    default = Settings.model_fields[setting].default
    return "" if not default else f"{default:g}" if isinstance(default, float) else str(default)


def variable_name(setting: str) -> str:
    return ENV_PREFIX + setting.upper()


class Layers:
    """Flags over variables over a file. An error names the one that holds the cause."""

    def __init__(self, flags: Mapping[str, Any], config: Path | None = None) -> None:
        self._flags, self._config = flags, config
        self._version = self._file_version()
        self._rules: tuple[IgnoreRule, ...] = ()

    def load(self) -> Settings:
        values = {} if self._config is None else _from_file(self._config)
        filed_rules = values.pop("ignore", ())
        for name in Settings.model_fields:
            if name in self._flags:
                values[name] = _checked(name, self._flags[name], flag_name(name))
            elif text := os.environ.get(variable_name(name), "").strip():
                values[name] = _checked(name, text, variable_name(name))
        # Rules add up, or one given as a flag would silence every later change to the file.
        values["ignore"] = (*filed_rules, *values.get("ignore", ()))
        settings = toml_file.validate(Settings, values, "settings")
        self._rules = settings.ignore
        return settings

    def ignore_rules(self) -> tuple[IgnoreRule, ...]:
        """Return the rules, read again if the file has changed. A broken file changes nothing."""
        if (version := self._file_version()) != self._version:
            self._version = version
            try:
                log.info("%s: now %d ignore rule(s)", self._config, len(self.load().ignore))
            except BadInput as error:
                log.error("%s; the ignore rules stay as they were", error)
        return self._rules

    def _file_version(self) -> tuple[int, int, int] | None:
        with suppress(OSError):
            if self._config is not None and self._config.is_file():
                status = self._config.stat()
                return status.st_ino, status.st_mtime_ns, status.st_size
        return None


def _from_file(config: Path) -> dict[str, Any]:
    keys = {key.replace("-", "_"): value for key, value in toml_file.read(config).items()}
    settings = toml_file.validate(Settings, keys, str(config))
    return {name: getattr(settings, name) for name in settings.model_fields_set}


def _checked(name: str, value: object, origin: str) -> Any:
    try:
        return getattr(Settings.model_validate({name: value}), name)
    except ValidationError as error:
        cause = toml_file.explain(error, Settings).removeprefix(f"{name}: ")
        raise BadInput(f"{origin}: {cause}") from error
