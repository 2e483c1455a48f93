"""Feishu's messages, read into text and files."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms.errors import MALFORMED
from bots.platforms.messages import Incoming, Media, Sender

FORWARDED = "merge_forward"


@dataclass
class Content:
    """One message's body. Its files can be fetched only under its own id."""

    message_id: str
    names: Mapping[str, str]  # what each mention's placeholder becomes
    text: str = ""
    media: list[Media] = field(default_factory=list)
    readable: bool = True

    def read(self, kind: str, raw: str) -> Content:
        try:
            self.text = self._words(kind, {} if kind == FORWARDED else json.loads(raw))
        except MALFORMED:
            self.readable = False
        self.text = re.sub(
            r"@_(?:user_\d+|all)", lambda found: self.names.get(found[0], found[0]), self.text
        ).strip()
        return self

    def _words(self, kind: str, body: dict[str, Any]) -> str:
        match kind:
            case "text":
                return str(body["text"])
            case "post":
                post = (
                    body if "content" in body else next(filter(None, body.values()), body)
                )  # under its locale
                lines = ["".join(self._element(e) for e in line or () if e) for line in post["content"] or ()]
                return "\n".join([post.get("title") or "", *lines])
            case "image":
                self._add("image", body["image_key"])
            case "file" | "media":
                self._add(
                    "file" if kind == "file" else "video", body["file_key"], body.get("file_name") or ""
                )
            case "audio":
                if transcript := body.get("speech_to_text"):
                    return str(transcript)
                self._add("voice", body["file_key"], "voice.ogg")
            case "interactive":
                return "\n".join(_card_text(body))
            case "location":
                return f"[Location: {body.get('name', '')} {body['latitude']}, {body['longitude']}]"
            case "sticker":
                return "[Sticker]"
            case _:
                self.readable = kind == FORWARDED
        return ""

    def _element(self, element: dict[str, Any]) -> str:
        text = element.get("text") or ""
        match element.get("tag"):
            case "a":
                return f"[{text}]({element.get('href')})" if text != element.get("href") else text
            case "at":
                return self.names.get(element.get("user_id", ""), f"@{element.get('user_name') or ''}")
            case "code_block":
                return f"```{(element.get('language') or '').lower()}\n{text.rstrip()}\n```"
            case "emotion":
                return f"[{element.get('emoji_type')}]"
            case "img":
                self._add("image", element["image_key"])
            case "media":
                self._add("video", element["file_key"], "video.mp4")
        return text

    def _add(self, kind: Any, key: str, name: str = "") -> None:
        source = {"message": self.message_id, "key": key, "type": "image" if kind == "image" else "file"}
        self.media.append(Media(kind, name, source))


def _card_text(node: Any) -> Iterator[str]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from _card_text(value)
        elif key in ("title", "text", "content") and value:
            yield str(value)


def _open_id(mention: dict[str, Any]) -> str:
    """An event gives all of someone's ids, and the API only one."""
    return str(ids.get("open_id") if isinstance(ids := mention.get("id"), dict) else ids)


def _names(mentions: Sequence[dict[str, Any]] | None, own_id: str) -> dict[str, str]:
    names = {"@_all": "@all", own_id: ""}
    for mention in mentions or ():
        names[mention.get("key", "")] = "" if _open_id(mention) == own_id else f"@{mention.get('name') or ''}"
    return names


def fetched(item: dict[str, Any]) -> Content:
    """A message as the API returns it."""
    content = Content(item.get("message_id", ""), _names(item.get("mentions"), ""))
    return content.read(item.get("msg_type", ""), (item.get("body") or {}).get("content", ""))


def incoming(header: dict[str, Any], event: dict[str, Any], own_id: str) -> Incoming:
    message, sender, ids = event["message"], event["sender"], event["sender"]["sender_id"]
    kind, tenant = message["message_type"], sender.get("tenant_key") or ""
    content = Content(message["message_id"], _names(message.get("mentions"), own_id)).read(
        kind, message.get("content")
    )
    quote_id = message.get("parent_id") or ""
    return Incoming(
        id=message["message_id"],
        chat_id=message["chat_id"],
        sender=Sender(
            ids["open_id"],
            tenant,
            shared_id=ids.get("union_id") or "",
            aliases=[ids[name] for name in ("union_id", "user_id") if ids.get(name)],
            insider=bool(tenant) and tenant == header.get("tenant_key"),
        ),
        text=content.text,
        is_group=message["chat_type"] != "p2p",
        mentioned=any(_open_id(mention) == own_id for mention in message.get("mentions") or ()),
        thread=message.get("thread_id") or "",
        media=content.media,
        quote_id=quote_id,
        incomplete=bool(quote_id) or kind == FORWARDED,
        problem="" if content.readable else _("I cannot read this kind of message (%s).") % str(kind)[:30],
        ignore="" if sender.get("sender_type", "user") == "user" else _("Another bot sent it."),
        reply={"forwarded": True} if kind == FORWARDED else {},
    )
