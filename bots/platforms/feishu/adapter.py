import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from django.utils.translation import gettext as _

from bots.formatting.blocks import Block
from bots.platforms.adapter import Adapter, Limits, Link, missing_permissions
from bots.platforms.errors import Permanent, PlatformError
from bots.platforms.feishu import cards, parse
from bots.platforms.feishu.api import Api
from bots.platforms.feishu.socket import LongConnection, find_endpoint
from bots.platforms.http import Upload
from bots.platforms.messages import TO_PERSON, File, Incoming, Media, Outgoing

log = logging.getLogger(__name__)

MAX_IMAGE_BYTES = 10 * 2**20
_FILE_TYPES = {
    ".pdf": "pdf",
    ".doc": "doc",
    ".docx": "doc",
    ".xls": "xls",
    ".xlsx": "xls",
    ".ppt": "ppt",
    ".pptx": "ppt",
}
_CANNOT_BE_REPLIED_TO = (230011, 231003, 230019, 230071)  # recalled, deleted, or its topic is gone
_STREAM_CLOSED = 300309
# Any one of each row will do.
_NEEDED_SCOPES = (
    ("im:message:send_as_bot", "im:message"),
    ("im:message.p2p_msg:readonly", "im:message.p2p_msg"),
    ("im:message.group_at_msg:readonly", "im:message.group_at_msg", "im:message.group_msg"),
    ("im:message:readonly", "im:message"),
    ("im:resource", "im:resource:upload"),
    ("im:message.reactions:write_only", "im:message"),
    ("contact:user.base:readonly", "contact:contact:readonly_as_app"),
    ("im:chat:readonly", "im:chat:read", "im:chat"),
)


def _segment(value: str) -> str:
    return quote(value, safe="")


