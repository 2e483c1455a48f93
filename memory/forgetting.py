"""Takes deleted memories out of all that a model is sent or can search.

Only a message's `parts` change. Its `text`, which people read, stays as it was said.
"""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from agents.conversations import active_turn, locked
from agents.errors import Refused
from agents.longrun.notes import NOTES
from agents.models import Conversation, Message, Role, Turn
from agents.transcript import Part
from memory import history
from memory.models import Excerpt, Forgotten
from memory.traces import GONE, Eraser, Traces
from tools.runtime import db

PENDING = "forgetting"  # in a conversation's state while its turn may still repeat what was deleted
BATCH = 200


async def finish(*ids: int) -> bool:
    """Erase these deletions, or else one that a crash left unfinished. It is safe to repeat."""
    waiting = Forgotten.objects.filter(traces__isnull=False)
    found = await db(lambda: list(waiting.filter(pk__in=ids) if ids else waiting[:1]))
    for forgotten in found:
        traces: Any = forgotten.traces
        eraser = await asyncio.to_thread(Eraser, [traces])
        for conversation_id in await db(_conversations, forgotten):
            try:
                await _erase(conversation_id, traces, eraser)
            except Refused:
                continue  # deleted meanwhile
        await db(Forgotten.objects.filter(pk=forgotten.pk).update, traces=None)
    return bool(found)


def _conversations(forgotten: Forgotten) -> list[Any]:
    if forgotten.space_id:
        reached = Conversation.objects.filter(space=forgotten.space_id)
    else:  # a shared memory came into a conversation only as a numbered line
        shown = Message.objects.annotate(raw=Cast("parts", TextField())).filter(
            conversation__agent=forgotten.agent_id,
            role__in=[Role.CONTEXT, Role.TOOL],
            raw__contains="[memory ",
        )
        reached = Conversation.objects.filter(
            Q(pk__in=shown.values("conversation")) | Q(turns__active=True), agent=forgotten.agent_id
        ).distinct()
    return list(reached.order_by("-updated_at").values_list("pk", flat=True))


class _Pass:
    """Goes through one conversation in order. Once the memory has appeared, the model is taken to know it."""

    def __init__(self, eraser: Eraser, *, known: bool = False) -> None:
        self.eraser, self.known = eraser, known

    def changes(self, messages: Iterable[Message]) -> list[Message]:
        changed = []
        for message in messages:
            parts = [self._part(part, message) for part in message.parts]
            self.known |= any(GONE in part.get("text", "") for part in parts)  # also after a crash halfway
            if parts != message.parts:
                message.parts, message.replay, self.known = parts, None, True
                changed.append(message)
        return changed

    def _part(self, part: Part, message: Message) -> Any:
        wary = self.known and message.role == Role.ASSISTANT
        if part["type"] == "tool_call":
            return {
                **part,
                "arguments": self.eraser.erase(part["arguments"], wary=wary and "memory" in part["name"]),
            }
        if part["type"] == "file" or part["type"] == "image":
            return part
        if part["type"] == "text" and message.pk in self.eraser.sources:
            return {**part, "text": GONE}
        return {**part, "text": self.eraser.erase(part["text"], wary=wary)}


async def _erase(conversation_id: Any, traces: Traces, eraser: Eraser) -> None:
    await db(_warn_turn, conversation_id, traces)
    going, last = _Pass(eraser), 0
    while batch := await db(_said, conversation_id, pk__gt=last):
        last = batch[-1].pk
        if changed := await asyncio.to_thread(going.changes, batch):
            await db(_store, conversation_id, changed)
    await db(_erase_summaries, conversation_id, going)
    await db(_warn_turn, conversation_id, traces)  # one may have started meanwhile


def _said(conversation_id: Any, **conditions: Any) -> list[Message]:
    said = Message.objects.filter(conversation=conversation_id, **conditions).exclude(role=Role.NOTICE)
    return list(said.defer("replay", "text").order_by("pk")[:BATCH])


def _store(conversation_id: Any, changed: Sequence[Message]) -> None:
    with locked(conversation_id) as conversation:
        for message in changed:
            Message.objects.filter(pk=message.pk).update(parts=message.parts, replay=None)
        history.replace(conversation, [message.pk for message in changed])
        _next_epoch(conversation)


def _next_epoch(conversation: Conversation) -> None:
    conversation.epoch += 1
    conversation.save(update_fields=["epoch", "summary", "state"])


def _erase_summaries(conversation_id: Any, going: _Pass) -> None:
    with locked(conversation_id) as conversation:
        for summary in Excerpt.objects.filter(conversation=conversation, speaker=""):
            if (text := going.eraser.erase(summary.text, wary=going.known)) != summary.text:
                summary.text = text
                summary.reindex()
                summary.save()
        written = [conversation.summary, conversation.state.get(NOTES)]
        summary_now, notes = erased = going.eraser.erase(written, wary=going.known)
        if erased != written:
            conversation.summary = summary_now
            conversation.state |= {NOTES: notes} if notes else {}
            _next_epoch(conversation)


def _warn_turn(conversation_id: Any, traces: Traces) -> None:
    if active_turn(conversation_id):
        with locked(conversation_id) as conversation:
            pending = conversation.state.get(PENDING, [])
            if active_turn(conversation_id) and traces not in pending:
                conversation.state[PENDING] = [*pending, traces]
                conversation.save(update_fields=["state"])


def catch_up(conversation: Conversation, turn: Turn) -> None:
    """Erase what a turn has written since a memory was deleted under it. The conversation is locked."""
    going, last = _Pass(Eraser(conversation.state[PENDING]), known=True), 0
    if not turn.active:
        del conversation.state[PENDING]
        conversation.save(update_fields=["state"])
    while batch := _said(conversation.pk, turn=turn, pk__gt=last):
        last = batch[-1].pk
        if changed := going.changes(batch):
            _store(conversation.pk, changed)
    _erase_summaries(conversation.pk, going)
    conversation.refresh_from_db()
