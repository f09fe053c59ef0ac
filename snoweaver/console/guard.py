"""Checks every request and websocket: its host, its origin and the console's token.

The token is the first part of every path. A cookie would not do: browsers send one to every port
of a host, so any other program on this machine could collect it.
"""

import re
import secrets
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# Any port, as an SSH tunnel may use another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    # Vue compiles its templates in the browser, hence `unsafe-eval`.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Also masks secrets in websocket messages, which carry all that a page shows."""

    def __init__(self, app: ASGIApp, token: str, mask: Callable[[str], str]) -> None:
        self._app, self._token, self._mask = app, token, mask

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            elif message["type"] == "websocket.send" and message.get("text"):
                message["text"] = self._mask(message["text"])
            await send(message)

        answer = self._app if scope["type"] == "lifespan" else self._answer_to(scope)
        await answer(scope, receive, send_safely)

    def _answer_to(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = ",".join(headers.getlist("host"))
        if not _LOOPBACK.fullmatch(host):
            return _refusal(scope, "The console answers only as 127.0.0.1 or localhost.")
        if any(origin.lower() != f"http://{host.lower()}" for origin in headers.getlist("origin")):
            return _refusal(scope, "The console does not answer other sites.")
        if self._is_token(scope["path"].removeprefix("/").partition("/")[0]):
            return self._app
        is_entry = (scope["type"], scope["path"]) == ("http", "/")
        if is_entry and self._is_token(QueryParams(scope["query_string"]).get("token", "")):
            return RedirectResponse(f"/{self._token}/overview", 303)
        return _refusal(
            scope,
            "This address lacks the console's token, which is new at each start. "
            "Open the address that `snoweaver console` printed.",
        )

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self._token.encode())


def _refusal(scope: Scope, reason: str) -> ASGIApp:
    return PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose(1008)
