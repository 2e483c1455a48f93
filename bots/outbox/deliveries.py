"""A delivery's stored life: queued, held, given up and resent."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agents.errors import Refused
from agents.models import Chat, Conversation, Message
from bots import signals
from bots.chats import THREAD
from bots.hooks import hooks
from bots.models import WEBCHAT, Delivery, Inbound, Route
from bots.models.bot import platform_bots
from tools import rows
from tools.redaction import redact
from tools.text import storable

State = Delivery.State

_PLATFORM_BOT = (
    "SELECT bot_id FROM bots_route JOIN bots_bot ON id = bot_id WHERE chat_id = %s AND platform <> %s"
)
_LATEST = "SELECT MAX(id) FROM bots_inbound WHERE conversation_id = %s"


@lru_cache(50_000)
def _platform_bot(chat_id: int, _conversation_id: Any) -> int | None:
    """A chat never changes its bot or platform, so a WebChat turn need not even ask for the configuration.

    The conversation is in the key because a chat whose creation is rolled back leaves its id to another.
    """
    found = rows.execute(_PLATFORM_BOT, chat_id, WEBCHAT)
    return found[0][0] if found else None


def queue(conversation: Conversation, message: Message) -> None:
    """Write the delivery of a conversation's answer or notice, in the transaction that stores it."""
    if conversation.kind != Conversation.Kind.CHAT or not conversation.chat_id:
        return
    bot_id = _platform_bot(conversation.chat_id, conversation.pk)
    if not bot_id or bot_id not in platform_bots():
        return
    chat_id, origin_id = conversation.chat_id, rows.execute(_LATEST, conversation.pk)[0][0]
    if origin_id is None:
        in_thread = Inbound.objects.filter(chat=chat_id, thread=conversation.state.get(THREAD, ""))
        origin_id = in_thread.exclude(state=Inbound.State.IGNORED).aggregate(latest=Max("pk"))["latest"]
    delivery = rows.insert(Delivery(bot_id=bot_id, chat_id=chat_id, message=message, origin_id=origin_id))
    members = Chat.members.through.objects
    if message.turn_id or members.filter(chat=chat_id, person=conversation.person_id).exists():
        signals.wake_outbox(bot_id, chat_id)
    else:
        give_up(delivery, _("This person may no longer use the bot in that chat."))


def reply(origin: Inbound, text: str) -> None:
    """Answer a message with a few words that belong to no conversation."""
    assert origin.chat_id
    Delivery.objects.create(bot_id=origin.bot_id, chat_id=origin.chat_id, text=storable(text), origin=origin)
    signals.wake_outbox(origin.bot_id, origin.chat_id)


def release_held(origin: Inbound) -> None:
    """The chat has written again, so what waited for that can go as replies to this message."""
    assert origin.chat_id
    if not rows.execute(
        "SELECT 1 FROM bots_delivery WHERE chat_id = %s AND state = 'held' LIMIT 1", origin.chat_id
    ):
        return
    held = Delivery.objects.filter(chat=origin.chat_id, state=State.HELD)
    if held.update(state=State.PENDING, origin=origin, planned=False, attempts=0, queued_at=timezone.now()):
        signals.wake_outbox(origin.bot_id, origin.chat_id)


@transaction.atomic
def give_up(delivery: Delivery, reason: str, *, tell_chat: bool = False) -> None:
    reason = redact(storable(reason))
    unfinished = Delivery.objects.filter(pk=delivery.pk, state__in=[State.PENDING, State.HELD])
    if unfinished.update(state=State.FAILED, error=reason) and delivery.message:
        if tell_chat and delivery.origin:
            reply(delivery.origin, _("A message could not be delivered here: %s") % reason)
        hooks.delivery_failed(message=delivery.message, reason=reason)


def give_up_in(chats: QuerySet[Chat], reason: str) -> None:
    for delivery in Delivery.objects.filter(chat__in=chats, state__in=[State.PENDING, State.HELD]):
        give_up(delivery, reason)


@dataclass(frozen=True)
class Outcome:
    state: str  # a Delivery.State
    reason: str = ""


def outcome_of(message: Message) -> Outcome:
    """How far a message has got. In WebChat, storing it is delivering it."""
    if delivery := Delivery.objects.filter(message=message).first():
        return Outcome(delivery.state, delivery.error)
    if Route.objects.filter(chat__conversations=message.conversation_id, bot__platform=WEBCHAT).exists():
        return Outcome(State.DELIVERED)
    return Outcome(State.FAILED, _("This conversation's chat can no longer be reached."))


@transaction.atomic
def resend(message: Message) -> None:
    """Send what has not arrived of a message or, if it all has, the whole of it again. No model is called."""
    if delivery := Delivery.objects.filter(message=message).first():
        requeue(delivery)
    elif (outcome := outcome_of(message)).state == State.FAILED:
        raise Refused(outcome.reason, 409)


@transaction.atomic
def requeue(delivery: Delivery) -> None:
    delivery = Delivery.objects.select_for_update().get(pk=delivery.pk)
    if delivery.message and delivery.message.conversation.chat_id != delivery.chat_id:
        raise Refused(_("This conversation's chat can no longer be reached."), 409)
    if delivery.state == State.DELIVERED:
        delivery.parts.all().delete()
        delivery.planned, delivery.delivered_at = False, None
    delivery.state, delivery.attempts, delivery.error = State.PENDING, 0, ""
    delivery.queued_at = timezone.now()
    delivery.save()
    signals.wake_outbox(delivery.bot_id, delivery.chat_id)
