"""The AI bot's callbacks, and their encrypted files."""

import base64
import re
import time
from typing import Any

from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.utils.translation import gettext as _

from bots.platforms.errors import Permanent
from bots.platforms.messages import Incoming, Media, Sender

# The bot's name stays in the text. Phones end it with U+2005, which lets it hold spaces.
_MENTION = re.compile(r"\A\s*@(?:[^\u2005\n@]{1,40}\u2005|\S+)")


def sender_of(body: dict[str, Any], bot_id: str) -> Sender:
    user_id, other_company = body["from"]["userid"], body["from"].get("corpid")
    return Sender(
        f"{other_company}/{user_id}" if other_company else user_id, bot_id, insider=not other_company
    )


def parse(frame: dict[str, Any], bot_id: str) -> Incoming:
    body = frame["body"]
    sender, is_group = sender_of(body, bot_id), body.get("chattype") == "group"
    (text, media), (quote, quoted_media) = _content(body), _content(body.get("quote") or {})
    return Incoming(
        body["msgid"],
        f"group:{body['chatid']}" if is_group else f"single:{body['from']['userid']}",
        sender,
        (_MENTION.sub("", text) if is_group else text).strip(),
        is_group=is_group,
        mentioned=True,  # a group delivers nothing else
        media=[*media, *quoted_media],
        quote=quote,
        problem="" if text or media else _("I cannot read this kind of message."),
        reply={"req_id": frame["headers"]["req_id"]},
        sent_at=min(float(body.get("create_time") or "inf"), time.time()),
    )


def _content(message: dict[str, Any]) -> tuple[str, list[Media]]:
    texts, media = [], []
    for item in message["mixed"]["msg_item"] if message.get("msgtype") == "mixed" else [message]:
        if (kind := item.get("msgtype")) in ("text", "voice"):
            texts.append(item[kind]["content"])
        elif kind in ("image", "file", "video"):
            media.append(Media(kind, source={"url": item[kind]["url"], "key": item[kind].get("aeskey", "")}))
    return "\n".join(texts), media


def decrypt(data: bytes, encoded_key: str) -> bytes:
    try:
        key = base64.b64decode(encoded_key + "==")
        cipher, unpadder = (
            Cipher(algorithms.AES(key), modes.CBC(key[:16])).decryptor(),
            padding.PKCS7(256).unpadder(),
        )
        return unpadder.update(cipher.update(data) + cipher.finalize()) + unpadder.finalize()
    except ValueError:
        raise Permanent(_("The file could not be decrypted.")) from None
