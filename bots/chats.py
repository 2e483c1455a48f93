"""A bot's chats: their members, their titles and each speaker's conversation."""

from django.db.models import Q

from agents.conversations import open_conversation
from agents.models import Chat, Conversation
from bots.models import Bot, Route
from bots.models.columns import one_line
from bots.platforms.messages import TO_PERSON
from tools import rows

THREAD = "thread"  # a conversation's key for its platform thread

_LATEST = rows.Select(
    Conversation,
    "chat_id = %s AND agent_id = %s AND person_id = %s AND kind = 'chat' ORDER BY current_since DESC LIMIT 1",
)
_JOIN = "INSERT INTO agents_chat_members (chat_id, person_id) VALUES (%s, %s) ON CONFLICT DO NOTHING"


def private_chat(bot: Bot, external_id: str, sender_id: str) -> Chat:
    """One that the bot began learns its real id from the first reply."""
    if chat := Route.find(bot, external_id):
        return chat
    if begun := Route.find(bot, TO_PERSON + sender_id):
        rows.update(begun, address=Route.address_of(bot, external_id))
        Route.objects.filter(chat=begun).update(external_id=external_id)
        return begun
    return Route.open(bot, external_id)


def join(chat: Chat, person_id: int) -> None:
    rows.execute(_JOIN, chat.pk, person_id)


def retitle(chat: Chat, title: str) -> None:
    if (title := one_line(title, 200)) and title != chat.title:
        rows.update(chat, title=title)


def conversation_in(chat: Chat, thread: str, agent_id: int, person_id: int) -> Conversation:
    """The one that this person is having in this chat or thread."""
    latest = _LATEST.first(chat.pk, agent_id, person_id)
    if latest and latest.state.get(THREAD, "") != thread:
        own = chat.conversations.filter(agent_id=agent_id, person=person_id, kind=Conversation.Kind.CHAT)
        in_thread = Q(state__thread=thread) if thread else ~Q(state__has_key=THREAD)
        latest = own.filter(in_thread).order_by("-current_since").first()
    return latest or open_conversation(agent_id, person_id, chat, state={THREAD: thread} if thread else {})
