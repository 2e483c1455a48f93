"""Decides what becomes of a stored message, and hands it to its conversation. Each function is one transaction."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import translation
from django.utils.translation import gettext as _

from agents import intake
from agents.conversations import set_state
from agents.errors import Refused
from agents.models import Chat, Conversation, Person
from agents.slash import registry
from agents.slash.running import Typed
from agents.turns import lease
from bots import chats
from bots.inbox import context
from bots.models import Bot, Contact, Inbound, Route
from bots.models.bot import platform_bots
from bots.models.columns import key_of
from bots.outbox import deliveries
from bots.people import admission, codes
from bots.platforms.messages import Incoming
from tools import configuration, rows
from tools.text import storable

State = Inbound.State
MAX_ATTEMPTS = 3

# A chat's next two messages that have not been dealt with, while the bot is this process's.
_WAITING = rows.Select(
    Inbound,
    "bot_id = %s AND chat_key = %s AND state = 'received' AND id > %s "
    "AND bot_id IN (SELECT bot_id FROM bots_connection WHERE process = %s) ORDER BY id LIMIT 2",
)
_TAKE = "UPDATE bots_inbound SET state = %s WHERE id = %s AND state = 'received' RETURNING id"


class AlreadyHandled(Exception):
    """Another process, which had the bot before or has it now, dealt with the message."""


@dataclass
class Case:
    """One message on its way in."""

    bot: Bot
    inbound: Inbound
    message: Incoming
    chat: Chat
    contact: Contact
    language: str = ""
    conversation: Conversation | None = None  # set if the sender may talk
    command: Typed | None = None
    starts_work: bool = False
    introduces: bool = False  # an admin or the code's owner is about to be shown this sender
    is_last: bool = False  # no other message of the chat was waiting

    @property
    def is_open(self) -> bool:
        return self.inbound.state == State.RECEIVED

    @property
    def lacks_names(self) -> bool:
        return not self.contact.identity.name or (self.chat.is_group and not self.chat.title)


def begin(bot_id: int, chat_key: str, after: int, busy: Collection[str]) -> Case | None:
    """Take the chat's next message, unless its sender is busy, as far as it can go without the network."""
    while waiting := _WAITING(bot_id, chat_key, after, lease.PROCESS_ID):
        if waiting[0].incoming.sender.id not in busy:
            break
        if not waiting[0].incoming.is_group:
            return None
        after = waiting[0].pk
    else:
        return None
    try:
        with rows.synced_later(), transaction.atomic():  # the message itself is on the disk already
            case = _begin(platform_bots()[bot_id], waiting[0])
            if case.is_open:  # so that its receipt is found by name while it waits on the network
                rows.update(case.inbound, contact_id=case.contact.pk, chat_id=case.chat.pk)
    except Exception as error:
        configuration.changed()  # a person whose creation was rolled back may be cached
        count_failure(waiting[0], error)
        raise
    case.is_last = len(waiting) == 1
    return case


@transaction.atomic
def count_failure(inbound: Inbound, error: Exception) -> None:
    """A message that keeps failing is given up, or it would hold up its chat for ever."""
    unhandled = Inbound.objects.filter(pk=inbound.pk, state=State.RECEIVED)
    unhandled.update(attempts=F("attempts") + 1, reason=type(error).__name__)
    if unhandled.filter(attempts__gte=MAX_ATTEMPTS).update(
        state=State.REFUSED, payload=_stripped(inbound.incoming)
    ):
        chat = Route.open(inbound.bot, inbound.chat_key, is_group=inbound.incoming.is_group)
        rows.update(inbound, chat_id=chat.pk)
        with suppress(Exception), transaction.atomic():  # finding the sender may be what keeps failing
            rows.update(inbound, contact_id=admission.contact_for(inbound.bot, inbound.incoming.sender).pk)
        deliveries.reply(
            inbound, _("Something went wrong inside Mozi. Retry; an admin can find the cause in the log.")
        )


