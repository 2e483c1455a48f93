"""What the model is shown of a conversation."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
from django.db import connection
from django.db.models import Min, Q

from agents import prompts, tokens
from agents.attachments import PICTURE_TYPES, stored_picture
from agents.models import Conversation, Role, Turn
from agents.transcript import Entry, Part, context_part

VIEW = "view"

# One branch for each range of the index. With OR, the database would walk the whole conversation.
_BRANCH = """SELECT position, turn_id, role, parts, replay FROM agents_message
    WHERE conversation_id = %s AND NOT excluded AND position """


@dataclass
class View:
    """How the history departs from "every message after context_start". Stored messages never change."""

    kept: list[int] = field(default_factory=list)  # earlier positions that are still shown
    caps: dict[int, int] = field(default_factory=dict)  # messages that are shown cut to so many tokens

    @classmethod
    def of(cls, conversation: Conversation) -> View:
        stored = conversation.state.get(VIEW)
        if not stored or stored["start"] != conversation.context_start:
            return cls()
        return cls(stored["kept"], dict(stored["caps"]))

    def store(self, conversation: Conversation) -> None:
        start = conversation.context_start
        conversation.state[VIEW] = {
            "start": start,
            "kept": self.kept,
            "caps": [*map(list, self.caps.items())],
        }


@dataclass(slots=True)
class Row:
    position: int
    turn_id: int | None
    role: str
    entry: Entry

    def cut_to(self, cap: int | None) -> Entry:
        return (
            self.entry if cap is None else replace(self.entry, parts=tokens.cut_parts(self.entry.parts, cap))
        )


def in_view(conversation: Conversation) -> Q:
    return Q(position__gt=conversation.context_start) | Q(position__in=View.of(conversation).kept)


def rows(conversation: Conversation) -> tuple[list[Row], bool]:
    """The messages that are shown, uncut, and whether others are waiting to join them."""
    conditions = [f"> {conversation.context_start:d}", "IS NULL"]
    conditions += [f"= {position:d}" for position in View.of(conversation).kept]
    with connection.cursor() as cursor:
        query = " UNION ALL ".join(_BRANCH + condition for condition in conditions)
        cursor.execute(query, [conversation.pk.hex] * len(conditions))
        found: list[Any] = cursor.fetchall()
    shown = [
        Row(position, turn_id, role, entry(role, orjson.loads(parts), replay and orjson.loads(replay)))
        for position, turn_id, role, parts, replay in found
        if position and role != Role.NOTICE
    ]
    return sorted(shown, key=lambda row: row.position), any(row[0] is None for row in found)


def load(conversation: Conversation, without: range = range(0)) -> tuple[list[Entry], bool]:
    """The history, and whether other messages are waiting to join it. The summary counts as position 0."""
    shown, waiting = rows(conversation)
    caps = View.of(conversation).caps
    entries = [row.cut_to(caps.get(row.position)) for row in shown if row.position not in without]
    if conversation.summary and 0 not in without:
        opening = prompts.render("earlier", summary=conversation.summary)
        entries.insert(0, Entry("user", [context_part(opening)]))
    return entries, waiting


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


def leave_out(conversation: Conversation, positions: range) -> None:
    """Stop sending messages that a provider refuses, or it would refuse every later turn too."""
    span = conversation.messages.filter(position__gte=positions.start, position__lt=positions.stop)
    span.filter(in_view(conversation)).exclude(role=Role.NOTICE).update(excluded=True)
    if 0 in positions:
        conversation.summary = ""
    conversation.epoch += 1
    conversation.save(update_fields=["epoch", "summary"])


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
    summary = [0] if conversation.summary else []
    return [range(start or 0, end) for start in dict.fromkeys([*starts[:2], *starts[-1:], *summary])]
