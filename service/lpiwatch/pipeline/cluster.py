"""Captures spread over a Dask cluster, one task each. Only JSON and msgpack of ours travel."""

import logging
import logging.handlers
import threading
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from lpiwatch.errors import BadInput, LpiwatchError
from lpiwatch.pipeline import wire
from lpiwatch.pipeline.analysis import Analysis
from lpiwatch.pipeline.batch import in_this_process
from lpiwatch.pipeline.sink import Ended, Output
from lpiwatch.pipeline.streams import Input
from lpiwatch.settings import DetectionSettings

log = logging.getLogger(__name__)

CONNECT_S = 10
TASKS_AHEAD = 1024  # results wait on the cluster until it is their turn to be printed
_ONE_CAPTURE = threading.Lock()  # so that each notice goes back with its own capture


def over_cluster(
    address: str, specs: Sequence[str], settings: DetectionSettings
) -> Iterator[Output]:
    """Every worker must have this version of lpiwatch, and the files at the same paths."""
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("--dask needs an extra: pip install 'lpiwatch[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"no Dask scheduler answers at {address}: {error}") from error
    files = {name: path.absolute() for name, path in settings if isinstance(path, Path)}
    shared = settings.model_copy(update=files).model_dump_json(
        include=set(DetectionSettings.model_fields)
    )
    with client:
        if not client.nthreads():
            log.warning("the cluster has no worker yet; waiting for one")

        def submit(spec: str) -> tuple[str, Any]:
            arguments = (spec, str(Path(spec).absolute()), shared)
            return spec, client.submit(detect_one, *arguments, key=f"lpiwatch-{uuid.uuid4().hex}")

        tasks = map(submit, specs)
        ahead = deque(islice(tasks, TASKS_AHEAD))
        while ahead:
            yield from _outputs(*ahead.popleft())
            ahead.extend(islice(tasks, 1))


def _outputs(spec: str, future: Any) -> Sequence[Output]:
    try:
        notices, outputs = wire.decode(future.result())
    except Exception as error:  # Dask raises whatever ended the task, or its workers
        return [Ended(spec, f"{spec}: the cluster failed: {error!r}", LpiwatchError.exit_status)]
    for notice in notices:
        log.warning("%s", notice)
    return outputs


def detect_one(spec: str, path: str, settings_json: str) -> bytes:
    """The task that a Dask worker runs."""
    notices = logging.handlers.BufferingHandler(capacity=1 << 20)
    notices.setLevel(logging.WARNING)
    with _ONE_CAPTURE:
        logging.getLogger("lpiwatch").addHandler(notices)
        try:
            settings = DetectionSettings.model_validate_json(settings_json)
            capture = Input(spec, Input.named(path, settings).open)
            outputs = list(in_this_process([capture], settings, Analysis(settings)))
        except LpiwatchError as error:
            outputs = [Ended.by(spec, error)]
        finally:
            logging.getLogger("lpiwatch").removeHandler(notices)
    return wire.encode([[record.getMessage() for record in notices.buffer], outputs])
