"""The web server, on a thread of its own."""

import logging
import os
import socket
import threading

import uvicorn

from lpiwatch.errors import BadInput
from lpiwatch.outputs.web.guard import Guard
from lpiwatch.outputs.web.routes import MAX_BROWSERS, Routes
from lpiwatch.transport.access import Access

MAX_CONNECTIONS = 8 * MAX_BROWSERS  # a browser opens up to six


class WebServer:
    def __init__(self, host: str, port: int, access: Access, routes: Routes) -> None:
        shown = f"[{host}]" if ":" in host else host
        access.check_bind(host, f"--http {shown}:{port}")
        app = Guard(routes.app(), access.token(), local_only=not access.open)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server(("" if host == "*" else host, port), family=family)
        except OSError as error:
            cause = "unknown host" if (code := error.errno or -1) < 0 else os.strerror(code)
            raise BadInput(f"cannot serve HTTP at {shown}:{port}: {cause.lower()}") from None
        self.url = f"http://{shown}:{listener.getsockname()[1]}"
        self._routes = routes
        # Its other lines are about clients' mistakes, with which a stranger could fill the log.
        logging.getLogger("uvicorn.error").addFilter(_is_our_fault)
        self._server = uvicorn.Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                lifespan="off",
                ws="none",
                limit_concurrency=MAX_CONNECTIONS,
            )
        )
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="http", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._routes.closing = self._server.should_exit = True

    def close(self) -> None:
        self.stop()
        self._thread.join(0.8)
        self._server.force_exit = True  # a client that hangs on cannot hold us up


def _is_our_fault(record: logging.LogRecord) -> bool:
    return record.exc_info is not None
