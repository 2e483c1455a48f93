"""One long connection. WeCom's own SDK misses a clean close and an eviction, and cannot upload."""

import asyncio
import base64
import hashlib
import json
import logging
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms.adapter import Link
from bots.platforms.answers import Answers
from bots.platforms.errors import MALFORMED, Permanent, Unconfirmed
from bots.platforms.http import Socket, frames
from bots.platforms.messages import File
from bots.platforms.wecom.common import media_kind, raise_for

log = logging.getLogger(__name__)

PING_SECONDS = 30
ANSWER_SECONDS = 15
_CHUNK_BYTES = 512 * 1024


class Session:
    def __init__(self, link: Link, socket: Socket) -> None:
        self._link, self._socket = link, socket
        self._answers = Answers()

    async def read(self, on_callback: Callable[[dict[str, Any]], Awaitable[None]]) -> None:
        try:
            async for text in frames(self._socket):
                try:
                    frame = json.loads(text)
                    if not frame.get("cmd"):
                        self._answers.give(frame["headers"]["req_id"], frame)
                    elif frame["body"].get("event", {}).get("eventtype") == "disconnected_event":
                        # Not at once: two programs would displace each other without end.
                        raise Permanent(
                            _("Another program has connected with this Bot ID. WeCom allows only one.")
                        )
                    else:
                        await self._link.handle(on_callback(frame))
                except MALFORMED as error:
                    log.warning("The bot %s skipped a malformed frame: %r", self._link.name, error)
        finally:
            self._answers.close()

    async def subscribe(self) -> None:
        try:
            await self.call(
                "aibot_subscribe", {name: self._link.settings[name] for name in ("bot_id", "secret")}
            )
        except Permanent as error:
            raise Permanent(_("WeCom refused the Bot ID and Secret: %s") % error, error.code) from None

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            await self._exchange({"cmd": "ping"}, uuid.uuid4().hex)

    async def call(self, command: str, body: dict[str, Any], request_id: str = "") -> dict[str, Any]:
        """A reply repeats the `request_id` of what it answers."""
        self._link.count_call()
        answer = await self._exchange({"cmd": command, "body": body}, request_id or uuid.uuid4().hex)
        raise_for(answer)
        return answer.get("body") or {}

    async def _exchange(self, frame: dict[str, Any], request_id: str) -> dict[str, Any]:
        text = json.dumps(frame | {"headers": {"req_id": request_id}}, ensure_ascii=False)
        try:
            return await self._answers.ask(request_id, lambda: self._socket.send_str(text), ANSWER_SECONDS)
        except Unconfirmed:
            self._answers.close()  # a late answer would pass for that of the next reply
            await self._socket.close()
            raise

    async def upload(self, file: File) -> dict[str, Any]:
        """Return the body of a message that carries the file."""
        kind, starts = media_kind(file), range(0, len(file.data), _CHUNK_BYTES)
        digest = await asyncio.to_thread(hashlib.md5, file.data, usedforsecurity=False)
        sizes = {"total_size": len(file.data), "total_chunks": len(starts), "md5": digest.hexdigest()}
        begun = await self.call("aibot_upload_media_init", {"type": kind, "filename": file.name, **sizes})
        upload = {"upload_id": begun["upload_id"]}
        for index, start in enumerate(starts):
            chunk = base64.b64encode(file.data[start : start + _CHUNK_BYTES]).decode()
            await self.call("aibot_upload_media_chunk", upload | {"chunk_index": index, "base64_data": chunk})
        finished = await self.call("aibot_upload_media_finish", upload)
        return {"msgtype": kind, kind: {"media_id": finished["media_id"]}}