def _begin(bot: Bot, inbound: Inbound) -> Case:
    message = inbound.incoming
    contact = admission.contact_for(bot, message.sender)
    if message.is_group:
        chat = Route.open(bot, inbound.chat_key, is_group=True)
    else:
        chat = chats.private_chat(bot, inbound.chat_key, contact.sender_id)
    chats.retitle(chat, message.chat_title if message.is_group else contact.identity.name)
    inbound.chat, inbound.contact, inbound.thread = chat, contact, key_of(message.thread)
    own_quote = context.own_words(chat, storable(message.quote_id)) if message.quote_id else None
    if message.quote_id and not message.quote:
        message = replace(message, quote=own_quote or context.heard_words(bot, chat, message.quote_id))
    case = Case(bot, inbound, message, chat, contact, bot.language_for(None, message.text))
    with translation.override(case.language):
        if message.ignore:
            _settle(case, State.IGNORED, message.ignore)
        elif (code := codes.find_in(message.text)) and not admission.is_barred(contact):
            answer = codes.redeem(code, contact, in_group=chat.is_group)
            _settle(case, State.LINK, answer, tell=bool(answer))
            case.introduces = bool(answer)
        elif chat.is_group and not message.mentioned and own_quote is None:
            # A command may hold a secret.
            if not (admission.is_barred(contact) or registry.parse(message.text)):
                inbound.overheard = storable(message.text)[: context.LINE_CHARACTERS * 2]
            _settle(case, State.IGNORED, _("It was said in a group, and not to the bot."))
        elif person := admission.admitted_person(bot, contact):
            _let_in(case, person)
        else:
            case.introduces = contact.standing == Contact.Standing.NONE and not contact.told_at
            _settle(case, State.REFUSED, admission.turn_away(bot, contact, inbound))
    return case


def _let_in(case: Case, person: Person) -> None:
    message, chat = case.message, case.chat
    case.conversation = conversation = chats.conversation_in(
        chat, case.inbound.thread, case.bot.agent_id, person.pk
    )
    chats.join(chat, person.pk)
    case.language = case.bot.language_for(person, message.text, conversation.state.get("language", ""))
    if case.language != conversation.state.get("language"):
        set_state(conversation.pk, "language", case.language)
    deliveries.release_held(case.inbound)
    with translation.override(case.language):
        if message.problem:
            _settle(case, State.REFUSED, message.problem, tell=True)
        elif not (message.media or message.incomplete or (case.lacks_names and not conversation.length)):
            _accept(case)


@transaction.atomic
def finish(case: Case, attachment_ids: Sequence[Any], problems: Sequence[str]) -> None:
    """Hand over a message whose files and quote have been fetched."""
    if problems and not (attachment_ids or case.message.text.strip()):
        _settle(case, State.REFUSED, " ".join(problems), tell=True)
        return
    if problems:
        deliveries.reply(case.inbound, "\n\n".join(problems))
    _accept(case, attachment_ids, problems)


def _accept(case: Case, attachment_ids: Sequence[Any] = (), problems: Sequence[str] = ()) -> None:
    inbound, conversation, text = case.inbound, case.conversation, case.message.text
    assert conversation
    if not text.strip() and not attachment_ids:  # a bare mention, perhaps of something that it quotes
        text = f"@{case.bot.name}"
    seen = context.describe(inbound, case.message, case.chat, conversation)
    inbound.conversation = conversation
    try:
        with transaction.atomic():
            # First, so that whatever is said in return finds the message that it answers.
            _settle(case, State.ACCEPTED)
            accepted = intake.accept(
                conversation.pk,
                text,
                attachment_ids=attachment_ids,
                context="\n".join([seen, *problems]).strip(),
            )
    except Refused as refusal:
        _settle(case, State.REFUSED, str(refusal), tell=not _was_just_told(inbound, str(refusal)))
        return
    rows.update(inbound, message_id=accepted.message.pk)
    case.command = accepted.command
    case.starts_work = not accepted.message.excluded


def _was_just_told(inbound: Inbound, reason: str) -> bool:
    """Two bots, or a bot and a script, must not refuse each other for ever."""
    earlier = Inbound.objects.filter(conversation=inbound.conversation_id, pk__lt=inbound.pk).order_by("-pk")
    recent = earlier.filter(received_at__gt=inbound.received_at - timedelta(minutes=1))
    return list(recent.values_list("reason", flat=True)[:3]) == [reason] * 3


def _settle(case: Case, state: str, reason: str = "", *, tell: bool = False) -> None:
    inbound = case.inbound
    if not rows.execute(_TAKE, state, inbound.pk):
        raise AlreadyHandled
    names = ("chat_id", "contact_id", "conversation_id", "thread", "overheard")
    found = {name: getattr(inbound, name) for name in names}
    rows.update(inbound, state=state, reason=storable(reason), payload=_stripped(case.message), **found)
    if tell:
        deliveries.reply(inbound, reason)


def _stripped(message: Incoming) -> str:
    """The words now live in the conversation, and go when it is deleted."""
    return replace(message, text="", quote="", media=()).dumps()
