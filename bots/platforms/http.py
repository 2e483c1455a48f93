"""HTTP and WebSockets for adapters: verified TLS, time-outs, counted calls and our own errors."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import aiohttp
import orjson
from django.conf import settings
from django.utils.translation import gettext as _

from agents.attachments import check_size
from bots.platforms.adapter import Link
from bots.platforms.errors import Offline, Permanent, PlatformError, Throttled, Unconfirmed
from bots.platforms.messages import File
from tools.net import client as guarded
from tools.net.guard import NetworkError

HEARTBEAT_SECONDS = 20
CALL_SECONDS, FILE_SECONDS = 20, 120
Socket = aiohttp.ClientWebSocketResponse


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @cached_property
    def json(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            parsed = json.loads(self.body)
        except ValueError:
            return {}
        return parsed if isinstance(parsed, dict) else {}

    @property
    def verdict(self) -> dict[str, Any]:
        """What the API says about the request. A downloaded file has none, even if it is JSON."""
        return {} if "Content-Disposition" in self.headers or len(self.body) > 2**20 else self.json

    def error(self, text: str, code: int | str = 0) -> PlatformError:
        """The error that the status implies, for a code that the adapter does not know."""
        kind = Throttled if self.status == 429 else PlatformError if self.status >= 500 else Permanent
        reason = text or _("The platform refused the request.")
        return kind(f"{reason} ({code or self.status})", code)


@dataclass(frozen=True)
class Upload:
    """A file in a form, which can be sent more than once."""

    name: str  # of its field
    file: File
    fields: Mapping[str, str] = field(default_factory=dict)
    quoted: bool = False  # some platforms would show a Chinese name percent-encoded

    def form(self) -> aiohttp.FormData:
        form, file = aiohttp.FormData(dict(self.fields), quote_fields=self.quoted), self.file
        form.add_field(self.name, io.BytesIO(file.data), filename=file.name, content_type=file.media_type)
        return form


class Http:
    """For addresses that an admin typed, or that the platform's API gave. No redirect is followed."""

    def __init__(self, link: Link, base_url: str = "") -> None:
        self._link = link
        self.base_url = base_url.rstrip("/")

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """Lazy, because each callback has its own adapter, and most make no call."""
        return aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())

    async def request(
        self,
        method: str,
        url: str,
        *,
        json: Any = None,
        upload: Upload | None = None,
        seconds: float = CALL_SECONDS,
        **options: Any,
    ) -> Response:
        if upload:
            options["data"], seconds = upload.form(), FILE_SECONDS
        elif json is not None:
            options["data"] = aiohttp.BytesPayload(orjson.dumps(json), content_type="application/json")
        self._link.count_call()
        try:
            async with self._session.request(
                method,
                self.base_url + url if url.startswith("/") else url,
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=10),
                allow_redirects=False,
                **options,
            ) as response:
                check_size(response.content_length or 0)
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    check_size(len(body))
                return Response(response.status, response.headers, bytes(body))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise _unreachable(error) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not the error's own words: they repeat the URL, which may hold a token.
            raise Unconfirmed(_("The platform did not answer (%s).") % type(error).__name__) from None

    @asynccontextmanager
    async def socket(self, url: str, **options: Any) -> AsyncIterator[Socket]:
        """A WebSocket that pings, and so ends when the other side has silently gone."""
        defaults: dict[str, Any] = {
            "heartbeat": HEARTBEAT_SECONDS,
            "max_msg_size": 16 * 2**20,
            "timeout": aiohttp.ClientWSTimeout(ws_close=1),
        }
        try:
            async with asyncio.timeout(15):
                socket = await self._session.ws_connect(url, **defaults | options)
        except aiohttp.WSServerHandshakeError as error:
            raise PlatformError(_("The platform refused the socket (%s).") % error.status) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _unreachable(error) from None
        async with socket:
            yield socket

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()


async def frames(socket: Socket) -> AsyncIterator[Any]:
    """Each frame's text or bytes. Raises Offline, with the close code, when the socket ends."""
    while (frame := await socket.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        yield frame.data
    # The frame's own code: aiohttp's becomes 1006 if the other side hangs up before the close is echoed.
    code = frame.data if frame.type == aiohttp.WSMsgType.CLOSE else socket.close_code or 0
    raise Offline(_("The connection was closed (%s).") % code, code)


def _unreachable(error: Exception) -> Offline:
    if isinstance(error, aiohttp.ClientSSLError):
        return Offline(_("The platform's TLS certificate or handshake is not valid."))
    return Offline(_("The platform cannot be reached (%s).") % type(error).__name__)


async def fetch_guarded(url: str, name: str = "", *, home: str = "") -> File:
    """Download from an address that came in a message. Only the origin of `home` may be private."""
    try:
        fetched = await guarded.fetch(
            url, max_bytes=settings.MAX_UPLOAD_BYTES, seconds=FILE_SECONDS, trusted=same_origin(url, home)
        )
    except NetworkError as error:
        raise PlatformError(str(error)) from None
    if fetched.status != 200:
        raise Response(fetched.status, {}, b"").error(_("The download failed."))
    return File(name or fetched.filename, fetched.body, fetched.content_type)


def same_origin(url: str, other: str) -> bool:
    return bool(other) and url.split("/")[:3] == other.split("/")[:3]
