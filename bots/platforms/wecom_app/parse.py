"""A callback's fields, once it has been verified."""

import time
from collections.abc import Mapping
from xml.etree import ElementTree

from django.utils.translation import gettext as _

from bots.platforms.messages import Incoming, Media, Sender


def fields_of(xml: str) -> dict[str, str]:
    return {field.tag: field.text or "" for field in ElementTree.fromstring(xml)}


def parse(fields: Mapping[str, str], corp_id: str) -> Incoming:
    text, media, user_id = "", [], fields["FromUserName"]
    match kind := fields["MsgType"]:
        case "text":
            text = fields["Content"]
        case "voice" if fields.get("Recognition"):
            text = fields["Recognition"]
        case "image" | "voice" | "video" | "file":
            name = f"voice.{fields.get('Format', 'amr')}" if kind == "voice" else fields.get("FileName", "")
            media = [Media(kind, name, {"id": fields["MediaId"]})]
        case "location":
            text = f"[Location] {fields.get('Label', '')} ({fields['Location_X']}, {fields['Location_Y']})"
        case "link":
            text = "\n".join(filter(None, (fields.get(name) for name in ("Title", "Description", "Url"))))
    return Incoming(
        fields["MsgId"],
        user_id,
        Sender(user_id, corp_id, insider="/" not in user_id),  # a linked company's member is "company/user"
        text.strip(),
        media=media,
        problem="" if text or media else _("I cannot read this kind of message."),
        sent_at=min(float(fields.get("CreateTime") or "inf"), time.time()),
    )
