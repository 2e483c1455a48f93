"""The contract. An adapter connects, parses and renders; everything else is written once, around it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.utils.translation import gettext as _

from bots.formatting.blocks import MARKDOWN, Block, Style
from bots.platforms.messages import Click, File, Incoming, Media, Outgoing


@dataclass(frozen=True)
class Limits:
    size: int  # of one message's text
    unit: Literal["characters", "bytes"] = "characters"
    style: Style = MARKDOWN
    tables: int = 1000  # in one message
    file_bytes: int = 0  # 0 if files cannot be sent
    files_with_text: bool = False
    rates: Sequence[tuple[int, float]] = ()  # for one chat: at most so many messages in so many seconds
    bot_rates: Sequence[tuple[int, float]] = ()  # the same, for all of the bot's chats together
    reply_seconds: float = float("inf")  # how long a message can be replied to
    reply_budget: int = 1_000_000  # how many times
    idempotent: bool = False  # the platform drops a repeated `key` or `sequence`
    buttons: bool = False
    stream_seconds: float = 0  # how long a stream may stay open; 0 for no streaming
    stream_interval: float = 0.7
    placeholder: bool = False  # it has no other sign of arrival, so a stream opens before there is text
    hints: bool = True  # whether tool hints may be sent as messages of their own


class Link(Protocol):
    """An adapter's way to Mozi."""

    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> Mapping[str, Any]:
        """Every declared field, secrets included. A change makes a new adapter."""

    @property
    def state(self) -> Mapping[str, Any]:
        """What `remember` has stored. It is emptied when the platform's `account` field changes."""

    @property
    def bot_id(self) -> int: ...

    async def remember(self, **state: Any) -> None:
        """Store JSON values, encrypted, for this bot's later connections in any process."""

    async def connected(self) -> None:
        """Messages can arrive from now on."""

    async def waiting(self, text: str, qr: str = "") -> None:
        """An admin has to do something first. The admin shows this text, and `qr` as a QR code."""

    async def receive(self, message: Incoming) -> bool:
        """Store a message; False if it was known. Acknowledge it when this returns, and not if it raises."""

    async def handle(self, work: Awaitable[object]) -> asyncio.Task[None]:
        """Deal with one frame beside the reading of the next. Whatever it raises is logged.

        Messages keep their order if `work` calls `receive` before it waits for anything else.
        """

    async def click(self, sender_id: str, value: str) -> Click:
        """Someone pressed a button."""

    async def left(self, chat_id: str, sender_id: str) -> None:
        """Someone is no longer in this group."""

    def count_call(self) -> None:
        """One request was made to the platform's API."""


class Adapter(ABC):
    """Made on the loop, with no I/O. `check` and `callback` get a fresh one, on which `run` is not called."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.settings = link.settings

    @abstractmethod
    def limits(self, origin: Incoming) -> Limits:
        """What the platform allows in this message's chat."""

    @abstractmethod
    async def run(self) -> None:
        """Connect, call `link.connected`, and read until the connection ends. It is then called again.

        Return if the platform asked for a reconnection, and raise otherwise. Cancelling must disconnect.
        """

    @abstractmethod
    async def check(self) -> list[str]:
        """Try the credentials, and name whatever is missing. It must not disturb a live connection."""

    @abstractmethod
    async def send(self, message: Outgoing) -> str:
        """Return the platform's id for the message, or "". Raise a PlatformError unless it was accepted."""

    async def download(self, message: Incoming, media: Media) -> File:
        """At most MAX_UPLOAD_BYTES. Fetch a URL that came in a message with `http.fetch_guarded`."""
        raise NotImplementedError

    def weigh(self, block: Block, limits: Limits) -> int:
        """How much of `limits.size` this block takes, with its separator."""
        return 2 + len(block.written.encode() if limits.unit == "bytes" else block.written)

    async def complete(self, message: Incoming) -> Incoming:
        """Fetch what the event left out, such as the quoted message. Called if it is `incomplete`."""
        return message

    async def sender_name(self, message: Incoming) -> str:
        """Asked once for a new sender whose messages carry no name."""
        return ""

    async def chat_title(self, message: Incoming) -> str:
        """Asked once for a new group whose messages carry no title."""
        return ""

    async def react(self, message: Incoming) -> None:  # noqa: B027 - not every platform has a sign
        """Show that the message arrived, with a reaction or a typing sign."""

    async def prepare_stream(self, message: Outgoing) -> dict[str, Any]:
        """Return JSON with which any process can continue the stream. The chat must see nothing yet."""
        raise NotImplementedError

    async def open_stream(self, stream: dict[str, Any], message: Outgoing) -> str:
        """Show the start of an answer, and return its message's id, or "". `send` finishes it.

        On an `idempotent` platform it is called again, with the same key, if its outcome is unknown.
        """
        raise NotImplementedError

    async def update_stream(self, stream: dict[str, Any], text: str, *, last: bool = False) -> None:
        """Replace the stream's whole text. `last` closes it: the answer will come as a new message."""
        raise NotImplementedError

    async def callback(self, request: HttpRequest) -> HttpResponse:
        """Verify, then parse, a request to /bots/NAME/callback. It may arrive in any web process."""
        return HttpResponseNotFound()

    async def act(self, action: str, value: str) -> None:
        """An admin chose one of the platform's actions."""
        raise NotImplementedError

    async def close(self) -> None:  # noqa: B027 - an adapter may hold nothing
        """Release what the adapter holds. It is not used again."""


def missing_permissions(names: Sequence[str]) -> list[str]:
    """What `check` says about them."""
    return [_("Grant these permissions, and publish a version: %s") % ", ".join(names)] if names else []
