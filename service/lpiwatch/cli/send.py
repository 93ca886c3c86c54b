"""`lpiwatch send`."""

import logging
import signal

import click

from lpiwatch.cli.options import setting_options
from lpiwatch.settings import Settings

log = logging.getLogger(__name__)


@click.command("send")
@click.argument("spec", metavar="SOURCE")
@click.argument("endpoint")
@setting_options(
    *("speed", "loop", "start", "duration", "rate", "datatype", "frequency", "channel"),
    *("stream_id", "gain", "keys", "open", "log_level", "log_json"),
)
def command(spec: str, endpoint: str, settings: Settings) -> None:
    """Act as a receiver for a service started with `lpiwatch run ENDPOINT`.

    SOURCE is a capture, a scene, or a live receiver's URL, to relay it. Sending begins when the
    service is there. From then on, what it cannot take is dropped, as a radio would, and the
    service counts it; with `--speed max` the sender waits instead.

    \b
    Example:
      lpiwatch send capture.sigmf-meta tcp://127.0.0.1:7555 --loop
    """
    from contextlib import closing, suppress

    from lpiwatch.cli.progress import progress_bar
    from lpiwatch.sources.live.iq_sender import IqSender
    from lpiwatch.sources.open import open_source
    from lpiwatch.sources.pacing import Paced

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(open_source(spec, settings.source_options())) as source:
        lossless = settings.speed == "max" and not source.live
        if settings.speed != "max" and not source.live:
            source = Paced(source, settings.speed)
        with IqSender(endpoint, settings.access(), lossless) as sender, suppress(KeyboardInterrupt):
            if not source.live:
                sender.wait_for_service()
            with progress_bar("sending", source.sample_count) as advance:
                for block in source.blocks():
                    if block is not None:
                        sender.send(block)
                        advance(len(block.samples))
            sender.finish()
    log.info("sent %d samples and dropped %d", sender.samples_sent, sender.samples_dropped)
