"""What the model is shown of a conversation."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Min, Q

from agents.attachments import PICTURE_TYPES, stored_picture
from agents.models import Conversation, Message, Role, Turn
from agents.transcript import Entry, Part, context_part


def load(conversation: Conversation, without: range = range(0)) -> tuple[list[Entry], bool]:
    """The history, and whether other messages are waiting to join it."""
    rows = (
        Message.objects.filter(
            Q(position__gt=conversation.context_start) | Q(position=None),
            conversation=conversation,
            excluded=False,
        )
        .order_by("position")
        .values_list("position", "role", "parts", "replay")
    )
    entries = [
        entry(role, parts, replay)
        for position, role, parts, replay in rows
        if position and position not in without and role != Role.NOTICE
    ]
    return entries, any(position is None for position, *_rest in rows)


def entry(role: str, parts: list[Part], replay: dict[str, object] | None = None) -> Entry:
    return Entry("user" if role == Role.CONTEXT else role, parts, replay)  # type: ignore[arg-type]


async def with_pictures(entries: Sequence[Entry]) -> Sequence[Entry]:
    if any(part["type"] == "file" for entry in entries for part in entry.parts):
        return await asyncio.to_thread(
            lambda: [replace(e, parts=[_loaded(p) for p in e.parts]) for e in entries]
        )
    return entries


def _loaded(part: Part) -> Part:
    if part["type"] != "file" or part["media_type"] not in PICTURE_TYPES:
        return part
    return stored_picture(part["id"]) or context_part(f"[The picture {part['name']} is damaged.]")


def forget_older_half(conversation: Conversation, turn_id: int) -> bool:
    """Make room by starting the history at a later request. False if only this turn is left."""
    requests = conversation.messages.filter(
        role=Role.USER, position__gt=conversation.context_start, excluded=False
    )
    found = list(requests.order_by("position").values_list("position", "turn_id"))
    current = next(
        (index for index, (_position, turn) in enumerate(found) if turn == turn_id), len(found) - 1
    )
    if current <= 0:
        return False
    conversation.context_start = (found[(current + 1) // 2][0] or 1) - 1
    conversation.epoch += 1
    conversation.save(update_fields=["context_start", "epoch"])
    return True


def leave_out(conversation: Conversation, positions: range) -> None:
    """Stop sending messages that a provider refuses, or it would refuse every later turn too."""
    span = conversation.messages.filter(position__gte=positions.start, position__lt=positions.stop)
    span.exclude(role=Role.NOTICE).update(excluded=True)
    conversation.epoch += 1
    conversation.save(update_fields=["epoch"])


def span_of(conversation: Conversation, turn_id: int) -> range:
    """From the turn's request to the end."""
    first = conversation.messages.filter(turn=turn_id).aggregate(first=Min("position"))["first"]
    return range(first or conversation.length + 1, conversation.length + 1)


def suspects(conversation: Conversation, turn_id: int) -> list[range]:
    """If the turn before failed too, the cause may be in the history. Ever longer stretches to try without."""
    previous = conversation.turns.filter(pk__lt=turn_id).order_by("pk").last()
    if previous is None or previous.state != Turn.State.FAILED:
        return []
    end = span_of(conversation, turn_id).start
    earlier = conversation.messages.filter(
        position__gt=conversation.context_start, position__lt=end, excluded=False
    )
    starts = list(earlier.filter(role=Role.USER).order_by("-position").values_list("position", flat=True))
    return [range(start or 0, end) for start in dict.fromkeys([*starts[:2], *starts[-1:]])]
