"""QQ's message events."""

import html
import re
import time
from datetime import datetime
from typing import Any, Literal

from django.utils.translation import gettext as _

from bots.platforms.messages import Incoming, Media, Sender

# The kind of chat, and the field that holds its address.
SCENES = {
    "C2C_MESSAGE_CREATE": ("user", ""),
    "GROUP_AT_MESSAGE_CREATE": ("group", "group_openid"),
    "GROUP_MESSAGE_CREATE": ("group", "group_openid"),
    "AT_MESSAGE_CREATE": ("channel", "channel_id"),
    "DIRECT_MESSAGE_CREATE": ("dm", "guild_id"),
}
_QUOTE = 103
_MEDIA: dict[str, Literal["image", "video", "voice", "file"]] = {
    "image": "image",
    "video": "video",
    "voice": "voice",
}


def parse(kind: str, event: dict[str, Any], app_id: str, own_id: str) -> Incoming:
    scene, address = SCENES[kind]
    author, mentions = event["author"], event.get("mentions") or []
    sender_id = author.get("user_openid") or author.get("member_openid") or author["id"]
    quoted = (event.get("msg_elements") or []) if event.get("message_type") == _QUOTE else []
    text = _without_mention(event.get("content") or "", mentions, own_id)
    if scene in ("channel", "dm"):
        text = html.unescape(text)
    transcripts, media = _attachments(event)
    text = "\n".join(filter(None, [text, *transcripts]))
    quotes = []
    for element in quoted:
        transcripts, files = _attachments(element)
        quotes += [element.get("content"), *transcripts]
        media += files
    is_group = scene in ("group", "channel")
    return Incoming(
        event["id"],
        f"{scene}:{event[address] if address else sender_id}",
        Sender(sender_id, app_id, (event.get("member") or {}).get("nick") or author.get("username") or ""),
        text,
        is_group=is_group,
        mentioned=kind != "GROUP_MESSAGE_CREATE" or any(mention.get("is_you") for mention in mentions),
        media=media,
        quote="\n".join(filter(None, quotes)),
        quote_id=(event.get("message_reference") or {}).get("message_id", ""),
        problem="" if text or media or is_group else _("I cannot read this kind of message."),
        ignore=_("It came from a bot.") if author.get("bot") else "",
        sent_at=_time(event.get("timestamp")),
    )


def _without_mention(text: str, mentions: list[dict[str, Any]], own_id: str) -> str:
    names = {own_id: ""}
    for mention in mentions:
        user_id = mention.get("id") or mention.get("member_openid", "")
        is_bot = mention.get("is_you") or user_id == own_id
        names[user_id] = "" if is_bot else f"@{mention.get('username') or user_id}"
    return re.sub(r"<@!?(\w+)>", lambda tag: names.get(tag[1], tag[0]), text).strip()


def _attachments(message: dict[str, Any]) -> tuple[list[str], list[Media]]:
    transcripts, media = [], []
    for item in message.get("attachments") or ():
        kind, name, url = (
            item.get("content_type", "").split("/")[0],
            item.get("filename", ""),
            item.get("url", ""),
        )
        if kind in ("voice", "audio"):
            if item.get("asr_refer_text"):
                transcripts.append(item["asr_refer_text"])
                continue
            kind = "voice"
            if item.get("voice_wav_url"):  # the original is SILK, which no transcription model reads
                name, url = "voice.wav", item["voice_wav_url"]
        if not url.startswith(("https://", "http://")):
            url = f"https://{url.lstrip('/')}"
        media.append(Media(_MEDIA.get(kind, "file"), name, {"url": url}, int(item.get("size") or 0)))
    return transcripts, media


def _time(stamp: Any) -> float:
    try:
        return min(datetime.fromisoformat(stamp).timestamp(), time.time())
    except TypeError, ValueError:
        return time.time()
