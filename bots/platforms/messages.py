"""Messages as adapters and the rest of Mozi hand them to each other."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from bots.formatting.blocks import Block, written

TO_PERSON = "to:"  # before a sender's id, it stands for a private chat whose own id is not known yet


@dataclass(frozen=True)
class Sender:
    id: str  # immutable, and no other sender to this bot has it; allow_from lists it
    tenant: str = ""  # within which the id means one human: the organisation, or the app if ids are per app
    name: str = ""
    shared_id: str = ""  # the same for all of the tenant's bots, where `id` is not
    aliases: Sequence[str] = ()  # other ids that the platform vouches for, and allow_from may list
    insider: bool = False  # the platform vouches that they belong to the bot's organisation


@dataclass(frozen=True)
class Media:
    """Something to download after the acknowledgement, perhaps in a later process."""

    kind: Literal["image", "file", "voice", "video"]
    name: str = ""
    source: dict[str, Any] = field(default_factory=dict)  # JSON, for the adapter's `download`
    size: int = 0  # if it is known


@dataclass(frozen=True)
class Incoming:
    id: str  # the same when the platform delivers it again
    chat_id: str
    sender: Sender
    text: str = ""  # without the mention of this bot; a voice message's transcript, if there is one
    is_group: bool = False
    mentioned: bool = False  # or it replies to the bot
    chat_title: str = ""
    thread: str = ""  # each thread has its own conversation
    media: Sequence[Media] = ()
    quote: str = ""
    quote_id: str = ""
    incomplete: bool = False  # the adapter's `complete` has more to fetch
    problem: str = ""  # it cannot be read: an admitted sender is told this
    ignore: str = ""  # why it is recorded and never answered, such as automatic mail
    reply: dict[str, Any] = field(default_factory=dict)  # JSON, for sending to this chat; it is kept
    sent_at: float = field(default_factory=time.time)  # the reply window counts from here

    def dumps(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def loads(cls, text: str) -> Incoming:
        fields = json.loads(text)
        nested = {"sender": Sender(**fields["sender"]), "media": [Media(**m) for m in fields["media"]]}
        return cls(**fields | nested)


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    media_type: str = "application/octet-stream"


@dataclass(frozen=True)
class Button:
    label: str
    value: str  # give it to Link.click


@dataclass(frozen=True)
class Click:
    text: str  # for the person who clicked
    decided: bool = False  # the buttons can go, and the whole chat may see the text


@dataclass(frozen=True)
class Outgoing:
    """One platform message, within the limits: text or one file, or both if `Limits.files_with_text`."""

    origin: Incoming  # the latest message of this chat or thread, without its content; its id may be empty
    key: str  # for idempotency: 32 hex digits, the same on every retry
    sequence: int = 0  # its number among the replies to `origin`, the same on every retry; 0 if unprompted
    blocks: Sequence[Block] = ()
    plain: bool = False  # Markdown was refused: send the text as it is
    files: Sequence[File] = ()
    buttons: Sequence[Button] = ()
    stream: dict[str, Any] | None = None  # finish this stream with the text, in place of a new message

    @property
    def text(self) -> str:
        return written(self.blocks)
