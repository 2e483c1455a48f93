"""Live text and wake-ups over the channel layer. Anything here may be lost: the database is the record."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping
from typing import Any

from channels.layers import get_channel_layer
from django.db import transaction

from agents.events import Event
from tools import runtime

log = logging.getLogger(__name__)

WORKERS = "workers"
FRAME_SECONDS = 0.08

_outgoing: deque[tuple[str, dict[str, Any]]] = deque()
_sender: asyncio.Task[None] | None = None


def conversation_group(conversation_id: object) -> str:
    return f"conversation.{conversation_id}"


def person_group(person_id: int) -> str:
    return f"person.{person_id}"


def send(group: str, message: dict[str, Any]) -> None:
    """Publish from the loop. One task sends everything, which keeps it in order."""
    global _sender
    _outgoing.append((group, message))
    if _sender is None or _sender.done():
        _sender = asyncio.create_task(_send_all())


async def _send_all() -> None:
    layer = get_channel_layer()
    while _outgoing:
        try:
            await layer.group_send(*_outgoing.popleft())
        except Exception as error:  # noqa: BLE001 - a turn must outlive the channel layer
            log.warning("Dropped %d live events: %r", len(_outgoing) + 1, error)
            _outgoing.clear()


def send_on_commit(group: str, message: dict[str, Any]) -> None:
    """Publish from any thread, once what the message announces is stored."""
    transaction.on_commit(lambda: runtime.call_soon(send, group, message))


def announce(conversation_id: object, event: Mapping[str, Any]) -> None:
    send_on_commit(conversation_group(conversation_id), {"type": "live.event", "event": event})


class Stream:
    """One claim's events, numbered. The first token goes at once; later ones are merged into frames."""

    def __init__(self, conversation_id: object, turn_id: int) -> None:
        self._group = conversation_group(conversation_id)
        self._turn_id = turn_id
        self._number = 0
        self._sent: dict[str, list[str]] = {"reasoning": [], "delta": []}
        self._kind = ""
        self._held: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    @property
    def text(self) -> str:
        """The answer so far in this step."""
        self.flush()
        return "".join(self._sent["delta"])

    @property
    def thinking(self) -> str:
        self.flush()
        return "".join(self._sent["reasoning"])

    def emit(self, event: Event) -> None:
        if event["type"] == self._kind:
            self._held.append(event["text"])  # type: ignore[typeddict-item]
            self._timer = self._timer or asyncio.get_running_loop().call_later(FRAME_SECONDS, self.flush)
            return
        self.flush()
        if event["type"] == "delta" or event["type"] == "reasoning":
            self._kind = event["type"]
            self._sent[self._kind].append(event["text"])
        else:
            self._kind = ""
            self._sent = {"reasoning": [], "delta": []}
        self._publish(event)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._held:
            text, self._held = "".join(self._held), []
            self._sent[self._kind].append(text)
            self._publish({"type": self._kind, "text": text})

    def repeat(self, channel: str) -> None:
        """Send the current step again to one listener, which joined late or missed a frame."""
        self.flush()
        texts = [{"type": kind, "text": "".join(parts)} for kind, parts in self._sent.items() if parts]
        events = [self._numbered(event) for event in ({"type": "reset"}, *texts)] if texts else []
        send(self._group, {"type": "live.repeat", "channel": channel, "events": events})

    def _publish(self, event: Mapping[str, Any]) -> None:
        self._number += 1
        send(self._group, {"type": "live.event", "event": self._numbered(event)})

    def _numbered(self, event: Mapping[str, Any]) -> dict[str, Any]:
        return {**event, "turn": self._turn_id, "seq": self._number}
