"""The HTTP routes. All of them only read."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from lpiwatch.outputs.archive import Archive
from lpiwatch.outputs.metrics import Metrics
from lpiwatch.outputs.schema import json_schema
from lpiwatch.outputs.web.picture import Cursor, Picture
from lpiwatch.pipeline.messages import TOPICS

MAX_BROWSERS = 64
UPDATE_S = 0.25
SEND_TIMEOUT_S = 15.0  # then a browser that reads nothing gives up its place
# The supervisor reports each second, and replaces every other stage by itself.
UNREADY_AFTER_S = 5.0
UNHEALTHY_AFTER_S = 15.0


class Routes:
    def __init__(self, run: str, picture: Picture, metrics: Metrics, archive: Archive) -> None:
        self._run, self._picture, self._metrics, self._archive = run, picture, metrics, archive
        self._browsers = 0
        self._one_search = asyncio.Lock()
        self.closing = False

    def app(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/healthz", self.healthz),
                Route("/readyz", self.readyz),
                Route("/metrics", self.metrics),
                Route("/api/messages", self.messages),
                Route("/api/schema", self.schema),
                Route("/console/updates", self.updates),
                Route("/console/emitters/{emitter}", self.emitter),
                Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
            ]
        )

    async def healthz(self, _: Request) -> Response:
        age_s = self._metrics.report_age_s
        return _probe(_no_report(age_s) if age_s > UNHEALTHY_AFTER_S else None)

    async def readyz(self, _: Request) -> Response:
        telemetry, age_s = self._metrics.report, self._metrics.report_age_s
        if telemetry is None:
            return _probe("starting")
        if age_s > UNREADY_AFTER_S:
            return _probe(_no_report(age_s))
        if telemetry.stuck_stages:
            return _probe(f"stuck: {', '.join(telemetry.stuck_stages)}")
        return _probe(None if telemetry.ready else "no samples are flowing")

    async def metrics(self, _: Request) -> Response:
        return Response(self._metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def schema(self, _: Request) -> Response:
        return JSONResponse(json_schema())

    async def messages(self, request: Request) -> Response:
        query = request.query_params
        topic, seq = query.get("topic", ""), query.get("seq", "0")
        if topic not in TOPICS:
            return PlainTextResponse(f"topic must be one of {', '.join(TOPICS)}\n", 400)
        if not re.fullmatch(r"[0-9]{1,18}", seq):
            return PlainTextResponse("seq must be a whole number, from 0\n", 400)
        async with self._one_search:
            run = query.get("run", self._run)
            page = await run_in_threadpool(self._archive.page, run, topic, int(seq))
        return JSONResponse({"messages": page})

    async def emitter(self, request: Request) -> Response:
        detail = self._picture.detail(request.path_params["emitter"])
        if detail is None:
            return PlainTextResponse("no such emitter\n", 404)
        return JSONResponse(detail)

    async def updates(self, _: Request) -> Response:
        if self._browsers >= MAX_BROWSERS:
            return PlainTextResponse(f"{MAX_BROWSERS} consoles are open already\n", 429)
        self._browsers += 1
        return _Updates(self._lines(), self._leave)

    def _leave(self) -> None:
        self._browsers -= 1

    async def _lines(self) -> AsyncIterator[str]:
        cursor = Cursor()
        while not self.closing:
            yield self._picture.update(cursor, self._metrics.report_age_s)
            await asyncio.sleep(UPDATE_S)
        yield self._picture.update(cursor, self._metrics.report_age_s)  # with the final status


class _Updates(StreamingResponse):
    """Nothing queues for a slow browser: its next line is made when it has taken the last."""

    def __init__(self, lines: AsyncIterator[str], on_end: Callable[[], None]) -> None:
        headers = {"X-Accel-Buffering": "no"}  # or nginx would hold the lines back
        super().__init__(lines, headers=headers, media_type="application/x-ndjson")
        self._on_end = on_end

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), SEND_TIMEOUT_S)

        try:
            await super().__call__(scope, receive, send_in_time)
        except* TimeoutError:
            pass
        finally:
            self._on_end()


def _no_report(age_s: float) -> str:
    return f"the supervisor has not reported for {age_s:.0f} s"


def _probe(failure: str | None) -> Response:
    return PlainTextResponse(f"{failure or 'ok'}\n", 503 if failure else 200)
