"""Stream mode: the SDK routes and acknowledges frames, over a connection that we open and can close."""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote_plus

from dingtalk_stream import AckMessage, CallbackHandler, Credential, DingTalkStreamClient
from dingtalk_stream.version import VERSION_STRING

from bots.platforms.adapter import Link
from bots.platforms.dingtalk.api import refusal
from bots.platforms.errors import MALFORMED
from bots.platforms.http import Http, frames

log = logging.getLogger(__name__)

OnCallback = Callable[[dict[str, Any]], Awaitable[dict[str, Any] | None]]

# The SDK warns of every ping, with the whole frame.
_sdk_log = logging.getLogger("dingtalk_stream.client")
_sdk_log.setLevel(logging.ERROR)


class _Handler(CallbackHandler):
    def __init__(self, on_callback: OnCallback) -> None:
        super().__init__()
        self._on_callback = on_callback

    async def process(self, message: Any) -> tuple[int, Any]:
        try:
            return AckMessage.STATUS_OK, await self._on_callback(message.data) or "OK"
        except MALFORMED:
            log.warning("DingTalk sent a malformed callback", exc_info=True)
            return AckMessage.STATUS_OK, "malformed"  # it would be so again


async def get_ticket(http: Http, link: Link, topics: list[str]) -> str:
    """The address of one connection."""
    request = {
        "clientId": link.settings["app_key"],
        "clientSecret": link.settings["app_secret"],
        "subscriptions": [{"type": "CALLBACK", "topic": topic} for topic in topics],
        "ua": f"dingtalk-sdk-python/v{VERSION_STRING}-union",
    }
    response = await http.request("POST", "/v1.0/gateway/connections/open", json=request)
    if "ticket" not in response.json:
        raise refusal(response)
    return f"{response.json['endpoint']}?ticket={quote_plus(response.json['ticket'])}"


async def run(http: Http, link: Link, callbacks: Mapping[str, OnCallback]) -> None:
    client = DingTalkStreamClient(Credential(link.settings["app_key"], link.settings["app_secret"]), _sdk_log)
    for topic, on_callback in callbacks.items():
        client.register_callback_handler(topic, _Handler(on_callback))
    async with http.socket(await get_ticket(http, link, list(callbacks))) as socket:
        client.websocket = SimpleNamespace(send=socket.send_str)
        await link.handle(link.connected())
        async for data in frames(socket):
            try:
                frame = json.loads(data)
                is_last = (frame["type"], frame["headers"].get("topic")) == ("SYSTEM", "disconnect")
            except MALFORMED:
                log.warning("DingTalk sent the bot %s a malformed frame", link.name)
                continue
            if is_last:  # the server now goes silent for ten seconds, in which messages would be lost
                await client.route_message(frame)
                return
            await link.handle(client.route_message(frame))
