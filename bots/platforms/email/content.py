"""What a mail says. A large one is read in a child process, so nothing here needs Django's settings."""

import re
from dataclasses import replace

from bots.platforms.email import history
from bots.platforms.email.mime import Mail
from bots.platforms.messages import File, Incoming, Media

OWN_ID = re.compile(r"<mozi\.\w{32}\.(\w{16})@")
_FORWARD = re.compile(r"(?:fwd?|转发|轉寄)\s*[:：]", re.IGNORECASE)


def with_content(message: Incoming, raw: bytes, place: dict[str, int]) -> Incoming:
    mail = Mail(raw)
    text, quote, subject = mail.text, "", mail.subject
    answered = (mail.ids("in-reply-to") or mail.ids("references"))[-1:]
    if not _FORWARD.match(subject):
        text, quote = history.split_history(text) if answered else (history.without_tag_lines(text), "")
    if answered and OWN_ID.match(answered[0]):
        quote = ""  # the conversation has it
    elif subject and not text.startswith("/"):
        text = f"Subject: {subject}\n\n{text}" if text else subject
    media = [
        Media(
            "image" if file.media_type.startswith("image/") else "file",
            file.name,
            place | {"index": index},
            len(file.data),
        )
        for index, file in enumerate(mail.files)
    ]
    return replace(message, text=text, quote=quote, media=media)


def files_of(raw: bytes) -> list[File]:
    return Mail(raw).files
