import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from django.utils.translation import gettext as _

from bots.platforms.adapter import Adapter, Limits, Link
from bots.platforms.errors import BadFormat, ChatGone, Offline, Permanent, WindowClosed
from bots.platforms.http import Http, fetch_guarded
from bots.platforms.messages import File, Incoming, Media, Outgoing
from bots.platforms.wecom import parse
from bots.platforms.wecom.common import FILE_BYTES, offer_buttons
from bots.platforms.wecom.session import Session

log = logging.getLogger(__name__)

# A stream expires after six minutes, and WeCom may then accept a frame and show nothing.
LIMITS = Limits(
    20_480,
    "bytes",
    file_bytes=FILE_BYTES,
    rates=[(25, 60), (950, 3600)],  # under WeCom's 30 and 1,000, which cards and streams share
    reply_seconds=300,
    buttons=True,
    stream_seconds=300,
    stream_interval=1.5,
    placeholder=True,
)
_LATEST_OPENING = 45  # the six minutes may count from the message


class WeComBot(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._http = Http(link)
        self._subscribed: Session | None = None

    @property
    def _session(self) -> Session:
        if not self._subscribed:
            raise Offline(_("The bot is not connected."))
        return self._subscribed

    def limits(self, origin: Incoming) -> Limits:
        return LIMITS

    async def run(self) -> None:
        await self._connect(self._stay)

    async def check(self) -> list[str]:
        await self._connect(lambda _session: asyncio.sleep(0))
        return []

    async def _connect(self, then: Callable[[Session], Awaitable[None]]) -> None:
        async with self._http.socket(self.settings["api_url"], heartbeat=None) as socket:
            session = Session(self.link, socket)
            reading = asyncio.create_task(session.read(self._on_callback))

            async def talk() -> None:
                await session.subscribe()
                await then(session)

            talking = asyncio.create_task(talk())
            try:
                await asyncio.wait([reading, talking], return_when=asyncio.FIRST_COMPLETED)
                (talking if talking.done() else reading).result()
            finally:
                self._subscribed = None
                reading.cancel()
                talking.cancel()
                await asyncio.gather(reading, talking, return_exceptions=True)

    async def _stay(self, session: Session) -> None:
        self._subscribed = session
        await self.link.connected()
        await session.keep_alive()

    async def close(self) -> None:
        await self._http.close()

    async def _on_callback(self, frame: dict[str, Any]) -> None:
        if frame["cmd"] == "aibot_msg_callback":
            await self.link.receive(parse.parse(frame, self.settings["bot_id"]))
        elif (kind := frame["body"].get("event", {}).get("eventtype", frame["cmd"])) == "template_card_event":
            await self._click(frame)
        else:
            log.info("The bot %s ignores the event %s", self.link.name, kind)

    async def _click(self, frame: dict[str, Any]) -> None:
        body = frame["body"]
        pressed = body["event"].get("template_card_event") or body["event"]
        click = await self.link.click(parse.sender_of(body, self.settings["bot_id"]).id, pressed["event_key"])
        card = {
            "card_type": "text_notice",
            "sub_title_text": click.text,
            "card_action": {"type": 1, "url": "https://work.weixin.qq.com"},  # a notice must have a link
            "task_id": pressed["task_id"],
        }
        audience = {} if click.decided else {"userids": [body["from"]["userid"]]}
        update = {"response_type": "update_template_card", "template_card": card, **audience}
        await self._session.call("aibot_respond_update_msg", update, frame["headers"]["req_id"])

    async def download(self, message: Incoming, media: Media) -> File:
        file = await fetch_guarded(media.source["url"], home=re.sub("^ws", "http", self.settings["api_url"]))
        if key := media.source["key"]:
            file = replace(file, data=await asyncio.to_thread(parse.decrypt, file.data, key))
        return replace(file, name=unquote(file.name))

    async def send(self, message: Outgoing) -> str:
        if message.files:
            await self._push(message.origin, await self._session.upload(message.files[0]))
        elif message.stream:
            await self.update_stream(message.stream, message.text, last=True)
        elif message.sequence == 1:
            # Plain text is refused as a reply; a stream that is already finished is not.
            await self.update_stream(_stream_for(message), message.text, last=True)
        else:
            await self._push(message.origin, {"msgtype": "markdown", "markdown": {"content": message.text}})
        await offer_buttons(message, self._push)
        return ""

    async def _push(self, origin: Incoming, body: dict[str, Any]) -> None:
        address = {"chatid": origin.chat_id.partition(":")[2], "chat_type": 2 if origin.is_group else 1}
        try:
            await self._session.call("aibot_send_msg", address | body)
        except ChatGone:
            raise
        except Permanent as error:
            raise BadFormat(str(error), error.code) from None

    async def prepare_stream(self, message: Outgoing) -> dict[str, Any]:
        if time.time() - message.origin.sent_at > _LATEST_OPENING:
            raise WindowClosed(_("It is too late to open a stream."))
        return _stream_for(message)

    async def open_stream(self, stream: dict[str, Any], message: Outgoing) -> str:
        await self.update_stream(stream, message.text)
        return ""

    async def update_stream(self, stream: dict[str, Any], text: str, *, last: bool = False) -> None:
        body = {"msgtype": "stream", "stream": {"id": stream["key"], "content": text, "finish": last}}
        try:
            await self._session.call("aibot_respond_msg", body, stream["req_id"])
        except Permanent as error:
            raise WindowClosed(str(error), error.code) from None


def _stream_for(message: Outgoing) -> dict[str, Any]:
    return {"key": message.key, "req_id": message.origin.reply["req_id"]}
