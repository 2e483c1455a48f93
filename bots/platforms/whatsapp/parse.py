"""neonize's message events. This runs in the child process, without Django."""

import base64
import re
from collections.abc import Callable, Collection
from typing import Any, Literal

from bots.platforms.messages import Incoming, Media, Sender

PHONES, LIDS, GROUPS = "s.whatsapp.net", "lid", "g.us"
UNREADABLE = "unreadable"

_MEDIA: dict[str, Literal["image", "file", "voice", "video"]] = {
    "imageMessage": "image",
    "stickerMessage": "image",
    "documentMessage": "file",
    "audioMessage": "voice",
    "videoMessage": "video",
    "ptvMessage": "video",
}
_WRAPPERS = ("ephemeralMessage", "documentWithCaptionMessage")
# Not something that a person said: keys, receipts, reactions, votes, edits, and the head of an album.
_SILENT = re.compile(
    "(?i)senderKey|messageContextInfo|protocol|reaction|pollUpdate|InChat|edited|secretEncrypted|album"
)


def address(jid: Any) -> str:
    """Without the device."""
    return f"{jid.User}@{jid.Server}" if jid.User else ""


def _bare(written: str) -> str:
    return re.sub(r"(?:\.\d+)?:\d+@", "@", written)


def parse(event: Any, own: Collection[str], other_address: Callable[[Any], str]) -> Incoming | None:
    """`own` are the bot's addresses. `other_address` finds a number's LID, or a LID's number."""
    source = event.Info.MessageSource
    kind, content = _main_part(event.Message)
    if source.IsFromMe or source.Chat.Server not in (PHONES, LIDS, GROUPS) or not kind or event.IsEdit:
        return None
    sender = _sender(event.Info, other_address)
    text, media = _content(kind, content)
    context = getattr(content, "contextInfo", None)
    quote, quoted_media = _content(*_main_part(context.quotedMessage)) if context else ("", [])
    named = [*context.mentionedJID, context.participant] if context else []
    mentioned, is_group = any(_bare(jid) in own for jid in named), source.Chat.Server == GROUPS
    problem = "" if text or media else UNREADABLE
    for own_address in own if mentioned else ():
        text = re.sub(rf"@{own_address.partition('@')[0]}(?!\d)", "", text)
    chat_id = address(source.Chat) if is_group else sender.id
    return Incoming(
        f"{chat_id} {event.Info.ID}",
        chat_id,
        sender,
        text.strip(),
        is_group=is_group,
        mentioned=mentioned,
        media=[*media, *(item for item in quoted_media if item.kind != "voice")],
        quote=quote,
        quote_id=f"{chat_id} {context.stanzaID}" if context and context.stanzaID else "",
        problem=problem,
        reply={"to": address(source.Chat)},
        # neonize has counted in seconds and in milliseconds.
        sent_at=event.Info.Timestamp / (1000 if event.Info.Timestamp > 10**11 else 1),
    )


def _sender(info: Any, other_address: Callable[[Any], str]) -> Sender:
    """A number can pass to another person, and its LID cannot. Either may be the one that an event names."""
    source = info.MessageSource
    addresses = [address(source.Sender), address(source.SenderAlt) or other_address(source.Sender)]
    lid, phone = (next((a for a in addresses if a.endswith(f"@{server}")), "") for server in (LIDS, PHONES))
    aliases = [phone, phone.partition("@")[0]] if phone else []
    return Sender(lid or addresses[0], name=info.Pushname, aliases=aliases)


def _main_part(message: Any) -> tuple[str, Any]:
    for field, value in message.ListFields():
        if field.name in _WRAPPERS:
            return _main_part(value.message)
        if not _SILENT.search(field.name):
            return field.name, value
    return "", None


def _content(kind: str, content: Any) -> tuple[str, list[Media]]:
    if kind in _MEDIA:
        bare = type(content)()
        bare.CopyFrom(content)
        bare.ClearField("contextInfo")
        source = {
            "kind": kind,
            "message": base64.b64encode(bare.SerializeToString()).decode(),
            "type": content.mimetype,
        }
        name = "voice.ogg" if getattr(content, "PTT", False) else getattr(content, "fileName", "")
        return getattr(content, "caption", ""), [Media(_MEDIA[kind], name, source, content.fileLength)]
    match kind:
        case "conversation":
            return content, []
        case "extendedTextMessage":
            return content.text, []
        case "locationMessage":
            return f"[Location] {content.name} ({content.degreesLatitude}, {content.degreesLongitude})", []
        case "contactMessage":
            return content.vcard, []
    return "", []
