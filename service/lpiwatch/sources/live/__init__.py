"""Live receivers, opened by URL."""

import importlib

from lpiwatch.errors import BadInput
from lpiwatch.sources.base import Source
from lpiwatch.sources.options import SourceOptions

# A module is imported only when its scheme is used.
_RECEIVERS = {
    "tcp": ("iq_blocks", "IqBlockReceiver"),
    "ipc": ("iq_blocks", "IqBlockReceiver"),
    "gnuradio+tcp": ("gnuradio", "GnuRadioReceiver"),
    "gnuradio+ipc": ("gnuradio", "GnuRadioReceiver"),
    "rtl_tcp": ("rtl_tcp", "RtlTcpReceiver"),
    "vita49": ("vita49_udp", "Vita49Receiver"),
    "soapy": ("soapy", "SoapyReceiver"),
}


def open_live(url: str, options: SourceOptions) -> Source:
    """Check the URL and bind what it needs. A receiver that is not there yet is waited for."""
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() not in _RECEIVERS:
        known = ", ".join(f"{name}://" for name in _RECEIVERS)
        raise BadInput(f"{url}: no such kind of receiver; there are {known}")
    module, name = _RECEIVERS[scheme.lower()]
    receiver = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return receiver(f"{scheme.lower()}://{rest}", options)
