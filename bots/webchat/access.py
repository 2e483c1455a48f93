"""Which bots and conversations a person can reach through the browser and the API."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agents.conversations import open_conversation
from agents.errors import Refused
from agents.models import Conversation, Person
from agents.profile import profile_of
from bots import chats
from bots.models import WEBCHAT, Bot, Route
from tools import configuration

TERMINAL = "terminal:"  # starts the id of the chat that holds a person's `mozi chat` conversations


@configuration.cached
def _webchat_bots() -> list[Bot]:
    return list(Bot.objects.filter(platform=WEBCHAT, enabled=True).select_related("agent").order_by("pk"))


def bots_for(person: Person) -> list[Bot]:
    return [bot for bot in _webchat_bots() if profile_of(bot.agent_id).admits(person)]


@transaction.atomic
def open_with(person: Person, bot_name: str, *, in_terminal: bool = False, **fields: Any) -> Conversation:
    bot = next((bot for bot in bots_for(person) if bot.name == bot_name), None)
    if bot is None:
        raise Refused(_("There is no bot named “%s” that you may use.") % bot_name[:100], 404)
    chat = Route.open(bot, f"{TERMINAL if in_terminal else ''}{person.pk}")
    chats.join(chat, person.pk)
    return open_conversation(bot.agent_id, person.pk, chat, **fields)


def conversations_of(person: Person) -> QuerySet[Conversation]:
    return Conversation.objects.filter(
        person=person, kind=Conversation.Kind.CHAT, chat__route__bot__platform=WEBCHAT
    )


def own(person: Person, conversation_id: Any) -> Conversation:
    if found := conversations_of(person).filter(pk=conversation_id).select_related("chat__route__bot")[:1]:
        return found[0]
    raise Refused(_("There is no such conversation."), 404)


def check_voice(person: Person, conversation: Conversation) -> None:
    """A terminal's conversation works in a folder of the server, so from elsewhere it can only be read."""
    if (
        conversation.chat
        and conversation.chat.route.external_id.startswith(TERMINAL)
        and not person.at_terminal
    ):
        raise Refused(_("This conversation belongs to the terminal. Carry it on there, with mozi chat."), 403)


def steered(person: Person, conversation_id: Any) -> Conversation:
    """`own`, for whatever makes the agent act."""
    conversation = own(person, conversation_id)
    check_voice(person, conversation)
    return conversation


@configuration.cached
def _is_switched_off(chat_id: int) -> bool:
    return Route.objects.filter(chat=chat_id, bot__enabled=False).exists()


def check_bot(conversation: Conversation) -> None:
    if conversation.chat_id and _is_switched_off(conversation.chat_id):
        raise Refused(_("An admin has switched this bot off."), 403)
