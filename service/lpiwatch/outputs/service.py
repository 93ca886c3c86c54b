"""All that leaves a running service, as one sink: journal, publisher, metrics and console."""

import logging
from contextlib import ExitStack

from lpiwatch.outputs import journal
from lpiwatch.outputs.archive import Archive
from lpiwatch.outputs.metrics import Metrics
from lpiwatch.outputs.publisher import Publisher
from lpiwatch.outputs.web.picture import Picture
from lpiwatch.outputs.web.routes import Routes
from lpiwatch.outputs.web.server import WebServer
from lpiwatch.pipeline.messages import Message
from lpiwatch.pipeline.sink import Event, Sink, Stream
from lpiwatch.settings import Settings, host_and_port

log = logging.getLogger(__name__)


class ServiceOutputs(Sink):
    def __init__(self, settings: Settings, stream: Stream) -> None:
        access = settings.access()
        archive = Archive(stream.run, settings.journal)
        self._journal: journal.Journal | None = None
        with ExitStack() as opened:
            self.publisher = Publisher(settings.publish, access, archive)
            opened.callback(self.publisher.close)
            if settings.journal is not None:
                size = round(settings.journal_megabytes * 1e6)
                self._journal = journal.Journal(settings.journal, size, settings.journal_files)
                opened.callback(self._journal.close)
            self._metrics, self._picture = Metrics(stream, self._journal), Picture(stream)
            routes = Routes(stream.run, self._picture, self._metrics, archive)
            self.web = WebServer(*host_and_port(settings.http), access, routes)
            self._opened = opened.pop_all()

    def take(self, event: Event) -> None:
        if isinstance(event, Message):
            message = event.model_dump()
            # First the journal, so that whatever a subscriber has seen can be fetched again.
            if self._journal is not None and event.topic in journal.TOPICS:
                self._journal.add(message)
            self.publisher.publish(message)
        self._metrics.take(event)
        self._picture.take(event)

    def problems(self) -> list[str]:
        failure = self._journal and self._journal.failure
        return [f"journal: {failure}"] if failure else []

    def saving(self) -> bool:
        return self._journal is not None and self._journal.waiting > 0

    def close(self) -> None:
        self.web.stop()  # it winds down while the others flush
        try:
            self._opened.close()
        finally:
            self.web.close()


def open_outputs(settings: Settings, stream: Stream) -> ServiceOutputs:
    """Bind the ports and open the journal, or raise BadInput."""
    outputs = ServiceOutputs(settings, stream)
    log.info("console at %s, messages at %s", outputs.web.url, outputs.publisher.endpoint)
    return outputs
