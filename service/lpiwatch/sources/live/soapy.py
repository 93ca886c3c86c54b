"""Any radio with a SoapySDR driver. The bindings come from the system, not from pip."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from lpiwatch.errors import BadInput
from lpiwatch.iq.block import Block
from lpiwatch.sources.live.receiver import Receiver
from lpiwatch.sources.options import SourceOptions
from lpiwatch.sources.refusals import Refused
from lpiwatch.sources.timeline import Timeline, Tuning, is_rate

_LONGEST_READ_S = 0.02  # some drivers sleep out the whole timeout before they look again
_RETRY_S = 1.0
_DEAD_S = 3.0  # an unplugged radio often just times out, for ever

log = logging.getLogger(__name__)


class SoapyReceiver(Receiver):
    """`soapy://driver=NAME,KEY=VALUE`: SoapySDR's device arguments, and `antenna`."""

    def __init__(self, url: str, options: SourceOptions) -> None:
        super().__init__("soapy", Timeline())
        if options.rate_hz is None:
            raise BadInput(f"{url} needs --rate")
        try:
            import SoapySDR
        except ImportError as error:
            raise BadInput(
                f"soapy:// needs SoapySDR's Python bindings ({error}): install python3-soapysdr "
                "and make the environment with --system-site-packages"
            ) from None
        self._soapy = SoapySDR
        self._url, self._options = url, options
        pairs = url.removeprefix("soapy://").lstrip("?").replace("&", ",")
        self._arguments = dict(SoapySDR.KwargsFromString(pairs))
        self._antenna = self._arguments.pop("antenna", None)
        self._device: Any = None
        self._stream: Any = None
        self._retry_at_s = 0.0
        try:
            self._open()
        except RuntimeError as error:  # at the start this is more often a typing error than not
            self.close()
            raise BadInput(f"cannot open {url}: {' '.join(str(error).split())}") from None

    def _open(self) -> None:
        given, where = self._options, (self._soapy.SOAPY_SDR_RX, self._options.channel)
        device = self._device = self._soapy.Device(self._arguments)
        device.setSampleRate(*where, given.rate_hz)
        if given.frequency_hz is not None:
            device.setFrequency(*where, given.frequency_hz)
        if given.gain_db is not None:
            if device.hasGainMode(*where):
                device.setGainMode(*where, False)
            device.setGain(*where, given.gain_db)
        if self._antenna is not None:
            device.setAntenna(*where, self._antenna)
        # A radio takes the nearest setting that it has, so ask what that was.
        self._tuning = Tuning(device.getSampleRate(*where), device.getFrequency(*where) or None)
        if not is_rate(self._tuning.rate_hz):
            raise RuntimeError("the driver reports no sample rate")
        if self._tuning.rate_hz != given.rate_hz:
            log.warning("%s runs at %.9g samples a second", self._url, self._tuning.rate_hz)
        # Integers would be smaller, but the Python bindings cannot tell us their full scale.
        self._stream = device.setupStream(where[0], self._soapy.SOAPY_SDR_CF32, [given.channel])
        self._read_samples = device.getStreamMTU(self._stream)  # a larger read may never be met
        if (status := device.activateStream(self._stream)) != 0:
            raise RuntimeError(self._soapy.errToStr(status))
        self._heard_s = time.monotonic()

    def read(self, wait_s: float) -> Iterator[Block]:
        try:
            if self._stream is not None:
                yield from self._read_stream(wait_s)
            elif time.monotonic() < self._retry_at_s:
                time.sleep(wait_s)
            else:
                self._open()
        except RuntimeError as error:
            self.close()
            self._timeline.interrupt()
            self._retry_at_s = time.monotonic() + _RETRY_S
            raise Refused("device", f"{self._url}: {error}; opening it again") from None

    def _read_stream(self, wait_s: float) -> Iterator[Block]:
        soapy = self._soapy
        samples = np.empty((self._read_samples, 2), np.float32)
        result = self._device.readStream(
            self._stream,
            [samples],
            len(samples),
            timeoutUs=round(min(wait_s, _LONGEST_READ_S) * 1e6),
        )
        if result.ret > 0:
            self._heard_s = time.monotonic()
            stamp_ns = result.timeNs if result.flags & soapy.SOAPY_SDR_HAS_TIME else None
            yield self._timeline.place(samples[: result.ret], self._tuning, stamp_ns=stamp_ns)
        elif time.monotonic() - self._heard_s > _DEAD_S:
            raise RuntimeError("no samples")
        elif result.ret in (soapy.SOAPY_SDR_OVERFLOW, soapy.SOAPY_SDR_CORRUPTION):
            self._timeline.interrupt()
            raise Refused("overflow", f"{self._url} has dropped samples")
        elif result.ret not in (0, soapy.SOAPY_SDR_TIMEOUT):
            raise RuntimeError(soapy.errToStr(result.ret))

    def close(self) -> None:
        device, stream, self._device, self._stream = self._device, self._stream, None, None
        if stream is not None:
            with suppress(RuntimeError):  # a radio that has gone cannot be stopped
                device.deactivateStream(stream)
            with suppress(RuntimeError):
                device.closeStream(stream)
        if device is not None:
            device.close()