class FeishuAdapter(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._api = Api(link)
        self._own_id = ""

    def limits(self, origin: Incoming) -> Limits:
        return Limits(
            size=28_000,  # of a card's 30 KB
            unit="bytes",
            tables=3,
            file_bytes=30 * 2**20,
            rates=[(5, 1)],
            bot_rates=[(50, 1), (1000, 60)],
            reply_seconds=900,  # after that, quoting the question would only confuse
            idempotent=True,
            buttons=True,
            stream_seconds=570 if self.settings["streaming"] else 0,
        )

    def weigh(self, block: Block, limits: Limits) -> int:
        return cards.weigh(block)

    async def run(self) -> None:
        self._own_id = self._own_id or await self._identify()
        await LongConnection(self._api, self.link, self._on_event).run()

    async def _identify(self) -> str:
        if not (open_id := ((await self._api.call("GET", "bot/v3/info")).get("bot") or {}).get("open_id")):
            raise Permanent(_("The app has no bot. Add the Bot feature, and publish a version."))
        return str(open_id)

    async def check(self) -> list[str]:
        await self._identify()
        await find_endpoint(self._api, self.link)
        scopes = (await self._api.call("GET", "application/v6/scopes")).get("scopes") or ()
        granted = {
            s["scope_name"] for s in scopes if s.get("grant_status") == 1 and s.get("scope_type") != "user"
        }
        needed = [*_NEEDED_SCOPES, *([("cardkit:card:write",)] if self.settings["streaming"] else [])]
        missing = [either[0] for either in needed if granted.isdisjoint(either)]
        return missing_permissions(missing)

    async def _on_event(self, envelope: dict[str, Any]) -> dict[str, Any] | None:
        header, event = envelope["header"], envelope["event"]
        match header["event_type"]:
            case "im.message.receive_v1":
                await self.link.receive(parse.incoming(header, event, self._own_id))
            case "card.action.trigger":
                click = await self.link.click(
                    event["operator"]["open_id"], str(event["action"]["value"]["answer"])
                )
                toast = {"toast": {"type": "success" if click.decided else "warning", "content": click.text}}
                return toast | (
                    {"card": {"type": "raw", "data": cards.notice(click.text)}} if click.decided else {}
                )
            case "im.chat.member.user.deleted_v1":
                for user in event["users"]:
                    await self.link.left(event["chat_id"], user["user_id"]["open_id"])
            case other:
                log.info("The bot %s ignores the event %s", self.link.name, other)
        return None

    async def complete(self, message: Incoming) -> Incoming:
        if message.reply.get("forwarded"):
            text = "\n".join(content.text or "[File]" for content in (await self._read(message.id))[1:])
            return replace(message, text=_("Forwarded messages"), quote=text)
        if message.quote:
            return message
        quoted = await self._read(message.quote_id)
        text = "\n".join(filter(None, (content.text for content in quoted)))
        files = [m for m in quoted[0].media if m.kind != "voice"] if quoted else []
        return replace(message, quote=text or ("[File]" if files else ""), media=[*message.media, *files])

    async def _read(self, message_id: str) -> list[parse.Content]:
        found = await self._api.call("GET", f"im/v1/messages/{_segment(message_id)}")
        return [parse.fetched(item) for item in found.get("items") or () if not item.get("deleted")]

    async def sender_name(self, message: Incoming) -> str:
        found = await self._api.call("GET", f"contact/v3/users/{_segment(message.sender.id)}")
        return str((found.get("user") or {}).get("name") or "")

    async def chat_title(self, message: Incoming) -> str:
        return str(
            (await self._api.call("GET", f"im/v1/chats/{_segment(message.chat_id)}")).get("name") or ""
        )

    async def download(self, message: Incoming, media: Media) -> File:
        source = media.source
        path = f"im/v1/messages/{_segment(source['message'])}/resources/{_segment(source['key'])}"
        return File(media.name, (await self._api.fetch(path, type=source["type"])).body)

    async def react(self, message: Incoming) -> None:
        reaction = {"reaction_type": {"emoji_type": "Get"}}
        await self._api.call("POST", f"im/v1/messages/{_segment(message.id)}/reactions", reaction)

    async def send(self, message: Outgoing) -> str:
        if message.stream:
            await self._finish_card(message.stream, message)
            return str(message.stream["id"])
        return await self._post(
            message, *(await self._upload(message.files[0]) if message.files else cards.body_of(message))
        )

    async def _post(self, message: Outgoing, kind: str, content: dict[str, Any]) -> str:
        origin, body = (
            message.origin,
            {"msg_type": kind, "content": cards.dumps(content), "uuid": message.key},
        )
        if origin.thread or (origin.is_group and message.sequence):
            try:
                path = f"im/v1/messages/{_segment(origin.id)}/reply"
                sent = await self._api.call("POST", path, body | {"reply_in_thread": bool(origin.thread)})
                return str(sent.get("message_id", ""))
            except Permanent as error:
                if error.code not in _CANNOT_BE_REPLIED_TO:
                    raise
        body["receive_id"] = origin.chat_id.removeprefix(TO_PERSON)
        id_type = "open_id" if origin.chat_id.startswith(TO_PERSON) else "chat_id"
        sent = await self._api.call("POST", "im/v1/messages", body, params={"receive_id_type": id_type})
        return str(sent.get("message_id", ""))

    async def _upload(self, file: File) -> tuple[str, dict[str, Any]]:
        is_image = file.media_type.startswith("image/") and "svg" not in file.media_type
        kind = "image" if is_image and len(file.data) <= MAX_IMAGE_BYTES else "file"
        file_type = _FILE_TYPES.get(PurePosixPath(file.name).suffix.lower(), "stream")
        fields = (
            {"image_type": "message"} if kind == "image" else {"file_type": file_type, "file_name": file.name}
        )
        uploaded = await self._api.call(
            "POST", f"im/v1/{kind}s", upload=Upload(kind, file, fields, quoted=True)
        )
        return kind, {f"{kind}_key": uploaded[f"{kind}_key"]}

    async def prepare_stream(self, message: Outgoing) -> dict[str, Any]:
        card = {"type": "card_json", "data": cards.dumps(cards.streaming_card(message.text))}
        card_id = (await self._api.call("POST", "cardkit/v1/cards", card))["card_id"]
        return {"card": card_id, "since": time.time(), "sequence": 0}

    async def open_stream(self, stream: dict[str, Any], message: Outgoing) -> str:
        return await self._post(message, "interactive", {"type": "card", "data": {"card_id": stream["card"]}})

    async def update_stream(self, stream: dict[str, Any], text: str, *, last: bool = False) -> None:
        await self._change_card(stream, "PUT", f"/elements/{cards.STREAMED}/content", content=text)
        if last:
            await self._close_card(stream, text)

    async def _close_card(self, stream: dict[str, Any], text: str) -> None:
        config = {"config": {"streaming_mode": False, "summary": cards.summary(text)}}
        await self._change_card(stream, "PATCH", "/settings", settings=cards.dumps(config))

    async def _finish_card(self, stream: dict[str, Any], message: Outgoing) -> None:
        try:
            await self.update_stream(stream, message.text)
        except Permanent as error:
            if error.code != _STREAM_CLOSED:
                raise
            # By an earlier try that was not recorded. A new message would show the answer twice.
            await self._replace_card(stream, message)
            return
        with suppress(Permanent):  # the text is already whole
            await self._close_card(stream, message.text)
        if any(block.kind == "table" for block in message.blocks):
            with suppress(PlatformError):  # the tables then stay as Markdown
                await self._replace_card(stream, message)

    async def _replace_card(self, stream: dict[str, Any], message: Outgoing) -> None:
        card = {"type": "card_json", "data": cards.dumps(cards.card(message.blocks))}
        await self._change_card(stream, "PUT", "", card=card)

    async def _change_card(self, stream: dict[str, Any], method: str, path: str, **body: Any) -> None:
        # It must rise, also in a process that took the stream over, so it follows the clock.
        stream["sequence"] = max(stream["sequence"] + 1, int((time.time() - stream["since"]) * 1000))
        await self._api.call(
            method, f"cardkit/v1/cards/{stream['card']}{path}", body | {"sequence": stream["sequence"]}
        )

    async def close(self) -> None:
        await self._api.close()
