"""Who may read over HTTP, and what a browser may do with the answers."""

import base64
import hmac
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lpiwatch.transport.access import is_loopback

PROBES = ("/healthz", "/readyz")
_ON_EVERY_ANSWER = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache, private",
}


class Guard:
    """With a token, asks for it. Without one, `local_only` keeps out other sites' scripts.

    Loopback alone does not: a page from anywhere can point its own name at 127.0.0.1 (DNS
    rebinding). Its requests then bear that name as their Host, and are refused.
    """

    def __init__(self, app: ASGIApp, token: str | None, local_only: bool) -> None:
        self._app, self._token, self._local_only = app, token, local_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ON_EVERY_ANSWER)
            await send(message)

        refusal = None if scope["path"] in PROBES else self._refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if from_elsewhere and headers.get("sec-fetch-dest") != "document":  # a link is fine
            return PlainTextResponse("other sites' pages may not read this service\n", 403)
        if self._token is not None:
            if not hmac.compare_digest(_credential(headers), self._token.encode()):
                return PlainTextResponse(
                    "give the token from http-token: as a bearer token, or as the password\n",
                    401,
                    {"WWW-Authenticate": 'Basic realm="lpiwatch"'},
                )
        elif self._local_only and not _names_loopback(headers.get("host", "localhost")):
            return PlainTextResponse(
                "without --keys or --open, this service answers only to localhost\n", 403
            )
        return None


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":  # what a browser's own prompt sends; any user name will do
        try:
            return base64.b64decode(value).partition(b":")[2].strip()
        except ValueError:
            return b""
    return value.strip().encode() if scheme.lower() == "bearer" else b""


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
