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
from bots.people.language import language_of
from bots.platforms.adapter import Limits
from bots.platforms.messages import TO_PERSON, Incoming, Sender
from tools import rows
from tools.redaction import redact
from tools.text import storable

State = Delivery.State

_NEXT = rows.Select(
    Delivery,
    "bot_id = %s AND chat_id = %s AND state = 'pending' "
    "AND bot_id IN (SELECT bot_id FROM bots_connection WHERE process = %s) ORDER BY id LIMIT 1",
)
_MESSAGE = rows.Select(Message, "id = %s")
_ORIGIN = rows.Select(Inbound, "id = %s")
_UNSENT = rows.Select(Part, "delivery_id = %s AND NOT sent ORDER BY id")


@dataclass
class Work:
    delivery: Delivery
    origin: Incoming
    parts: list[Part]  # those still to be sent
    language: str

    @property
    def ends_turn(self) -> bool:
        return bool(self.delivery.message and self.delivery.message.turn_id)


def next_work(bot_id: int, chat_id: int) -> Work | None:
    """The chat's oldest pending delivery, for as long as the bot is this process's."""
    if not (delivery := _NEXT.first(bot_id, chat_id, lease.PROCESS_ID)):
        return None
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
    language = language_of(bot, person, message.text if message else delivery.text)
    parts = _UNSENT(delivery.pk)
    return Work(delivery, origin, parts, language)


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
    if not Delivery.objects.filter(pk=delivery.pk, state=State.PENDING).update(planned=True):
        work.parts = []
        return
    origin = Inbound.objects.filter(pk=delivery.origin_id or 0)
    if can_reply(work.origin, limits) and (
        found := origin.select_for_update().values_list("replies", flat=True)
    ):
        used = found[0]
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
    work.parts = Part.objects.bulk_create(
        Part(delivery=delivery, content=content, sequence=used + number if number <= budget else 0)
        for number, content in enumerate(contents, 1)
    )
    delivery.planned = True
    if budget:
        origin.update(replies=used + min(len(contents), budget))
    if not contents:
        _finish(delivery)


def _adopt_stream(delivery: Delivery, content: Content) -> None:
    assert delivery.message
    streaming = Inbound.objects.filter(conversation=delivery.message.conversation_id, stream__isnull=False)
    if stream := streaming.order_by("-pk").values_list("stream", flat=True).first():
        content["stream"] = stream
        streaming.update(stream=None)


@transaction.atomic
def mark_sent(work: Work, external_id: str) -> None:
    part = work.parts[0]
    rows.update(part, sent=True, external_id=storable(external_id)[:320])
    if len(work.parts) == 1:
        _finish(work.delivery)
    elif work.delivery.attempts:
        Delivery.objects.filter(pk=work.delivery.pk).update(attempts=0)
        work.delivery.attempts = 0


def _finish(delivery: Delivery) -> None:
    done = {"state": State.DELIVERED, "delivered_at": timezone.now(), "error": ""}
    if Delivery.objects.filter(pk=delivery.pk).update(**done) and delivery.message:
        hooks.delivery_succeeded(message=delivery.message)


def note_failure(delivery: Delivery, error: Exception, *, counts: bool, state: str = State.PENDING) -> None:
    Delivery.objects.filter(pk=delivery.pk, state=State.PENDING).update(
        state=state,
        error=redact(storable(str(error))) or type(error).__name__,
        attempts=F("attempts") + int(counts),
    )
