"""DingTalk's messages, read from their raw data: the SDK's model drops voice, files and quotes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from bots.platforms.messages import Incoming, Media, Sender

_KINDS: dict[str, Any] = {"picture": "image", "file": "file", "video": "video", "audio": "voice"}
_NAMES = {"video": "video.mp4", "voice": "voice.ogg"}


def _unpacked(value: Any) -> Any:
    """Content comes as an object, or as the JSON of one."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _texts(node: Any) -> Iterator[str]:
    """The words in a quoted message, whichever shape it has: text, rich text, Markdown or a card's tree."""
    for key, value in node.items() if isinstance(node, dict) else (("text", item) for item in node):
        if isinstance(value, dict | list):
            yield from _texts(value)
        elif key in ("title", "text", "content", "markdown", "value", "recognition") and isinstance(
            value, str
        ):
            yield value


def _media(kind: str, content: dict[str, Any]) -> list[Media]:
    code = content.get("downloadCode") or content.get("pictureDownloadCode")
    kind_here = _KINDS.get(kind, "image")
    name = content.get("fileName") or _NAMES.get(kind_here, "")
    return [Media(kind_here, name, {"code": code})] if code else []


def _files(kind: str, content: Any) -> list[Media]:
    if not isinstance(content, dict) or content.get("recognition"):
        return []
    return _media(kind, content) + [
        m for item in content.get("richText") or () if item for m in _media("picture", item)
    ]


def _body(kind: str, data: dict[str, Any]) -> tuple[str, list[Media]] | None:
    content = _unpacked(data.get("content")) or {}
    if kind == "text":
        return str(data["text"]["content"]), []
    if kind == "richText":
        return "".join(item.get("text") or "" for item in content["richText"] if item), _files(kind, content)
    if kind in _KINDS and (content.get("recognition") or _files(kind, content)):
        return content.get("recognition") or "", _files(kind, content)
    return None


def sender_of(data: dict[str, Any]) -> Sender:
    """A staff id means something only in its own organisation, so an outsider goes by DingTalk's own id."""
    ours, theirs = data.get("chatbotCorpId") or "", data.get("senderCorpId") or ""
    name, staff_id = data.get("senderNick") or "", data.get("senderStaffId")
    if staff_id and (not ours or not theirs or ours == theirs):
        aliases = [data["senderId"]] if data.get("senderId") else []
        return Sender(str(staff_id), ours or theirs, name, aliases=aliases, insider=True)
    return Sender(data["senderId"], "", name)


def incoming(data: dict[str, Any]) -> Incoming:
    kind, sender = str(data.get("msgtype")), sender_of(data)
    try:
        body = _body(kind, data)
    except LookupError, TypeError, AttributeError:
        body = None
    text, media = body or ("", [])
    holders = [
        holder for holder in (data.get("text"), _unpacked(data.get("content"))) if isinstance(holder, dict)
    ]
    quoted: Any = next(
        (_unpacked(holder["repliedMsg"]) for holder in holders if holder.get("repliedMsg")), {}
    )
    quoted = quoted if isinstance(quoted, dict) else {"content": quoted}
    content = _unpacked(quoted.get("content") or quoted.get("text") or "")
    files = [m for m in _files(quoted.get("msgType", ""), content) if m.kind != "voice"]
    return Incoming(
        id=data["msgId"],
        chat_id=data["conversationId"],
        sender=sender,
        text=text.strip(),
        is_group=str(data["conversationType"]) != "1",
        mentioned=data.get("isInAtList") is not False,  # groups deliver nothing else
        chat_title=data.get("conversationTitle") or "",
        media=[*media, *files],
        quote="\n".join(_texts([content])).strip() or ("[File]" if files else ""),
        quote_id=data.get("originalProcessQueryKey")
        or quoted.get("msgId")
        or data.get("originalMsgId")
        or "",
        problem="" if body else _("I cannot read this kind of message (%s).") % kind[:30],
        reply={
            "webhook": data.get("sessionWebhook") or "",
            "until": int(data.get("sessionWebhookExpiredTime") or 0) / 1000,
            "robot": data.get("robotCode") or "",
        },
    )
