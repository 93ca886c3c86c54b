"""`lpiwatch run`: the service."""

import os
import signal

import click

from lpiwatch.cli.options import setting_options
from lpiwatch.cli.quick_start import quick_imports
from lpiwatch.settings import Layers, Settings


@click.command()
@setting_options(*Settings.model_fields, layers=True)
@click.option("--json", "as_json", is_flag=True, help="Print every message, one map per line.")
def command(settings: Settings, layers: Layers, as_json: bool) -> None:
    """Run the service: find radars in SOURCE, and publish them.

    SOURCE is a capture, a scene (.toml), or a receiver's URL: tcp:// or ipc:// (blocks from
    `lpiwatch send`), gnuradio+tcp://, rtl_tcp://, vita49:// or soapy://. Without one, it watches a
    simulated scene. It ends when a capture does, or at Ctrl-C.
    """
    for number in (signal.SIGINT, signal.SIGTERM):  # until the service has something to drain
        signal.signal(number, lambda *_: os._exit(0))
    with quick_imports():
        from lpiwatch.pipeline.service import serve
        from lpiwatch.pipeline.sink import Sink, Sinks, Stream

    def open_sink(stream: Stream) -> Sink:
        # Only the output stage calls this, so only it carries the web framework.
        from lpiwatch.cli.printing import BackgroundPrinter
        from lpiwatch.outputs.files.snapshots import SnapshotSink
        from lpiwatch.outputs.service import open_outputs

        sinks = [open_outputs(settings, stream), BackgroundPrinter(as_json)]
        if settings.snapshots is not None:
            budget_bytes = round(settings.snapshot_megabytes * 1e6)
            sinks.append(SnapshotSink(settings.snapshots, budget_bytes, stream))
        return Sinks(sinks)

    serve(settings, open_sink, layers.ignore_rules)
