"""The sender's few transactions."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from agents.models import Message
from agents.models.people import current_person
from agents.turns import lease
from bots.hooks import hooks
from bots.models import Delivery, Inbound, Part, Route
from bots.models.bot import platform_bots
from bots.outbox.plan import Content, Planner
from bots.platforms.adapter import Limits
from bots.platforms.messages import TO_PERSON, Incoming, Sender
from tools import rows
from tools.redaction import redact
from tools.text import storable

State = Delivery.State

# A process that wakes from a stall may have lost the bot, so every step checks.
_OURS = "state = 'pending' AND bot_id IN (SELECT bot_id FROM bots_connection WHERE process = %s)"
_NEXT = rows.Select(Delivery, f"bot_id = %s AND chat_id = %s AND {_OURS} ORDER BY id LIMIT 2")
_MESSAGE = rows.Select(Message, "id = %s")
_ORIGIN = rows.Select(Inbound, "id = %s")
_UNSENT = rows.Select(Part, "delivery_id = %s AND NOT sent ORDER BY id")
_LOCK_ORIGIN = rows.Select(Inbound, "id = %s", lock=True)
_STREAMING = rows.Select(Inbound, "conversation_id = %s AND stream IS NOT NULL ORDER BY id")
_PLAN = f"UPDATE bots_delivery SET planned = TRUE WHERE id = %s AND planned = %s AND {_OURS} RETURNING id"
_GO_ON = f"UPDATE bots_delivery SET attempts = 0 WHERE id = %s AND {_OURS} RETURNING id"


@dataclass
class Work:
    delivery: Delivery
    origin: Incoming
    parts: list[Part]  # those still to be sent
    language: str
    is_last: bool  # nothing else was pending in the chat

    @property
    def ends_turn(self) -> bool:
        return bool(self.delivery.message and self.delivery.message.turn_id)


def next_work(bot_id: int, chat_id: int) -> Work | None:
    """The chat's oldest pending delivery, for as long as the bot is this process's."""
    if not (pending := _NEXT(bot_id, chat_id, lease.PROCESS_ID)):
        return None
    delivery = pending[0]
    if delivery.message_id:
        delivery.message = _MESSAGE(delivery.message_id)[0]
    delivery.origin = _ORIGIN.first(delivery.origin_id)
    if delivery.origin:
        origin = delivery.origin.incoming
    else:
        route = Route.objects.select_related("chat").get(chat=chat_id)
        addressee = route.external_id.removeprefix(TO_PERSON)
        sender = Sender("") if addressee == route.external_id else Sender(addressee, insider=True)
        origin = Incoming("", route.external_id, sender, is_group=route.chat.is_group, sent_at=0)
    message, bot = delivery.message, platform_bots()[bot_id]
    person = current_person(message.approval.requester_id) if message and message.approval else None
    language = bot.language_for(person, message.text if message else delivery.text)
    return Work(delivery, origin, _UNSENT(delivery.pk), language, is_last=len(pending) == 1)


def can_reply(origin: Incoming, limits: Limits) -> bool:
    return bool(origin.id) and time.time() - origin.sent_at < limits.reply_seconds


def take_sequence(origin_id: int, limits: Limits) -> int:
    """The number of one more reply to this message, or 0 if its budget is spent."""
    with transaction.atomic(savepoint=False):
        origin = Inbound.objects.filter(pk=origin_id)
        if not origin.filter(replies__lt=limits.reply_budget).update(replies=F("replies") + 1):
            return 0
        return origin.values_list("replies", flat=True)[0]


@transaction.atomic
def store_plan(
    work: Work, contents: Sequence[Content], planner: Planner, limits: Limits, source: str = ""
) -> None:
    """Replace the unsent parts, and number as many as the reply budget allows."""
    delivery, used, budget = work.delivery, 0, 0
    if not rows.execute(_PLAN, delivery.pk, delivery.planned, lease.PROCESS_ID):
        work.parts = []
        return
    if origin := _LOCK_ORIGIN.first(delivery.origin_id) if can_reply(work.origin, limits) else None:
        used = origin.replies
        unsent = [part.sequence for part in work.parts if part.sequence] if delivery.planned else []
        if unsent and unsent[-1] == used:  # a refused form gives its numbers back
            used -= len(unsent)
        budget = max(limits.reply_budget - used, 0)
    contents = planner.within(contents, budget, source)
    if (
        limits.stream_seconds
        and work.ends_turn
        and not delivery.planned
        and contents
        and "blocks" in contents[0]
    ):
        _adopt_stream(delivery, contents[0])
    if work.parts:
        delivery.parts.filter(sent=False).delete()
    work.parts = [
        rows.insert(
            Part(delivery=delivery, content=content, sequence=used + number if number <= budget else 0)
        )
        for number, content in enumerate(contents, 1)
    ]
    delivery.planned = True
    if origin and budget:
        rows.update(origin, replies=used + min(len(contents), budget))
    if not contents:
        _finish(delivery)


def _adopt_stream(delivery: Delivery, content: Content) -> None:
    assert delivery.message
    for inbound in _STREAMING(delivery.message.conversation_id):  # the latest one stays
        if inbound.stream:
            content["stream"] = inbound.stream
        rows.update(inbound, stream=None)


@transaction.atomic
def mark_sent(work: Work, external_id: str) -> None:
    rows.update(work.parts.pop(0), sent=True, external_id=storable(external_id)[:320])
    if not work.parts:
        _finish(work.delivery)
    elif rows.execute(_GO_ON, work.delivery.pk, lease.PROCESS_ID):
        work.delivery.attempts = 0
    else:
        work.parts = []


def _finish(delivery: Delivery) -> None:
    rows.update(delivery, state=State.DELIVERED, delivered_at=timezone.now(), error="")
    if delivery.message:
        hooks.delivery_succeeded(message=delivery.message)


def note_failure(delivery: Delivery, error: Exception, *, counts: bool, state: str = State.PENDING) -> None:
    Delivery.objects.filter(pk=delivery.pk, state=State.PENDING).update(
        state=state,
        error=redact(storable(str(error))) or type(error).__name__,
        attempts=F("attempts") + int(counts),
    )
