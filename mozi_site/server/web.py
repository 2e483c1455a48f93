"""Daphne, on the process's loop, which importing this makes."""

from collections.abc import Callable
from typing import Any

import uvloop
from django.conf import settings
from twisted.internet import asyncioreactor
lazy from daphne import http_protocol, server
lazy from daphne.endpoints import build_endpoint_description_strings

from mozi_site.asgi import application

# Before Daphne loads, or it would install a reactor on asyncio's slower loop.
_loop = uvloop.new_event_loop()
asyncioreactor.install(_loop)  # type: ignore[no-untyped-call]

MAX_BODY_BYTES = settings.MAX_UPLOAD_BYTES + 2**20


class BoundedRequest(http_protocol.WebRequest):
    """Daphne stores a whole body before Django sees the request, so the limit has to be here."""

    _received = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})  # Django parses forms

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self.channel.transport.setTcpNoDelay(True)
        if length and length > MAX_BODY_BYTES:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._received <= MAX_BODY_BYTES:
            super().handleContentChunk(data)
        elif not self.channel.transport.disconnecting:
            self._refuse()

    def _refuse(self) -> None:
        body = b'{"detail": "A request can be at most %d MB."}' % (settings.MAX_UPLOAD_BYTES >> 20)
        head = b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
        self.channel.transport.write(head + b"Content-Length: %d\r\n\r\n" % len(body) + body)
        self.channel.transport.loseConnection()


class WebServer(server.Server):
    loop = _loop
    problem = ""

    def __init__(self, host: str, port: int, on_ready: Callable[[], None]) -> None:
        http_protocol.WebRequest = BoundedRequest
        [endpoint] = build_endpoint_description_strings(host=host, port=port)
        super().__init__(
            application,
            endpoints=[f"{endpoint}:backlog=2048"],
            signal_handlers=False,
            ready_callable=on_ready,
            request_buffer_size=2**18,
            websocket_handshake_timeout=30,
            server_name="mozi",
        )

    def listen_error(self, failure: Any) -> None:
        self.problem = failure.getErrorMessage()
        self.stop()
