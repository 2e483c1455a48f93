"""Feishu's long connection: protobuf frames, each acknowledged once its event is stored."""

import asyncio
import base64
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qs, urlsplit

from django.utils.translation import gettext as _

from bots.platforms.adapter import Link
from bots.platforms.errors import MALFORMED, Permanent, PlatformError
from bots.platforms.feishu.sdk import Frame, FrameType, MessageType, const
from bots.platforms.http import Http, Socket, frames

FRAGMENT_SECONDS = 5
MAX_FRAGMENTS = 64
OnEvent = Callable[[dict[str, Any]], Awaitable[dict[str, Any] | None]]


async def find_endpoint(http: Http, link: Link) -> dict[str, Any]:
    credentials = {"AppID": link.settings["app_id"], "AppSecret": link.settings["app_secret"]}
    response = await http.request("POST", const.GEN_ENDPOINT_URI, json=credentials, headers={"locale": "zh"})
    code = response.json.get("code")
    if code == const.OK:
        return dict(response.json["data"])
    passing = response.status != 200 or code in (
        const.SYSTEM_BUSY,
        const.INTERNAL_ERROR,
        const.EXCEED_CONN_LIMIT,
    )
    text = (
        _("Feishu refuses the long connection: %s")
        % f"{response.json.get('msg', '')} ({code or response.status})"
    )
    raise (PlatformError if passing else Permanent)(text)


class LongConnection:
    def __init__(self, http: Http, link: Link, on_event: OnEvent) -> None:
        self._http, self._link, self._on_event = http, link, on_event
        self._fragments: dict[str, tuple[float, dict[int, bytes]]] = {}
        self._ping_seconds = 120

    async def run(self) -> None:
        endpoint = await find_endpoint(self._http, self._link)
        self._configure(endpoint.get("ClientConfig") or {})
        service = int(parse_qs(urlsplit(endpoint["URL"]).query)[const.SERVICE_ID][0])
        async with self._http.socket(endpoint["URL"]) as socket:
            pinging = asyncio.create_task(self._keep_pinging(socket, service))
            try:
                await self._link.handle(self._link.connected())
                async for data in frames(socket):
                    await self._link.handle(self._on_frame(socket, data))
            finally:
                pinging.cancel()

    def _configure(self, settings: dict[str, Any]) -> None:
        self._ping_seconds = max(settings.get("PingInterval") or self._ping_seconds, 1)

    async def _keep_pinging(self, socket: Socket, service: int) -> None:
        ping = Frame(SeqID=0, LogID=0, service=service, method=FrameType.CONTROL.value)
        ping.headers.add(key=const.HEADER_TYPE, value=MessageType.PING.value)
        while not socket.closed:
            await self._link.handle(socket.send_bytes(ping.SerializeToString()))
            await asyncio.sleep(self._ping_seconds)

    async def _on_frame(self, socket: Socket, data: bytes) -> None:
        frame, started = Frame.FromString(data), time.monotonic()
        headers = {header.key: header.value for header in frame.headers}
        if frame.method == FrameType.CONTROL.value:
            if headers.get(const.HEADER_TYPE) == MessageType.PONG.value and frame.payload:
                self._configure(json.loads(frame.payload))
            return
        if (payload := self._whole(headers, frame.payload)) is None:
            return
        answer: dict[str, Any] = {"code": 500}  # Feishu then delivers it again
        try:
            result = await self._on_event(json.loads(payload))
            answer = {
                "code": 200,
                **({"data": base64.b64encode(json.dumps(result).encode()).decode()} if result else {}),
            }
        except MALFORMED:
            answer = {"code": 200}  # it is malformed, and would be so again
            raise
        finally:
            frame.headers.add(key=const.HEADER_BIZ_RT, value=str(round((time.monotonic() - started) * 1000)))
            frame.payload = json.dumps(answer).encode()
            if not socket.closed:
                await socket.send_bytes(frame.SerializeToString())

    def _whole(self, headers: dict[str, str], payload: bytes) -> bytes | None:
        count = int(headers.get(const.HEADER_SUM, 1))
        if count <= 1:
            return payload
        if not 0 <= (index := int(headers[const.HEADER_SEQ])) < count <= MAX_FRAGMENTS:
            raise ValueError(f"Fragment {index} of {count}")
        now, key = time.monotonic(), headers[const.HEADER_MESSAGE_ID]
        self._fragments = {k: held for k, held in self._fragments.items() if now - held[0] < FRAGMENT_SECONDS}
        pieces = self._fragments.pop(key, (now, {}))[1] | {index: payload}
        if len(pieces) < count:
            self._fragments[key] = (now, pieces)
            return None
        return b"".join(pieces[number] for number in range(count))
